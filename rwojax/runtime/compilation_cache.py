"""Keeping compiled programs on disk, so that a second run of the same shape compiles nothing."""

import functools
import os
import warnings
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src import compilation_cache

_MAX_BYTES = 512 << 20
_LEAST_SECONDS = "jax_persistent_cache_min_compile_time_secs"
_read_entry = compilation_cache.get_executable_and_time


def keep_compiled_programs() -> None:
    """Point JAX at a bounded cache in the user's cache folder, if that can be written.

    A cache that the caller has set up or turned off through JAX's own settings keeps them.
    """
    compilation_cache.get_executable_and_time = _read_or_remove  # JAX has no public hook
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is not None:
        return
    if not settings["jax_enable_compilation_cache"]:
        return
    folder = platformdirs.user_cache_path("rwojax", appauthor=False) / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private, since it holds code
        trim(folder, _MAX_BYTES)
    except OSError:
        return
    # A read-only or full disk costs only the next run's head start.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    if _LEAST_SECONDS.upper() not in os.environ:
        jax.config.update(_LEAST_SECONDS, 0)


@functools.wraps(_read_entry)
def _read_or_remove(cache_key: str, *arguments: Any, **options: Any) -> Any:
    """JAX compiles again what it cannot read, but stores that only where no file is in the way."""
    try:
        return _read_entry(cache_key, *arguments, **options)
    except Exception:  # of the decompressor, or of XLA
        settings = jax.config.values
        Path(settings["jax_compilation_cache_dir"], f"{cache_key}-cache").unlink(missing_ok=True)
        if settings["jax_raise_persistent_cache_errors"]:
            raise
        return None, None


def trim(folder: Path, max_bytes: int) -> None:
    """Remove the programs that were used longest ago, until the rest fit in `max_bytes`.

    JAX's own limit lists the folder on every write, which would slow down each small compilation.
    """
    found = {path: path.stat() for path in folder.glob("*-cache")}
    total = 0
    for path in sorted(found, key=lambda path: found[path].st_atime, reverse=True):
        total += found[path].st_size
        if total > max_bytes or not found[path].st_size:  # a full disk leaves empty files
            path.unlink(missing_ok=True)

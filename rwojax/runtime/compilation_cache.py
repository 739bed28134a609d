"""Keeping compiled programs on disk, so that a second run of the same shape compiles nothing."""

import functools
import os
import warnings
from pathlib import Path
from typing import Any

import jax
import platformdirs
from jax._src import compilation_cache
from jax._src.distributed import global_state

from rwojax.core import array_cache

_MAX_BYTES = 512 << 20
_LEAST_SECONDS = "jax_persistent_cache_min_compile_time_secs"
_read_entry = compilation_cache.get_executable_and_time


def keep_compiled_programs() -> None:
    """Point JAX at a bounded cache in the user's cache folder, if that folder can be written.

    If the caller has configured or disabled the cache through JAX's settings, those settings are
    kept. The exception is training in several processes, which always disables the cache.
    """
    compilation_cache.get_executable_and_time = _read_or_remove  # JAX has no public hook
    if global_state.num_processes > 1:
        # The processes share out XLA's autotuning. If one loaded a program and another did not,
        # the second would wait for ever for the first one's share.
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()
    enabled = jax.config.values["jax_enable_compilation_cache"]
    if enabled and jax.config.values["jax_compilation_cache_dir"] is None:
        _use_own_folder()
    named = jax.config.values["jax_compilation_cache_dir"]
    array_cache.folder = Path(named) if enabled and named else None


def _use_own_folder() -> None:
    folder = platformdirs.user_cache_path("rwojax", appauthor=False) / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # private, since it holds code
        trim(folder, _MAX_BYTES)
    except OSError:
        return
    # If the disk is read-only or full, the next run just compiles again.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    if _LEAST_SECONDS.upper() not in os.environ:
        jax.config.update(_LEAST_SECONDS, 0)


@functools.wraps(_read_entry)
def _read_or_remove(cache_key: str, *arguments: Any, **options: Any) -> Any:
    """Read a cache entry, and delete the entry if it is unreadable.

    JAX recompiles an unreadable entry, but does not overwrite the damaged file.
    """
    try:
        return _read_entry(cache_key, *arguments, **options)
    except Exception:  # of the decompressor, or of XLA
        settings = jax.config.values
        Path(settings["jax_compilation_cache_dir"], f"{cache_key}-cache").unlink(missing_ok=True)
        if settings["jax_raise_persistent_cache_errors"]:
            raise
        return None, None


def trim(folder: Path, max_bytes: int) -> None:
    """Remove the entries that were used longest ago, until the rest fit in `max_bytes`.

    JAX's own limit lists the folder on every write, which would slow down each small compilation.
    """
    entries = *folder.glob("*-cache"), *folder.glob(f"*{array_cache.SUFFIX}")
    found = {path: path.stat() for path in entries}
    total = 0
    for path in sorted(found, key=lambda path: found[path].st_atime, reverse=True):
        total += found[path].st_size
        if total > max_bytes or not found[path].st_size:  # a full disk leaves empty files
            path.unlink(missing_ok=True)

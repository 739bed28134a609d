"""Keeping compiled programs on disk, so that a second run of the same shape compiles nothing."""

import os
import warnings
from pathlib import Path

import jax
import platformdirs

_MAX_BYTES = 512 << 20
_LEAST_SECONDS = "jax_persistent_cache_min_compile_time_secs"


def keep_compiled_programs() -> None:
    """Point JAX at a bounded cache in the user's cache folder, if that can be written.

    A cache that the caller has set up or turned off through JAX's own settings is left alone.
    """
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

"""Arrays that are slow to make and never change, kept on disk beside the compiled programs."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

SUFFIX = "-arrays.npz"

folder: Path | None = None  # a command sets it, and until then nothing is read or written


def kept(make: Callable[[], Sequence[np.ndarray]], *ingredients: object) -> Sequence[np.ndarray]:
    """Return the arrays of `make()`, from the disk cache if they are there.

    `ingredients` form the cache key, so they must include everything that the arrays depend on.
    """
    if folder is None:
        return make()
    digest = hashlib.sha256(repr((np.__version__, ingredients)).encode()).hexdigest()
    path = folder / f"{digest}{SUFFIX}"
    # A file that is missing, or damaged and so fails its checksum, is made again.
    unreadable = OSError, ValueError, EOFError, zipfile.BadZipFile
    with contextlib.suppress(*unreadable), path.open("rb") as file, np.load(file) as stored:
        return list(stored.values())
    arrays = make()
    partial = path.with_name(f"{os.getpid()}-{path.name}")
    with contextlib.suppress(OSError):  # if the write fails, the next run recomputes
        np.savez(partial, *arrays)
        partial.replace(path)
    return arrays

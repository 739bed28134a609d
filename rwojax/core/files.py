"""Writing files so that a crash leaves the old one or the new one, never half of either."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from rwojax.core.errors import DISK_FAULTS, DiskError, InputError, unwritable

PARTIAL_PREFIX = ".partial-"


def check_new(path: Path) -> None:
    """Refuse, before any work, a file that exists or could not be written."""
    try:
        if os.path.lexists(path):  # a dangling link too
            raise InputError(f"{path} already exists. Choose another name, or delete it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.unlink()
    except OSError as error:
        raise unwritable(path, error) from error


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Raise a disk fault as a `DiskError` that names `path`. A failed `write` names no file."""
    try:
        yield
    except OSError as error:
        if error.errno in DISK_FAULTS and not isinstance(error, DiskError):
            raise DiskError(error.errno, os.strerror(error.errno), str(path)) from error
        raise


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    partial = path.with_name(PARTIAL_PREFIX + path.name)
    try:
        with writing(path):
            yield partial
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

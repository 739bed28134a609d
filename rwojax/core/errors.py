"""Errors that the command line reports without a traceback."""

import difflib
import errno
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)

_MOST_LISTED = 12
# The newest Python for which each extra has wheels, as in pyproject.toml.
_LAST_PYTHON = {"box2d": (3, 13), "dm-control": (3, 12)}


class InputError(ValueError):
    """An argument, a setting or a file that the user gave is wrong or missing.

    The message names the cause and the fix. This error is a `ValueError`. The `rwo` command prints
    the message without a traceback, and exits with status 2.
    """


class DivergedError(FloatingPointError):
    """Training produced a NaN or an infinity.

    This error is a `FloatingPointError`. The `rwo` command prints the message without a traceback,
    and exits with status 1.
    """


class DiskError(OSError):
    """The disk is full, or has failed."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}."


class Stopped(KeyboardInterrupt):
    """Ctrl-C, SIGTERM or a closed terminal stopped training, after its state was saved."""

    def __init__(self, step: int, folder: Path, signal_number: int) -> None:
        super().__init__(step, folder, signal_number)
        self.step, self.folder, self.signal_number = step, folder, signal_number

    def __str__(self) -> str:
        out = shlex.quote(str(self.folder))
        return f"Saved at step {self.step}. To go on, repeat the command with --out {out} --resume"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not in `known`, with the nearest name as a hint."""
    known = list(known)
    message = f"Unknown {kind} {name!r}."
    if nearest := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.5):
        message += f" Did you mean {nearest[0]!r}?"
    if len(known) <= _MOST_LISTED or not nearest:
        message += f" Choose from: {', '.join(known)}."
    return InputError(message)


def unwritable(path: Path, error: OSError, fix: str = "") -> Exception:
    """Return the error for a failed write: `DiskError` for a disk fault, or else `InputError`."""
    if isinstance(error, DiskError):
        return error
    if error.errno in DISK_FAULTS:
        return DiskError(error.errno, error.strerror, str(path))
    return InputError(f"Cannot write {path}: {error.strerror}. {fix}".strip())


def missing_extra(needed_for: str, extra: str, cause: Exception) -> InputError:
    """Return the error for an optional dependency that failed to import."""
    fix = f'In a clone, run `pip install ".[{extra}]"`. With a wheel, put its path for the dot.'
    if extra in _LAST_PYTHON and sys.version_info[:2] > _LAST_PYTHON[extra]:
        fix += " It has no wheels for this Python, so use Python 3.12."
    return InputError(f"{needed_for} needs the '{extra}' extra ({cause}). {fix}")

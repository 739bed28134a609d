"""Errors that the command line reports without a traceback."""

import difflib
from collections.abc import Iterable

_MOST_LISTED = 12


class InputError(ValueError):
    """Something that the user gave is wrong or missing. The message names the cause and the fix."""


class DivergedError(FloatingPointError):
    """Training produced a NaN or an infinity."""


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped training, after its state was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the `known` ones, suggesting the nearest."""
    known = list(known)
    message = f"Unknown {kind} {name!r}."
    if nearest := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.5):
        message += f" Did you mean {nearest[0]!r}?"
    if len(known) <= _MOST_LISTED or not nearest:
        message += f" Choose from: {', '.join(known)}."
    return InputError(message)


def missing_extra(needed_for: str, extra: str, cause: Exception) -> InputError:
    """The error for an optional dependency that failed to import."""
    return InputError(
        f"{needed_for} needs the '{extra}' extra ({cause}). "
        f'In the checkout, run `make setup` or `pip install ".[{extra}]"`.'
    )

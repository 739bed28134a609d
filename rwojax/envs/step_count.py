"""The one place that counts the steps of a user's Gymnasium environment, such as an instrument.

Work that steps one is announced first, and cannot then take more steps than it said.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator

from rwojax.core import stops
from rwojax.reporting.progress import say


@dataclasses.dataclass
class _Work:
    doing: str
    steps_left: int


_current: contextvars.ContextVar[_Work | None] = contextvars.ContextVar("work", default=None)


@contextlib.contextmanager
def announced(doing: str, steps: int, copies: int, shown: bool = True) -> Iterator[None]:
    """The block takes at most so many `steps`, apart from work that it announces in its turn."""
    if shown and steps:
        where = "one copy" if copies == 1 else f"{copies:,} copies"
        say(f"{doing} takes up to {steps:,} steps, on {where}.")
    token = _current.set(_Work(doing, steps))
    try:
        yield
    finally:
        _current.reset(token)


def spend(steps: int) -> None:
    """Call this just before taking so many `steps`, or a reset with 0. After a signal it raises."""
    stops.raise_if_pending()
    if work := _current.get():
        if steps > work.steps_left:
            raise RuntimeError(f"{work.doing} would pass the steps that it announced, so it stops.")
        work.steps_left -= steps

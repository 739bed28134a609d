"""The one place that counts the steps of a user's Gymnasium environment, such as an instrument.

Any work that steps such an environment first announces its number of steps, and cannot exceed that
number.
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
    """Limit the block to `steps` steps. A nested `announced` block has its own separate count."""
    if shown and steps:
        where = "one copy" if copies == 1 else f"{copies:,} copies"
        say(f"{doing} takes up to {steps:,} steps, on {where}.")
    token = _current.set(_Work(doing, steps))
    try:
        yield
    finally:
        _current.reset(token)


def spend(steps: int) -> None:
    """Count `steps` just before taking them. Call this with 0 before a reset.

    Raises if a stop signal is pending, or if the steps would exceed the announced number.
    """
    stops.raise_if_pending()
    if work := _current.get():
        if steps > work.steps_left:
            raise RuntimeError(f"{work.doing} would pass the steps that it announced, so it stops.")
        work.steps_left -= steps

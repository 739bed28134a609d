"""A setting that is given as a range, from which each episode draws its own value."""

import re
from typing import Any, NamedTuple

# A bare comma is no separator, since `0,02` is how many people write 0.02.
_SPELLINGS = re.compile(
    r"[\[(]([^,]+),([^,]+)[\])]|([^:]*[^:.])(?:\.\.|:)([^:.][^:]*)|([^:]+):([^:]+)"
)


class Range(NamedTuple):
    """Both ends are included, and `low` is below `high`."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low}..{self.high}"


def ends_of(value: Any) -> list[Any] | None:
    """Return the unchecked ends of `[low, high]`, `low..high` or `low:high`, or else None."""
    if isinstance(value, str):
        found = _SPELLINGS.fullmatch(value.strip())
        return found and [part for part in found.groups() if part is not None]
    is_sequence = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return list(value) if is_sequence else None


def smallest(value: float | Range) -> float:
    return value.low if isinstance(value, Range) else value


def largest(value: float | Range) -> float:
    return value.high if isinstance(value, Range) else value

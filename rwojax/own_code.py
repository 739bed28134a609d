"""The user's own functions, which settings refer to as `module:function`."""

from collections.abc import Mapping
from typing import Any

_GIVEN: dict[str, Any] = {}


def with_names(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with a name in place of each function, by which this process can find it again."""
    functions = {key: value for key, value in values.items() if callable(value)}
    names = {key: f"{each.__module__}:{each.__qualname__}" for key, each in functions.items()}
    _GIVEN.update({names[key]: each for key, each in functions.items()})
    return {**values, **names}

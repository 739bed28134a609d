"""Setting a user's environment's own parameters, or drawing them anew for each episode.

A parameter is a keyword of the function that makes the environment, or else a field of a gymnax
environment's parameters.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from rwojax.core.calls import literal
from rwojax.core.errors import InputError, unknown
from rwojax.core.ranges import Range

_STREAM = 8  # of the seed of an episode; see `core/seeds.py`
_KEYWORDS = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY


def keywords_of(maker: Callable) -> tuple[dict[str, Any], bool]:
    """Return `maker`'s keyword parameters with their defaults, and whether it takes `**kwargs`."""
    try:
        arguments = inspect.signature(maker).parameters.values()
    except (TypeError, ValueError):  # native code
        return {}, True
    named = {each.name: each.default for each in arguments if each.kind in _KEYWORDS}
    return named, any(each.kind is each.VAR_KEYWORD for each in arguments)


def taken_by(maker: Callable, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `values` that `maker` accepts as keywords. With `**kwargs`, it accepts all."""
    keywords, takes_any = keywords_of(maker)
    return {key: value for key, value in values.items() if takes_any or key in keywords}


def fields_of(params: Any) -> dict[str, Any]:
    """Return the fields of a gymnax environment's parameters, by name."""
    if dataclasses.is_dataclass(params):
        return {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}
    return params._asdict() if hasattr(params, "_asdict") else {}


def with_fields(params: Any, values: Mapping[str, Any]) -> Any:
    if not values:
        return params
    is_tuple = hasattr(params, "_replace")
    return params._replace(**values) if is_tuple else dataclasses.replace(params, **values)


def refuse_unknown(name: str, given: Iterable[str], known: Iterable[str]) -> None:
    for key in sorted(set(given) - set(known := list(known))):
        if not known:
            raise InputError(
                f"Unknown parameter {key!r} in env: {name} has none. "
                "Give the function that makes it a keyword of that name."
            )
        raise unknown(f"parameter of {name}", key, known)


def typed(values: Mapping[str, Any], usual: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values`, with their types fitted to the default values in `usual`.

    A range of integers stays a range of integers only if the default is an integer too.
    """

    def one(key: str, value: Any) -> Any:
        if isinstance(value, str) and type(usual.get(key)) in (int, float):
            if type(number := literal(value)) in (int, float):  # as a config file may quote it
                return number
            raise InputError(f"env.{key} must be a number or a range low..high, not {value!r}.")
        if isinstance(value, Range) and type(usual.get(key)) is not int:
            return Range(*map(float, value))
        return value

    return {key: one(key, value) for key, value in values.items()}


def ranges_in(values: Mapping[str, Any]) -> dict[str, Range]:
    return {key: value for key, value in sorted(values.items()) if isinstance(value, Range)}


def drawn(xp: Any, values: Mapping[str, Any], uniforms: Any) -> dict[str, Any]:
    """Return `values` with each of its R ranges drawn, using `uniforms` [R] in [0, 1)."""
    chosen = dict(values)
    for index, (key, (low, high)) in enumerate(ranges_in(values).items()):
        if isinstance(low, int):  # every integer, including both ends, is equally likely
            whole = xp.minimum(low + xp.floor(uniforms[index] * (high - low + 1)), high)
            chosen[key] = whole.astype("int32")
        else:
            chosen[key] = low + uniforms[index] * (high - low)
    return chosen


def middles(values: Mapping[str, Any]) -> dict[str, Any]:
    return _plain(values, np.full(len(ranges_in(values)), 0.5))


def _plain(values: Mapping[str, Any], uniforms: np.ndarray) -> dict[str, Any]:
    chosen = drawn(np, values, uniforms)
    return chosen | {key: chosen[key].item() for key in ranges_in(values)}


class Redrawn(gym.Wrapper):
    """A Gymnasium environment that is made again at each reset, with newly drawn keywords.

    Setting the environment's attributes instead would miss whatever its constructor derives from
    the keywords.
    """

    def __init__(
        self, make: Callable[..., gym.Env], values: Mapping[str, Any], **more: Any
    ) -> None:
        self._make, self._values = make, {**values, **more}
        self._rng = np.random.default_rng()
        super().__init__(make(**middles(self._values)))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        if seed is not None:
            self._rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM,)))
        actions, chosen = self.action_space, self._rng.random(len(ranges_in(self._values)))
        self.env.close()
        self.env = self._make(**_plain(self._values, chosen))
        if self.action_space != actions:
            names = ", ".join(ranges_in(self._values))
            raise InputError(
                f"A range in env ({names}) changes the actions. The action space must be the "
                "same in every episode."
            )
        return self.env.reset(seed=seed, options=options)

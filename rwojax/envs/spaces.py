"""Reading an environment's action space, and a Gymnasium observation as a flat state. No JAX."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.errors import InputError
from rwojax.tasks.custom import UNBOUNDED
from rwojax.tasks.task import Task

MAX_ACTIONS = 64
MAX_OPTIONS = 256  # of all discrete actions together
MAX_OBSERVED = 4096
MAX_EPISODE_STEPS = 100_000

_LARGEST_OPTION = 1_000_000  # actions travel as float32
_FEWEST_LEVELS = 16  # the fewest float32 values that must lie between two bounds
_PICTURE_SIDE = 16  # an array with two axes this long is a picture
_NO_PICTURE = np.zeros(0, np.uint8)


class Bounds(NamedTuple):
    """The range in which policies act, in the action's own shape."""

    low: np.ndarray
    high: np.ndarray
    assumed: bool  # whether any bound was assumed, because the space left it open
    choices: tuple[int, ...] = ()  # the options of each action, if they are discrete

    @property
    def middle(self) -> np.ndarray:
        return np.floor((self.low + self.high) / 2) if self.choices else (self.low + self.high) / 2

    def within(self, name: str, space: Any) -> "Bounds":
        """Return the bounds, moved inwards where float32 rounding put them outside `space`."""
        if self.choices:
            return self
        level = np.spacing(np.maximum(abs(self.low), abs(self.high)))
        if np.any((space.low < space.high) & (self.high - self.low < _FEWEST_LEVELS * level)):
            raise InputError(
                f"{name}'s actions are in {space}, whose bounds float32 can hardly tell apart. "
                "Let the action be an offset from their middle, as Gymnasium's RescaleAction does."
            )
        low = np.where(self.low < space.low, np.nextafter(self.low, self.high), self.low)
        high = np.where(self.high > space.high, np.nextafter(self.high, self.low), self.high)
        return Bounds(low, high, self.assumed)

    def require_same(self, name: str, task: Task) -> None:
        """Refuse a policy of `task`, if it acts in another space."""
        low, high = task.action_bounds
        if bool(self.choices) != bool(task.choices):
            kinds = ("discrete", "continuous")[:: 1 if self.choices else -1]
            raise InputError(f"{name}'s actions are {kinds[0]}, but this policy's are {kinds[1]}.")
        if self.low.shape != low.shape or not np.allclose(self[:2], [low, high], atol=0):
            raise InputError(
                f"{name}'s actions run from {self.low} to {self.high}, but this policy's run from "
                f"{low} to {high}."
            )


def discrete_bounds(name: str, space: Any) -> Bounds | None:
    """Return the bounds of a `Discrete` or `MultiDiscrete` space, or None for any other space."""
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if not kinds & {"Discrete", "MultiDiscrete"}:
        return None
    options = np.asarray(space.n if "Discrete" in kinds else space.nvec)
    if not options.size or options.min() < 1 or options.sum() > MAX_OPTIONS:
        raise InputError(
            f"{name} has {options.sum()} options in all. It may have 1 to {MAX_OPTIONS}."
        )
    low = np.zeros_like(options) + getattr(space, "start", 0)
    if np.abs(low).max() > _LARGEST_OPTION:
        raise InputError(
            f"{name}'s options start at {low}. They must lie within ±{_LARGEST_OPTION:,}."
        )
    low, high = (np.asarray(side, np.float32) for side in (low, low + options - 1))
    return Bounds(low, high, False, tuple(options.ravel().tolist()))


def action_bounds(name: str, space: Any) -> Bounds:
    """Return the bounds of the action space `space`, of gymnax or Gymnasium.

    A missing bound is placed 2 away from the other bound. An axis with no bounds runs from -1 to 1.
    """
    if discrete := discrete_bounds(name, space):
        return discrete
    boxed = hasattr(space, "low") and hasattr(space, "high")
    if not boxed or np.dtype(getattr(space, "dtype", float)).kind in "biu":
        kind = type(space).__name__ + " of integers" * boxed
        raise InputError(
            f"{name}'s action space is a {kind}. rwojax needs a float Box, a Discrete or a "
            "MultiDiscrete."
        )
    shape = (space.shape,) if isinstance(space.shape, int) else tuple(space.shape)
    if not 1 <= math.prod(shape) <= MAX_ACTIONS:
        raise InputError(f"{name} has {math.prod(shape)} actions. It may have 1 to {MAX_ACTIONS}.")
    low, high = (
        np.broadcast_to(np.asarray(side, float), shape) for side in (space.low, space.high)
    )
    if not np.all((low <= high) & (low < UNBOUNDED) & (high > -UNBOUNDED)):
        raise InputError(
            f"{name}'s action bounds run from {low} to {high}, which is no range. "
            "Each low bound must be a number no greater than its high bound."
        )
    no_low, no_high = low <= -UNBOUNDED, high >= UNBOUNDED
    low = np.where(no_low, np.where(no_high, -1, high - 2), low)
    high = np.where(no_high, low + 2, high)
    return Bounds(low.astype(np.float32), high.astype(np.float32), bool(np.any(no_low | no_high)))


def _leaves(space: Any, path: tuple = ()) -> Iterator[tuple[tuple, Any]]:
    """Yield the path and space of each leaf of `space`. Keys are sorted, as in `StateAgent`."""
    parts = getattr(space, "spaces", None)
    if isinstance(parts, Mapping):
        for key in sorted(parts):
            yield from _leaves(parts[key], (*path, key))
    elif isinstance(parts, tuple) and type(space).__name__ != "OneOf":
        for index, part in enumerate(parts):
            yield from _leaves(part, (*path, index))
    else:
        yield path, space


def _label(path: tuple) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


class FlatState:
    """Flattens the numbers in a Gymnasium observation into one state vector.

    Pictures, text and the like are skipped, and listed in `left_out`. If no numbers remain, the
    state is a single 0.
    """

    def __init__(self, name: str, space: Any) -> None:
        self._name, self.left_out = name, []
        self.variables: list[str] = []
        self._parts: list[tuple[tuple, int]] = []
        for path, leaf in _leaves(space):
            shape = getattr(leaf, "shape", None)
            if shape is None or sum(side >= _PICTURE_SIDE for side in shape) > 1:
                self.left_out.append(_label(path))
            elif len(self.variables) + math.prod(shape) > MAX_OBSERVED:
                raise InputError(
                    f"{name}'s observation has over {MAX_OBSERVED:,} numbers outside pictures. "
                    "Give only the state: just the expert and the critic read it."
                )
            else:
                self._parts.append((path, math.prod(shape)))
                self.variables += [f"{_label(path)}{list(at) or ''}" for at in np.ndindex(shape)]
        self.size = len(self.variables) or 1

    def initial(self) -> tuple[np.ndarray, np.ndarray]:
        return _NO_PICTURE, np.zeros(self.size, np.float32)

    def read(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return an empty picture and the flat state, in the form of `ObservationSpec.read`."""
        return _NO_PICTURE, self.flat(observation)

    def flat(self, observation: Any) -> np.ndarray:
        state, start = np.zeros(self.size, np.float32), 0
        for path, size in self._parts:
            try:
                value = observation
                for key in path:
                    value = value[key]
                state[start : start + size] = np.asarray(value, np.float32).reshape(size)
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"{self._name}'s {_label(path)} must be {size} numbers, as its "
                    f"observation_space says. The observation is {observation!r:.60}."
                ) from error
            start += size
        return state

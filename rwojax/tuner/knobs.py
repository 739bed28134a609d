"""An instrument's knobs, and the map from the policy's coordinates to the knobs' settings.

A "place" is a point in the policy's coordinates, which have no bounds. Places are measured in
"moves": one move is the policy's largest step. A place is folded into the bounds by reflection,
like light between two mirrors. A peak at a bound then looks like any other peak, and folding never
makes a step longer.
"""

import contextlib
import reprlib
from collections.abc import Iterator, ValuesView
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.errors import InputError

MAX_AXES = 32  # the most that the shipped policy was trained on

_MOVES_ACROSS = 4  # an axis's range spans this many full moves, or more if `max_step` is small
_BEND = 0.2  # in moves: a fold is rounded over this distance on each side of a bound
_LEAST_STEP = 1e-9  # as a share of the larger bound's magnitude, so that float64 resolves a step
# As shares of the range: how far a reported setting, and a start, may lie outside the bounds.
_READBACK, _ROUNDING = 0.01, 1e-6


def _numbers(name: str, value: Any, shape: tuple[int, ...], wanted: str) -> np.ndarray:
    """Return `value` as finite floats of `shape`, in which -1 stands for any length."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        array = np.array(value, float, ndmin=1)
        if array.ndim == len(shape) and np.isfinite(array).all():
            return array.reshape(shape)
    raise InputError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")


def _first(faults: np.ndarray) -> int | None:
    """Return the first axis for which `faults` [A] is true, or None."""
    return int(faults.argmax()) if faults.any() else None


def _checked_steps(max_step: Any, ranges: np.ndarray) -> np.ndarray:
    """Return each knob's largest step [A]. None or infinity stands for the knob's whole range."""
    wanted = f"above 0: one number, or one for each of the {len(ranges)} knobs"
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        given = np.broadcast_to(np.array(max_step, object), ranges.shape)
        steps = np.array([np.inf if each is None else each for each in given], float)
        if (steps > 0).all():
            return np.minimum(steps, ranges)
    raise InputError(f"max_step must be {wanted}, not {reprlib.repr(max_step)}.")


class Knobs(NamedTuple):
    """The limits of the knobs. Each field is [A]. All except `width` are in the user's units."""

    low: np.ndarray
    high: np.ndarray
    max_step: np.ndarray
    safe_step: np.ndarray  # `max_step`, less a margin for rounding
    move: np.ndarray  # what a full move changes a setting by
    width: np.ndarray  # in moves, from one fold to the next

    @staticmethod
    def checked(bounds: Any, max_step: Any) -> "Knobs":
        wanted = "a pair (low, high) of finite numbers for each knob, such as [(0, 5), (-1, 1)]"
        if isinstance(bounds, Iterator | ValuesView):
            bounds = list(bounds)
        elif hasattr(bounds, "lb"):  # SciPy's
            bounds = np.transpose(np.broadcast_arrays(bounds.lb, bounds.ub))
        pairs = _numbers("bounds", bounds, (-1, 2), wanted)
        if len(pairs) != len(bounds):
            raise InputError(f"bounds must be {wanted}, not {reprlib.repr(bounds)}.")
        low, high = pairs.T
        if not 0 < len(low) <= MAX_AXES:
            raise InputError(f"bounds has {len(low)} axes, and the limit is 1 to {MAX_AXES}.")
        if (axis := _first(low >= high)) is not None:
            fault = "are reversed" if low[axis] > high[axis] else "leave no room"
            raise InputError(
                f"The bounds of axis {axis} {fault}: ({low[axis]:g}, {high[axis]:g}). "
                "Low must be below high."
            )
        sizes = np.maximum(np.abs(low), np.abs(high))
        if sizes.max() > 1e150:
            raise InputError("bounds must lie within ±1e150.")
        steps = _checked_steps(max_step, high - low)
        if (axis := _first(steps < _LEAST_STEP * sizes)) is not None:
            raise InputError(
                f"The bounds and max_step of axis {axis} leave steps too small for a float to "
                f"resolve. Give that axis as an offset from {low[axis]:.12g}."
            )
        safe = np.where(steps < high - low, steps - 4 * np.spacing(sizes), steps)
        move = np.minimum(steps, (high - low) / _MOVES_ACROSS)
        return Knobs(low, high, steps, safe, move, (high - low) / move + 2 * _BEND)

    def checked_setting(self, name: str, value: Any, is_reported: bool = False) -> np.ndarray:
        """Return `value` as a setting [A], or raise `InputError` if it is outside the bounds.

        A setting that the instrument reported may lie slightly outside, and is not clipped.
        """
        setting = _numbers(name, value, self.low.shape, f"{len(self.low)} finite numbers")
        slack = (_READBACK if is_reported else _ROUNDING) * (self.high - self.low)
        outside = (setting < self.low - slack) | (setting > self.high + slack)
        if (axis := _first(outside)) is not None:
            raise InputError(
                f"{name} is outside the bounds on axis {axis}: {setting[axis]:.12g} is not within "
                f"({self.low[axis]:.12g}, {self.high[axis]:.12g})."
            )
        return setting if is_reported else np.clip(setting, self.low, self.high)

    def setting_at(self, place: np.ndarray) -> np.ndarray:
        """Return the setting [A] that `place` [A] folds to."""
        width = self.width
        folded = width - np.abs(place % (2 * width) - width)
        from_fold = np.minimum(folded, width - folded)
        inwards = np.where(from_fold < 2 * _BEND, from_fold**2 / (4 * _BEND), from_fold - _BEND)
        inwards *= self.move
        return np.where(folded < width / 2, self.low + inwards, self.high - inwards)

    def place_of(self, setting: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Return the place nearest to `near`, among all the places that fold to `setting`."""
        width, above, below = self.width, setting - self.low, self.high - setting
        inwards = np.maximum(np.minimum(above, below), 0) / self.move
        from_fold = np.where(inwards < _BEND, np.sqrt(4 * _BEND * inwards), inwards + _BEND)
        folded = np.where(above < below, from_fold, width - from_fold)
        one, other = ((each - near + width) % (2 * width) - width for each in (folded, -folded))
        return near + np.where(np.abs(one) <= np.abs(other), one, other)

    def within_reach(self, setting: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Clip `setting` to the bounds, and to within `max_step` of `last` despite rounding."""
        near = np.minimum(np.maximum(setting, last - self.safe_step), last + self.safe_step)
        return np.minimum(np.maximum(near, self.low), self.high)

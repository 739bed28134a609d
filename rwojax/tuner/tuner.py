"""`Tuner`: ask for a setting, and tell its reading."""

import functools
import math
import os
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rwojax.core import arguments, trees
from rwojax.core.errors import InputError, unwritable
from rwojax.core.seeds import MAX_SEED, probe_generator
from rwojax.core.settings import checked_number
from rwojax.networks import shared
from rwojax.policies import policy_file
from rwojax.policies.policy import Policy
from rwojax.tuner.knobs import MAX_AXES, Knobs
from rwojax.tuner.search import Search

TUNER = "tuner"  # the shipped policy's name

_BLOCK = 64  # of probes that are drawn at once
_OVERLOADS = 9.9e37, 9.91e37  # what an SCPI meter reads for an overload, and for no number
_NUDGE = 0.01  # of a probe, by which a setting with a wild reading is shifted and tried again
_WALL_MISSES = 2  # in a row, after which a place counts as one where nothing can be read
_WALL_DEPTH = 2  # in usual changes: how much worse than its neighbours such a place is said to be
_WALL_MEMORY = 30  # readings
_RETRIES = 2  # of a setting whose reading was missing, before it tries others
_WIDENING = 0.05  # in moves, for each further miss, while there has been no reading at all


@functools.cache
def shipped_tuner() -> Policy:
    return policy_file.read_policy(policy_file.shipped_policies()[TUNER])


@functools.lru_cache(maxsize=16)
def _probes(seed: int, block: int) -> np.ndarray:
    return probe_generator(seed, block).standard_normal((_BLOCK, MAX_AXES))


def as_reading(value: Any) -> float:
    """`value` as a float, which is NaN if it is missing."""
    if value is None or type(value).__name__ == "NAType":  # the second is pandas's
        return math.nan
    try:
        number = np.asarray(value).item()
        if not isinstance(number, str | bytes):
            return math.nan if np.ma.is_masked(value) else float(number)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"A reading must be one real number, or None, not {reprlib.repr(value)}.")


def _weights_for(policy: Any, axes: int) -> Mapping[str, np.ndarray]:
    if policy is None:
        return shipped_tuner().weights
    arguments.require("a policy, or its path", Policy | str | os.PathLike, policy=policy)
    policy = policy if isinstance(policy, Policy) else policy_file.find_policy(policy)
    if not shared.is_shared(policy.weights) or policy.action_repeat > 1:
        raise InputError("policy must have network=shared and action_repeat=1, as the tuner has.")
    if shared.EMBEDDING in policy.weights and policy.task.move_size != axes:
        raise InputError(f"policy is for {policy.task.move_size} axes, and bounds has {axes}.")
    return policy.weights


class _State(NamedTuple):
    """All that changes. Places [A] are the policy's, in moves."""

    search: Search
    asked: np.ndarray  # [A]: the next setting
    asked_at: np.ndarray  # its place
    read_at: np.ndarray  # the place of the last reading that the search was given
    missed_at: np.ndarray  # that of the last missing one
    told: int = 0  # the number of readings
    misses: int = 0  # the latest ones in a row that were passed over
    doubted: float = 0.0  # the last wild reading, while `is_doubting`
    is_doubting: bool = False
    wall_near: int = 0  # for so many more readings, the estimate may lie where none can be taken


class Tuner:
    """Finds the setting with the highest reading, and then holds it for as long as it is run.

    Args:
        bounds: `(low, high)` for each knob. No setting outside them is asked for.
        start: The first setting, where the instrument now is. The default is the middle.
        max_step: The most that a knob may change between two settings: one number, or one a knob.
        seed: Of its probes. The same seed and readings give the same settings.
        minimise: Whether lower readings are better.
        policy: One of your own in place of the shipped one, as `rwo train --init tuner` makes.
    """

    def __init__(
        self,
        bounds: Any,
        start: Any = None,
        max_step: Any = None,
        seed: int = 0,
        *,
        minimise: bool = False,
        policy: Policy | str | os.PathLike | None = None,
    ) -> None:
        arguments.flags(minimise=minimise)
        self.knobs = knobs = Knobs.checked(bounds, max_step)
        self.seed, self.minimise = checked_number("seed", seed, int, 0, MAX_SEED), bool(minimise)
        middle = knobs.low + (knobs.high - knobs.low) / 2
        first = middle if start is None else knobs.checked_setting("start", start)
        self._weights = _weights_for(policy, len(first))
        place = knobs.place_of(first, near=knobs.width / 2)
        self._state = _State(Search.begun(self._weights, len(first)), first, place, place, place)

    @property
    def count(self) -> int:
        """The number of readings that it has been told."""
        return self._state.told

    @property
    def passed_over(self) -> bool:
        """Whether the last reading was missing, or too wild to believe."""
        return self._state.misses > 0 or self._state.is_doubting

    def ask(self) -> np.ndarray:
        """The next setting [A] to take a reading at. It stays the same until `tell` is called."""
        return self._state.asked.copy()

    def tell(self, reading: Any, x: Any = None) -> None:
        """Give the `reading` at the setting that was asked for, or else at the setting `x`.

        A reading that is None, NaN or infinite is passed over. Bad input raises `InputError`, and
        leaves the tuner as it was.
        """
        value, state = as_reading(reading), self._state
        setting, place = state.asked, state.asked_at
        if x is not None:
            setting = self.knobs.checked_setting("x", x, is_reported=True)
            if not np.array_equal(setting, state.asked):
                place = self.knobs.place_of(setting, near=place)
        state = self._judged(state, place, -value if self.minimise else value)
        move = np.minimum(np.maximum(self._next_place(state, place) - place, -1.0), 1.0)
        asked = self.knobs.within_reach(self.knobs.setting_at(place + move), setting)
        self._state = state._replace(asked=asked, asked_at=place + move, told=state.told + 1)

    def _judged(self, state: _State, place: np.ndarray, value: float) -> _State:
        """The state once `value` has been used, doubted or passed over."""
        # A real reading changes with the setting, while a meter's error code stays the same.
        is_code = abs(value) in _OVERLOADS or (state.is_doubting and value == state.doubted)
        if is_code or not math.isfinite(value):
            return state._replace(missed_at=place, misses=state.misses + 1)
        search, read_at, wall_near = state.search, state.read_at, max(state.wall_near - 1, 0)
        if search.is_wild(value) and not state.is_doubting:
            return state._replace(doubted=value, is_doubting=True, misses=0)
        if state.misses >= _WALL_MISSES and search.taken:
            # Or the search would head for the same place again and again.
            poor = min(value, search.reading) - _WALL_DEPTH * search.usual_change
            search = search.after(self._weights, state.missed_at - read_at, poor)
            read_at, wall_near = state.missed_at, _WALL_MEMORY
        search = search.after(self._weights, place - read_at, value)
        fresh = {"misses": 0, "is_doubting": False, "wall_near": wall_near}
        return state._replace(search=search, read_at=place, **fresh)  # type: ignore[arg-type]

    def _next_place(self, state: _State, place: np.ndarray) -> np.ndarray:
        noise = _probes(self.seed, state.told // _BLOCK)[state.told % _BLOCK, : len(place)]
        if not state.search.taken:
            return state.read_at + min(_WIDENING * max(state.misses - _RETRIES, 0), 1.0) * noise
        if state.is_doubting and not state.misses:
            return place + _NUDGE * (state.read_at - place)
        # After missing readings it goes back, since the instrument may not work out there.
        move = state.search.next_move.sample(np, noise).astype(float)
        return state.read_at + 0.5**state.misses * move

    @property
    def x(self) -> np.ndarray:
        """Its estimate [A] of the best setting. It rests on all readings, and not the luckiest."""
        state = self._state
        is_blocked = state.wall_near or state.misses >= _WALL_MISSES
        place = state.read_at if is_blocked else state.read_at + state.search.next_move.aim
        return np.clip(self.knobs.setting_at(place), self.knobs.low, self.knobs.high)

    def _arrays(self) -> dict[str, Any]:
        return trees.named_leaves(self.knobs, "knobs") | trees.named_leaves(self._state, "state")

    def save(self, path: str | os.PathLike) -> None:
        """Write its whole state to a file, with its policy. Only an earlier state is replaced."""
        arguments.require("text or a path", str | os.PathLike, path=path)
        if (path := Path(path)).exists():
            try:
                Tuner.load(path)
            except InputError as error:
                raise InputError(
                    f"{path} exists, and is not a tuner's state to replace."
                ) from error
        header = {"kind": TUNER, "profile": None, "seed": self.seed, "minimise": self.minimise}
        try:
            policy_file.write_arrays(path, header, {**self._weights, **self._arrays()})
        except OSError as error:
            raise unwritable(path, error) from error

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Tuner":
        """The tuner that `save` wrote. It goes on exactly as that one would have."""
        arguments.require("text or a path", str | os.PathLike, path=path)
        if not Path(path).exists():
            raise InputError(f"There is no saved tuner at {path}.")
        with policy_file.reading(Path(path), TUNER) as (header, arrays):
            bounds = np.stack([arrays["knobs.low"], arrays["knobs.high"]], axis=1)
            given = {"max_step": arrays["knobs.max_step"], "seed": header["seed"]}
            tuner = cls(bounds, minimise=header["minimise"], **given)
            names = [name for name in arrays if not name.startswith(("knobs.", "state."))]
            tuner._weights = {name: arrays[name] for name in names}
            policy_file.check_finite(tuner._weights)
            like = tuner._state._replace(search=Search.begun(tuner._weights, len(bounds)))
            parts = trees.named_leaves(like, "state").items()
            tuner._state = trees.rebuilt(
                like, (_restored(arrays[key], each) for key, each in parts)
            )
        return tuner


def _restored(array: np.ndarray, like: Any) -> Any:
    if array.shape != np.shape(like):
        raise ValueError("a part of its state is misshapen")
    return array.item() if type(like) in (int, float, bool) else array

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
from rwojax.policies.policy import Policy, weights_digest
from rwojax.tuner.knobs import MAX_AXES, Knobs
from rwojax.tuner.search import Search

TUNER = "tuner"  # the shipped policy's name

_BLOCK = 64  # the number of probes that are drawn at once
_OVERLOADS = 9.9e37, 9.91e37  # what an SCPI meter reads for an overload, and for no number
_NUDGE = 0.01  # after a wild reading, the retry is shifted back by this share of the last step
# After this many misses in a row, a place counts as a "wall", where nothing can be read.
_WALL_MISSES = 2
# The search is told that a wall reads this many usual changes worse than its neighbours.
_WALL_DEPTH = 2
_WALL_MEMORY = 30  # the number of readings for which a wall counts as near
_RETRIES = 2  # how often a missing first reading is retried before other settings are tried
_WIDENING = 0.05  # in moves: how much each further miss widens the search for a first reading


@functools.cache
def shipped_tuner() -> Policy:
    return policy_file.read_policy(policy_file.shipped_policies()[TUNER])


@functools.lru_cache(maxsize=16)
def _probes(seed: int, block: int) -> np.ndarray:
    return probe_generator(seed, block).standard_normal((_BLOCK, MAX_AXES))


def as_reading(value: Any) -> float:
    """Return `value` as a float, or NaN if the reading is missing."""
    if value is None or type(value).__name__ == "NAType":  # `NAType` is pandas's NA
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
    """The part of a tuner that changes. Places [A] are in the policy's coordinates."""

    search: Search
    asked: np.ndarray  # [A]: the next setting
    asked_at: np.ndarray  # the place of `asked`
    read_at: np.ndarray  # the place of the last reading that the search was given
    missed_at: np.ndarray  # the place of the last missing reading
    told: int = 0  # the number of readings
    misses: int = 0  # the number of missing readings in a row, up to now
    doubted: float = 0.0  # the last wild reading, while `is_doubting`
    is_doubting: bool = False
    wall_near: int = 0  # for this many more readings, the estimate may lie inside a wall


class Tuner:
    """An ask-and-tell optimiser for an instrument with A knobs and one meter.

    Call `ask` for a setting, take a reading at that setting, and pass the reading to `tell`. The
    tuner finds the setting with the highest reading, and then tracks that setting for as long as
    you run the loop. It has no budget and keeps no history.

    Args:
        bounds: A pair `(low, high)` for each knob, for up to 32 knobs. The tuner never asks for a
            setting outside the bounds.
        start: The first setting [A], which should be where the knobs are now. The default is the
            middle of the bounds.
        max_step: The most that a knob may change between two consecutive settings. Give one number
            for all knobs, or a number for each knob. None sets no limit.
        seed: The seed of the tuner's random probes. The same seed and the same readings give the
            same settings.
        minimise: Whether lower readings are better.
        policy: A policy to use in place of the shipped tuner, or its path. `rwo train TASK --init
            tuner` trains such a policy.

    Raises:
        InputError: If an argument is invalid.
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
        """The number of readings that `tell` has been given, including missing readings."""
        return self._state.told

    @property
    def policy_name(self) -> str:
        """`"tuner"` for the shipped policy, and for any other, a digest of its weights."""
        digest = weights_digest(self._weights)
        return TUNER if digest == weights_digest(shipped_tuner().weights) else digest[:12]

    @property
    def passed_over(self) -> bool:
        """Whether the last reading was skipped, because it was missing or an extreme outlier."""
        return self._state.misses > 0 or self._state.is_doubting

    def ask(self) -> np.ndarray:
        """Return the setting at which to take the next reading.

        Returns:
            The setting [A]. Repeated calls return the same setting until `tell` is called.
        """
        return self._state.asked.copy()

    def tell(self, reading: Any, x: Any = None) -> None:
        """Give the tuner a reading.

        Args:
            reading: The meter's reading, as one real number. A reading that is None, NaN, infinite
                or an SCPI overload code is skipped. The tuner then steps back towards the last
                setting that gave a reading.
            x: The setting [A] at which the reading was really taken, if that differs from what
                `ask` returned. It may lie outside the bounds by up to 1% of a knob's range.

        Raises:
            InputError: If `reading` or `x` is invalid. The tuner is then left unchanged.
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
        """Return the state after `value` is used, doubted as an outlier, or skipped."""
        # A real reading changes with the setting, while a meter's error code stays the same.
        is_code = abs(value) in _OVERLOADS or (state.is_doubting and value == state.doubted)
        if is_code or not math.isfinite(value):
            return state._replace(missed_at=place, misses=state.misses + 1)
        search, read_at, wall_near = state.search, state.read_at, max(state.wall_near - 1, 0)
        if search.is_wild(value) and not state.is_doubting:
            return state._replace(doubted=value, is_doubting=True, misses=0)
        if state.misses >= _WALL_MISSES and search.taken:
            # Report the wall as a poor reading, or the search would keep returning there.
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
        # Each miss halves the move, since the instrument may not work that far out.
        move = state.search.next_move.sample(np, noise).astype(float)
        return state.read_at + 0.5**state.misses * move

    @property
    def x(self) -> np.ndarray:
        """The estimate [A] of the best setting, from all readings and not just the luckiest."""
        state = self._state
        is_blocked = state.wall_near or state.misses >= _WALL_MISSES
        place = state.read_at if is_blocked else state.read_at + state.search.next_move.aim
        return np.clip(self.knobs.setting_at(place), self.knobs.low, self.knobs.high)

    def _arrays(self) -> dict[str, Any]:
        return trees.named_leaves(self.knobs, "knobs") | trees.named_leaves(self._state, "state")

    def save(self, path: str | os.PathLike) -> None:
        """Write the tuner's whole state, including its policy, to a file.

        Args:
            path: The file to write. An existing file is replaced only if it holds a saved tuner.

        Raises:
            InputError: If `path` holds anything else, or cannot be written.
        """
        arguments.require("text or a path", str | os.PathLike, path=path)
        if (path := Path(path)).exists():
            try:
                Tuner.load(path)
            except InputError as error:
                raise InputError(
                    f"{path} exists, and is not a tuner's state to replace. Choose another name."
                ) from error
        header = {"kind": TUNER, "profile": None, "seed": self.seed, "minimise": self.minimise}
        try:
            policy_file.write_arrays(path, header, {**self._weights, **self._arrays()})
        except OSError as error:
            raise unwritable(path, error) from error

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Tuner":
        """Load a tuner from a file that `save` wrote.

        Args:
            path: The file to read.

        Returns:
            A tuner that continues exactly as the saved tuner would have.

        Raises:
            InputError: If the file is missing or damaged, or does not hold a tuner.
        """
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

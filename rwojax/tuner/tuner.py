"""`Tuner`: ask for a setting, and tell its reading."""

import functools
import math
import os
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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
    if value is None:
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
        self._asked = middle if start is None else knobs.checked_setting("start", start)
        self._weights = _weights_for(policy, len(middle))
        self._search = Search.begun(self._weights, len(middle))
        self._asked_at = knobs.place_of(self._asked, near=knobs.width / 2)
        self._read_at = self._asked_at  # the place of the last reading that was used
        self.count = 0  # of the readings that it was told
        self._misses = 0  # the latest ones in a row that were missing
        self._doubting = False  # whether the last reading was wild, and has been asked for again

    def ask(self) -> np.ndarray:
        """The next setting [A] to take a reading at. It stays the same until `tell` is called."""
        return self._asked.copy()

    def tell(self, reading: Any, x: Any = None) -> None:
        """Give the `reading` at the setting that was asked for, or else at the setting `x`.

        A reading that is None, NaN or infinite is passed over. Bad input raises `InputError`, and
        leaves the tuner as it was.
        """
        value = -as_reading(reading) if self.minimise else as_reading(reading)
        setting, place = self._asked, self._asked_at
        if x is not None:
            setting = self.knobs.checked_setting("x", x, is_reported=True)
            if not np.array_equal(setting, self._asked):
                place = self.knobs.place_of(setting, near=place)

        is_missing = not math.isfinite(value)
        doubting = not (is_missing or self._doubting) and self._search.is_wild(value)
        search, misses, read_at = self._search, (self._misses + 1) * is_missing, self._read_at
        if not (is_missing or doubting):
            search, read_at = search.after(self._weights, place - read_at, value), place
        wanted = place if doubting else self._next_place(search, read_at, place, misses)
        asked_at = place + np.minimum(np.maximum(wanted - place, -1.0), 1.0)
        asked = self.knobs.within_reach(self.knobs.setting_at(asked_at), setting)

        self._search, self._misses, self._doubting = search, misses, doubting
        self._read_at, self._asked_at, self._asked = read_at, asked_at, asked
        self.count += 1

    def _next_place(
        self, search: Search, read_at: np.ndarray, place: np.ndarray, misses: int
    ) -> np.ndarray:
        """After missing readings it goes back, since the instrument may not work out there."""
        noise = _probes(self.seed, self.count // _BLOCK)[self.count % _BLOCK, : len(place)]
        if not search.taken:
            return read_at + min(_WIDENING * max(misses - _RETRIES, 0), 1.0) * noise
        return read_at + 0.5**misses * search.next_move.sample(np, noise).astype(float)

    @property
    def x(self) -> np.ndarray:
        """Its estimate [A] of the best setting. It rests on all readings, and not the luckiest."""
        setting = self.knobs.setting_at(self._read_at + self._search.next_move.aim)
        return np.clip(setting, self.knobs.low, self.knobs.high)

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
        facts = {key: getattr(self, key) for key in _FACTS}
        parts = trees.leaves((self.knobs, self._search, *(getattr(self, key) for key in _PLACES)))
        arrays = {f"state.{index}": part for index, part in enumerate(parts)}
        try:
            policy_file.write_arrays(
                path, {"kind": TUNER, "profile": None, **facts}, {**self._weights, **arrays}
            )
        except OSError as error:
            raise unwritable(path, error) from error

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Tuner":
        """The tuner that `save` wrote. It goes on exactly as that one would have."""
        arguments.require("text or a path", str | os.PathLike, path=path)
        with policy_file.reading(Path(path), TUNER) as (header, arrays):
            tuner, count = cls.__new__(cls), sum(name.startswith("state.") for name in arrays)
            parts = [arrays.pop(f"state.{index}") for index in range(count)]
            policy_file.check_finite(arrays)
            zeros = np.zeros(len(parts[0]))
            like = Knobs._make([zeros] * 6), Search.begun(arrays, len(zeros)), zeros, zeros, zeros
            for part, usual in zip(parts, trees.leaves(like), strict=True):
                if part.shape != np.shape(usual) or not np.isfinite(part).all():
                    raise ValueError("a part of its state is misshapen or not finite")
            tuner.knobs, search, *places = trees.rebuilt(like, iter(parts))
            numbers = {key: getattr(search, key).item() for key in Search._field_defaults}
            tuner._search, tuner._weights = search._replace(**numbers), arrays
            vars(tuner).update(zip(_PLACES, places, strict=True))
            vars(tuner).update({key: kind(header[key]) for key, kind in _FACTS.items()})
        return tuner


# The attributes that a saved state holds, beside the knobs, the search and the weights.
_PLACES = "_asked", "_asked_at", "_read_at"
_FACTS = {"seed": int, "minimise": bool, "count": int, "_misses": int, "_doubting": bool}

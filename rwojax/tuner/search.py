"""The policy's side of tuning: choosing the next move from past readings and moves.

Lengths are measured in full moves, as `knobs.py` explains.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.history import History
from rwojax.networks.distributions import Gaussian
from rwojax.networks.shared import Memory, SharedActor
from rwojax.tasks import differences

_LARGEST_CHANGE = 1e200  # in units of the first change
_WILD = 100  # a reading is wild if it jumps by this many times the range of earlier readings
_FEWEST_READINGS = 5  # before any reading can count as wild


class Search(NamedTuple):
    """Everything that the policy knows. Places are relative to the place of the last reading."""

    memory: Memory
    summary: differences.Summary  # in float64, since readings may span any orders of magnitude
    next_move: Gaussian
    taken: int = 0  # the number of readings
    reading: float = 0.0  # the last reading
    unit: float = 0.0  # the size of the first change, or 0 until there is one

    @staticmethod
    def begun(weights: Mapping[str, Any], axes: int) -> "Search":
        actor = SharedActor(np, weights, axes)
        summary = differences.FEATURE_MAP.initial_summary(np, axes)
        return _thought(actor, actor.initial_memory(), summary, History.initial(np, axes))

    def after(self, weights: Mapping[str, Any], move: np.ndarray, reading: float) -> "Search":
        """Return the search after `move` [A] has led to `reading`, which must be finite."""
        change = self._change_to(reading) if self.taken else 0.0
        unit = self.unit or abs(change)
        change = _rounded(min(max(change / (unit or 1.0), -_LARGEST_CHANGE), _LARGEST_CHANGE))
        move, count = move.astype(np.float32), self.taken + 1
        history = History(np.int64(count), np.float64(change), move, np.float64(0), move)
        actor = SharedActor(np, weights, len(move))
        with np.errstate(all="ignore"):
            after = _thought(actor, self.memory, self.summary, history)
        after = after._replace(taken=count, reading=reading, unit=unit)
        if np.isfinite(after.next_move.mean + after.next_move.std).all() or not self.taken:
            return after
        # Extreme readings or settings overflowed the state, so the search restarts here.
        return Search.begun(weights, len(move)).after(weights, move, reading)

    def is_wild(self, reading: float) -> bool:
        """Whether `reading` lies so far from the earlier ones that it may be a meter's overload."""
        span = float(self.summary.levels.best - self.summary.levels.worst) * self.unit
        return self.taken >= _FEWEST_READINGS and 0 < _WILD * span < abs(self._change_to(reading))

    @property
    def usual_change(self) -> float:
        """The typical change between consecutive readings, in the readings' own units."""
        return 2 * self.unit * float(self.summary.levels.usual_change)

    def _change_to(self, reading: float) -> float:
        return reading / 2 - self.reading / 2  # halved, since the full change could overflow


def _rounded(value: float) -> float:
    """Round to float32's precision, so that rounding in a change of units has no effect."""
    fraction, exponent = math.frexp(value)
    return math.ldexp(float(np.float32(fraction)), exponent)


def _thought(actor: SharedActor, memory: Memory, summary: Any, history: History) -> Search:
    """Run the policy for one step, and return the search with its next move."""
    summary, inputs = differences.read(np, summary, history)
    memory, hidden = actor.decide(memory, inputs)
    return Search(memory, summary, hidden.next_move)

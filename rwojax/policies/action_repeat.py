"""Holding each move for several steps, inside a policy that is still called at every step.

Because the policy does the holding, it runs in any target and in ONNX like any other policy. In
training, `rl/wrappers.py` holds the moves instead, which saves the forward passes between two
decisions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.core.trees import where

MAX_REPEAT = 100


class Held(NamedTuple):
    phase: Array  # [...]: the steps since the last decision, and 0 when one is due
    readings: Array  # [...]: the sum of the readings since the last decision
    decisions: History  # one entry for each decision, with the mean of its readings
    move: Array  # [..., A]
    actor: Any  # the actor's memory

    @staticmethod
    def initial(xp: Namespace, move_size: int, actor: Any, batch: tuple[int, ...]) -> "Held":
        blank = History.initial(xp, move_size, batch)
        return Held(blank.steps, blank.reward, blank, blank.move, actor)

    def after(
        self, xp: Namespace, repeat: int, seen: Any, decide: Callable[[Any, Any], tuple]
    ) -> "Held":
        """Advance one step. `decide(memory, inputs)` returns the actor's next memory and move."""
        phase, decisions, readings = (self.phase + 1) % repeat, self.decisions, self.readings
        if isinstance(seen, History):
            readings = readings + seen.reward
            extended = decisions.extended(readings / repeat, seen.move)
            seen = decisions = where(xp, xp.asarray(seen.steps > 0), extended, decisions)
        actor, move = decide(self.actor, seen)
        decided = Held(phase, xp.zeros_like(readings), decisions, move, actor)
        held = self._replace(phase=phase, readings=readings)
        return where(xp, xp.asarray(self.phase == 0), decided, held)

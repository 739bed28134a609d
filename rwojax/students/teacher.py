"""A trained policy that follows N episodes at once, whoever is driving them."""

import dataclasses
from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.core.history import History
from rwojax.core.trees import leaves, where
from rwojax.evaluation.vector_env import Outcome
from rwojax.policies.policy import Policy


def calm(policy: Policy) -> Policy:
    """Return `policy` without its sway, which belongs to the probing and not to a label."""
    return dataclasses.replace(policy, weights={**policy.weights, "sway": np.float32(0)})


def evidence(xp: Namespace, history: History, memory: Any, advice: Array) -> Array:
    """Return [N, F]: what a teacher read, remembered and advised. It holds no true state."""
    read = history.reward, history.reward - history.earlier_reward, history.move
    parts = [xp.reshape(part, (len(advice), -1)) for part in (*read, *leaves(memory), advice)]
    return xp.concatenate(parts, axis=-1, dtype=xp.float32)


class Teacher:
    def __init__(
        self, policy: Policy, count: int, conditions: Conditions, rng: np.random.Generator
    ) -> None:
        self._policy, self._conditions, self._rng = policy, conditions, rng
        self._calm, self._count = calm(policy), count
        self.feedback = self._fresh_feedback()
        # Two memories, since under `action_repeat` each of the two policies holds its own move.
        self._memory = self._calm_memory = policy.initial_memory(np, (count,))

    def _fresh_feedback(self) -> Feedback:
        sensor, batch = self._conditions, (self._count,)
        lots = self._rng.random((*batch, sensor.lot_count), np.float32)
        return Feedback.initial(np, sensor, self._policy.task.move_size, batch, lots)

    def label(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the teacher's mean move [N, A], and the probing that it would add.

        Call this once a step. Only a state-based policy reads `state` [N, O].
        """
        seen = self.feedback.history if self._policy.observe == "reward" else state
        noise = self._rng.standard_normal(self.feedback.history.move.shape, np.float32)
        self._calm_memory, mean = self._calm.act(np, self._calm_memory, seen, np.zeros_like(noise))
        self._memory, probing = self._policy.act(np, self._memory, seen, noise)
        return mean, probing - mean

    def evidence(self, advice: np.ndarray) -> np.ndarray:
        """Return the hindsight labeller's input [N, F], just after `label` gave this `advice`."""
        return evidence(np, self.feedback.history, self._calm_memory, advice)

    def record(self, executed: np.ndarray, outcome: Outcome) -> None:
        """Take in the moves [N, A] that were really executed, and what they earned."""
        count = len(executed)
        draws = self._rng.standard_normal(count, np.float32), self._rng.random(count)
        feedback = self.feedback.after(np, self._conditions, executed, outcome.reward, draws)
        self.feedback = where(np, outcome.done, self._fresh_feedback(), feedback)
        first = self._policy.initial_memory(np, (count,))
        self._memory = where(np, outcome.done, first, self._memory)
        self._calm_memory = where(np, outcome.done, first, self._calm_memory)

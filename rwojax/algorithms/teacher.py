"""A trained policy that follows N episodes at once, whoever is driving them."""

import dataclasses

import numpy as np

from rwojax.core.conditions import Conditions, RewardSensor
from rwojax.core.history import History
from rwojax.evaluation.vector_env import Outcome, cleared
from rwojax.networks.memories.lstm import Memory
from rwojax.policies.policy import Policy


class Teacher:
    def __init__(
        self, policy: Policy, count: int, conditions: Conditions, rng: np.random.Generator
    ) -> None:
        self._policy, self._conditions, self._rng = policy, conditions, rng
        # The sway is part of the probing, not of the advice.
        self._calm = dataclasses.replace(policy, weights={**policy.weights, "sway": np.float32(0)})
        self.history = History.blank(np, policy.task.move_size, (count,))
        self._memory = Memory.blank(np, policy.memory_size, (count,))
        self._sensor = RewardSensor.blank(np, conditions, (count,))

    def advise(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its mean move [N, A], and the probing that it would add. Call it once a step.

        Only a state-based policy reads `state` [N, O].
        """
        seen = self.history if self._policy.observe == "reward" else state
        noise = self._rng.standard_normal(self.history.move.shape, np.float32)
        mean = self._calm.act(np, self._memory, seen, np.zeros_like(noise))[1]
        self._memory, probing = self._policy.act(np, self._memory, seen, noise)
        return mean, probing - mean

    def witness(self, executed: np.ndarray, outcome: Outcome) -> None:
        """Take in the moves [N, A] that were really executed, and what they earned."""
        count = len(executed)
        draws = self._rng.standard_normal(count, np.float32), self._rng.random(count)
        sensor = self._sensor.measure(np, self._conditions, outcome.reward, *draws)
        self.history = cleared(self.history.extended(sensor.reading, executed), outcome.done)
        self._sensor = cleared(sensor, outcome.done)
        self._memory = cleared(self._memory, outcome.done)

"""A trained policy that follows N episodes at once, whoever is driving them."""

import dataclasses

import numpy as np

from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.evaluation.vector_env import Outcome
from rwojax.networks.actor_critic import cleared
from rwojax.policies.policy import Policy


class Teacher:
    def __init__(
        self, policy: Policy, count: int, conditions: Conditions, rng: np.random.Generator
    ) -> None:
        self._policy, self._conditions, self._rng = policy, conditions, rng
        # The sway is part of the probing, not of the label.
        self._calm = dataclasses.replace(policy, weights={**policy.weights, "sway": np.float32(0)})
        self.feedback = Feedback.initial(np, conditions, policy.task.move_size, (count,))
        self._memory = policy.initial_memory(np, (count,))

    def label(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its mean move [N, A], and the probing that it would add. Call it once a step.

        Only a state-based policy reads `state` [N, O].
        """
        seen = self.feedback.history if self._policy.observe == "reward" else state
        noise = self._rng.standard_normal(self.feedback.history.move.shape, np.float32)
        mean = self._calm.act(np, self._memory, seen, np.zeros_like(noise))[1]
        self._memory, probing = self._policy.act(np, self._memory, seen, noise)
        return mean, probing - mean

    def record(self, executed: np.ndarray, outcome: Outcome) -> None:
        """Take in the moves [N, A] that were really executed, and what they earned."""
        count = len(executed)
        draws = self._rng.standard_normal(count, np.float32), self._rng.random(count)
        feedback = self.feedback.after(np, self._conditions, executed, outcome.reward, draws)
        self.feedback = cleared(np, feedback, outcome.done)
        self._memory = cleared(np, self._memory, outcome.done)

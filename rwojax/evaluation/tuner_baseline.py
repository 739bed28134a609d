"""The shipped tuner, as a baseline for any task with continuous actions."""

import dataclasses
import functools
from typing import Any, ClassVar

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.evaluation.seekers import Seeker, Span
from rwojax.policies.policy import Policy
from rwojax.tuner.tuner import TUNER, shipped_tuner

_FULL_MOVE = 0.5  # a quarter of the range from -1 to 1, as in `Tuner`, when actions are settings


class TunerBaseline(Seeker):
    """The tuner as a seeker. Its only option is whether actions add up or are absolute settings."""

    name = TUNER
    spans: ClassVar = {"actions_add_up": Span(0, 1, logarithmic=False, whole=True)}
    usual_gains: ClassVar = {}
    most_steps, rounds = 6400, 1

    @functools.cached_property
    def _policy(self) -> Policy:
        return dataclasses.replace(shipped_tuner(), task=self.task)

    def initial_memory(self, xp: Namespace, batch: tuple[int, ...] = ()) -> Any:
        zeros = xp.zeros((*batch, self.task.move_size), xp.float32)
        return self._policy.initial_memory(xp, batch), zeros, zeros

    def act(self, xp: Namespace, memory: Any, seen: History, noise: Array) -> tuple[Any, Array]:
        assert self.gains is not None
        memory, place, last_move = memory
        adds_up = xp.asarray(self.gains["actions_add_up"])[..., None] > 0
        rest = self.task.to_move(np, np.zeros_like(self.task.action_bounds[0]))
        made = xp.where(adds_up, (seen.move - rest) * (seen.steps > 0)[..., None], last_move)
        memory, move = self._policy.act(xp, memory, seen._replace(move=made), noise)
        place = place + _FULL_MOVE * move
        setting = 1 - xp.abs((rest + place + 1) % 4 - 2)  # folded back at each bound
        return (memory, place, move), xp.where(adds_up, xp.clip(rest + move, -1.0, 1.0), setting)

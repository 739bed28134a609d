"""A run whose updates take several tasks in turn, with one network for all of them."""

import dataclasses
import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.config.schema import Config
from rwojax.policies.controller import Controller
from rwojax.rl.learner import Hyperparams
from rwojax.rl.types import Layout, Metrics
from rwojax.training.parts import Parts
from rwojax.training.program import Program, TrainState


def make_program(
    config: Config, parts: Parts, expert: Controller | None, layout: Layout
) -> Program:
    kind = TurnsProgram if config.make_task().turns else Program
    return kind(config, parts, expert, layout)


class TurnsProgram(Program):
    """Each task has its own `envs` environments, which pause during the other tasks' turns."""

    def __init__(
        self, config: Config, parts: Parts, expert: Controller | None, layout: Layout
    ) -> None:
        super().__init__(config, parts, expert, layout)
        names, self._order = np.unique(self.task.turns, return_inverse=True)
        configs = [dataclasses.replace(config, task=str(name)) for name in names]
        self._programs = [Program(each, parts, expert, layout) for each in configs]
        self.env_params = tuple(each.env_params for each in self._programs)

    def laid_out(self, layout: Layout) -> Self:
        other = super().laid_out(layout)
        other._programs = [each.laid_out(layout) for each in self._programs]
        return other

    def first_rollout(self, env_params: Any, reset_key: jax.Array, stagger_key: jax.Array) -> Any:
        keys = (jax.random.split(key, len(self._programs)) for key in (reset_key, stagger_key))
        each = zip(self._programs, env_params, *keys, strict=True)
        return tuple(program.first_rollout(*given) for program, *given in each)

    def update(
        self, env_params: Any, hparams: Hyperparams, state: TrainState
    ) -> tuple[TrainState, Metrics]:
        def turn(index: int, state: TrainState) -> tuple[TrainState, Metrics]:
            rollouts: Any = list(state.rollout)
            own = state._replace(rollout=rollouts[index])
            own, metrics = self._programs[index].update(env_params[index], hparams, own)
            rollouts[index] = own.rollout
            rollouts = tuple(rollouts)
            return own._replace(rollout=rollouts), metrics

        turns = [functools.partial(turn, index) for index in range(len(self._programs))]
        place = self.layout.pmax(state.learner.update) % len(self._order)
        return jax.lax.switch(jnp.asarray(self._order, "int32")[place], turns, state)

"""Several runs of one shape, vmapped in one program."""

import dataclasses
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import PartitionSpec as Spec

from rwojax.algorithms.config import Config
from rwojax.algorithms.state import AXIS, MEMBERS, Rates, TrainState
from rwojax.algorithms.trainer import Trainer, actor_of
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy


class SweepTrainer(Trainer):
    """Every array of its state, and every metric, starts with the axis of the members [M]."""

    _ENVS_SPEC = Spec(None, AXIS)

    def __init__(
        self, shared: Config, members: Sequence[Config], expert: Controller | None = None
    ) -> None:
        """`members` differ from `shared` only in their seeds and their `Rates`."""
        super().__init__(shared, expert, len(members))
        self.setup = dataclasses.replace(self.setup, vmapped=True)
        self._members = members
        self._seed = np.array([member.seed for member in members], np.uint32)
        self._rates = jax.tree.map(lambda *each: np.stack(each), *map(Rates.of, members))

    def _for_each_run(self, function: Callable, in_axes: tuple) -> Callable:
        return jax.vmap(function, in_axes, axis_name=MEMBERS)

    def policies(self, state: TrainState) -> list[Policy]:
        learners: Any = jax.device_get(state.learner)
        return [
            actor_of(self.setup.task, config, jax.tree.map(operator.itemgetter(index), learners))
            for index, config in enumerate(self._members)
        ]

"""Training on a Gymnasium task, whose copies the host steps."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from rwojax.config.schema import Config
from rwojax.core import random_keys
from rwojax.envs import step_count
from rwojax.envs.simulator import simulator_of
from rwojax.networks.actor_critic import RUN_ONCE
from rwojax.policies.controller import Controller
from rwojax.rl.learner import Learner
from rwojax.rl.ppo import PPO
from rwojax.rl.rollout import RolloutState, initial_carry
from rwojax.training.collector import Collector
from rwojax.training.parts import Parts
from rwojax.training.pool_env import Journal, PoolEnv
from rwojax.training.program import Learning
from rwojax.training.trainer import BaseTrainer, on_host
from rwojax.training.validation import copies_for


class PoolState(NamedTuple):
    """The fields of a `TrainState`, and the journal that restores the Gymnasium copies."""

    learner: Learner
    rollout: RolloutState
    keys: jax.Array
    journal: Journal


class PoolTrainer(BaseTrainer):
    """Trains on a Gymnasium task, on one device. It holds a pool of workers until it is closed.

    The pool's last copies, where `free` is true, are kept for validation.
    """

    def __init__(
        self,
        config: Config,
        expert: Controller | None = None,
        members: Sequence[Config] = (),
        parts: Parts | None = None,
    ) -> None:
        super().__init__(config, members)
        simulator = simulator_of(config.make_task())
        assert simulator is not None
        self.simulator, steps = simulator, simulator.limits.longest
        self.program = Learning(config, parts or Parts(), expert, steps, self.layout)
        self.program.task.centred(np.zeros(simulator.state.size))  # refuses a changed state
        ppo = self.program.algorithm
        assert isinstance(ppo, PPO)
        self._collector = Collector(ppo, config, config.action_repeat, config.matmul_precision)
        self._first = jax.jit(self._for_each_run(self._from_seed, (0,)), compiler_options=RUN_ONCE)
        batch = (len(members),) * bool(members) + (config.envs,)
        copies = math.prod(batch) + copies_for(config, config.validation_episodes)
        self.free = np.arange(copies) >= math.prod(batch)
        if config.other_steps:  # one copy, which is validated only once training has ended
            copies, self.free = 1, np.ones(1, bool)
        self.pool = simulator.pool(copies, config.workers)
        self._env = PoolEnv(config, simulator, self.pool, copies, batch)

    def _from_seed(self, seed: jax.Array) -> tuple:
        network_key, *_, rollout_key = jax.random.split(random_keys.from_seed(seed), 4)
        keys = jax.random.key_data(jax.random.split(rollout_key, self.config.envs))
        carry = initial_carry(self.program.agent, self.config.envs)
        return self.program.first_learner(network_key), carry, keys

    def _state(self, learner: Learner, carry: Any, keys: Any) -> PoolState:
        # Copy the journal, so that an interrupted window leaves the last whole state to be saved.
        journal = Journal._make(map(np.copy, self._env.journal))
        return PoolState(learner, RolloutState(self._env.episodes, carry), keys, journal)

    def state_shapes(self) -> PoolState:
        return self._state(*jax.eval_shape(self._first, self._seed))

    def init(self) -> PoolState:
        learner, carry, keys = self._first(self._seed)
        self._env.begin(np.asarray(keys))
        return self._state(learner, carry, keys)

    def place(self, state: PoolState) -> PoolState:
        """Restore `state`. Episodes continue if replaying them works, and otherwise start anew."""
        carry = state.rollout.carry
        steps, copies = int(state.journal.length.sum()), len(state.journal.length)
        # A single copy may be an instrument: its steps are budgeted, and a replay would differ.
        steps *= not self.config.other_steps
        with step_count.announced("Replaying the episodes that were under way", steps, copies):
            retraced = not self.config.other_steps and self._env.retrace(
                state.journal, state.rollout.env
            )
        if not retraced:
            self._env.begin(np.asarray(state.keys))
            carry = self._first(self._seed)[1]
        return self._state(*jax.device_put((state.learner, carry, state.keys), self.devices[0]))

    def lower(self) -> list[jax.stages.Lowered]:
        learner, carry, keys = jax.eval_shape(self._first, self._seed)
        return self._collector.lower(self._hparams, learner, carry, keys, self._env.observe())

    def compile(self, lowered: list[jax.stages.Lowered] | None = None) -> None:
        self.compiled = self._collector.compile(lowered or self.lower())

    def advance(self, state: PoolState) -> tuple[PoolState, dict[str, Any]]:
        """Play one window, and learn from it."""
        learner, carry, keys, metrics = self._collector.update(
            self._env, self._hparams, state.learner, state.rollout.carry, state.keys
        )
        return self._state(learner, carry, keys), on_host(metrics)

    def close(self) -> None:
        self.pool.close()

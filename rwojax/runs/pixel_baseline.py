"""The baseline: the student's CNN-LSTM, trained on the target by our PPO with no teacher."""

import dataclasses
import functools
from contextlib import ExitStack
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.algorithms import losses, ppo
from rwojax.algorithms.config import Config
from rwojax.algorithms.rollout import Trajectory
from rwojax.algorithms.state import Hyperparams, Learner, Metrics, Setup
from rwojax.algorithms.target_config import BaselineConfig
from rwojax.evaluation.vector_env import Outcome, VectorEnv
from rwojax.networks.actor import actor_weights
from rwojax.networks.actor_critic import cleared
from rwojax.networks.memories import lstm
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.policies.vision_model import Student
from rwojax.runs.target_run import TargetRun
from rwojax.runtime import random_keys


def _ppo_config(config: BaselineConfig) -> Config:
    shared = {field.name for field in dataclasses.fields(Config)}
    values = {key: value for key, value in dataclasses.asdict(config).items() if key in shared}
    return Config(**values)


def _act(
    setup: Setup, learner: Learner, memory: Any, inputs: Any, state: jax.Array, noise: jax.Array
) -> tuple:
    """Only the critic reads `state` [N, O]."""
    network = setup.network(learner.params)
    memory, hidden = network.step(memory, inputs)
    mean, std = network.gaussian(hidden, Hyperparams.of(setup.config).at(learner.update).dither)
    sample = mean + std * noise
    value = network.value(hidden, setup.task.scaled(state))
    return memory, hidden, sample, losses.log_prob(sample, mean, std), value


def _learn(
    setup: Setup,
    learner: Learner,
    memory: Any,
    trajectory: Trajectory,
    last_value: jax.Array,
    keys: jax.Array,
) -> tuple[Learner, Metrics]:
    hparams = Hyperparams.of(setup.config).at(learner.update)
    batch = ppo.make_batch(setup, hparams, learner.params, memory, trajectory, last_value)
    learner, metrics = ppo.learn(setup, hparams, learner, batch, keys)
    return learner.finish_update(setup), metrics


class PixelBaseline(TargetRun):
    kind, schema = "scratch", BaselineConfig

    def start(self, stack: ExitStack) -> None:
        super().start(stack)
        config, accelerated = self.config, jax.default_backend() != "cpu"
        setup = Setup(
            _ppo_config(config), self._task, None, jnp.zeros_like, accelerated=accelerated
        )
        architecture = dataclasses.replace(setup.architecture, belief_size=0)
        params = architecture.init_once(config.seed, self._envs.vision_input)
        learner = jax.jit(functools.partial(Learner.of, setup.config))(params)
        self._learner = jax.device_put(self.restored(learner))
        self._memory = lstm.initial(np, config.memory_size, (config.envs,))
        self._compiled_act = jax.jit(functools.partial(_act, setup))
        self._learn = jax.jit(functools.partial(_learn, setup))

    def _act(self, now: VectorEnv | Outcome, noise: Any) -> tuple:
        seen = now.vision_input, np.nan_to_num(now.state)  # 0 if the target tells no state
        return jax.device_get(self._compiled_act(self._learner, self._memory, *seen, noise))

    def _step(self) -> Trajectory:
        """One row [N, ...] of a window. What only the JAX source knows is left at 0."""
        task, inputs, state = self._task, self._envs.vision_input, self._envs.state
        noise = self._rng.standard_normal(inputs.move.shape, np.float32)
        self._memory, hidden, sample, log_prob, _ = self._act(self._envs, noise)
        outcome = self._envs.step(sample.clip(-1.0, 1.0))
        zeros = np.zeros_like(log_prob)
        end_value = zeros + task.training_reward(0.0)
        if outcome.timed_out.any():
            end_value = np.where(outcome.timed_out, self._act(outcome, noise)[-1], end_value)
        self._memory = cleared(np, self._memory, outcome.done)
        row: dict[str, Any] = dict.fromkeys(Trajectory._fields, zeros) | outcome._asdict()
        row |= {"inputs": inputs, "observation": np.nan_to_num(state), "hidden": hidden}
        row |= {"sample": sample, "log_prob": log_prob, "end_value": end_value}
        return Trajectory._make(row[name] for name in Trajectory._fields)

    def advance(self) -> dict[str, float]:
        memory, rows = self._memory, [self._step() for _ in range(self.config.window)]
        trajectory = jax.tree.map(lambda *column: np.stack(column), *rows)
        last_value = self._act(self._envs, rows[0].sample)[-1]
        keys = random_keys.typed(random_keys.drawn(self._rng, self.config.envs))
        self._learner, metrics = self._learn(self._learner, memory, trajectory, last_value, keys)
        self.step += self.config.batch_size
        return {name: float(value) for name, value in metrics.items()} | self._envs.summary()

    def _student(self) -> Student:
        weights = actor_weights(self._learner.params)
        return dataclasses.replace(self._untrained(Student), weights=weights)

    def validate(self, before: int) -> dict[str, float]:
        return self._score(self._student(), before)

    def state(self) -> Learner:
        return self._learner

    def save_products(self) -> None:
        self._publish(self._student(), self.folder / POLICY_FILE)

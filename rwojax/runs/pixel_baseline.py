"""The baseline: the student's CNN-LSTM, trained on the target by our PPO with no teacher."""

import dataclasses
from contextlib import ExitStack
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core import random_keys
from rwojax.evaluation.vector_env import VectorEnv
from rwojax.networks.actor import actor_weights
from rwojax.networks.actor_critic import Architecture
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.policies.vision_model import Student
from rwojax.rl import optimisers
from rwojax.rl.learner import Learner
from rwojax.rl.ppo import PPO
from rwojax.rl.rollout import Window, initial_carry
from rwojax.rl.types import Agent, Layout, Observation, Outcome
from rwojax.runs.target_run import PRECISION, TargetRun
from rwojax.students.config import BaselineConfig
from rwojax.training import assembly
from rwojax.training.collector import Collector, HostNoise


@dataclasses.dataclass
class _PixelEnv:
    """The target as a `HostEnv`. The critic's state is 0 if the target reports no state."""

    envs: VectorEnv

    def observe(self) -> Observation:
        return Observation(self.envs.vision_input, np.nan_to_num(self.envs.state))

    def step(self, move: np.ndarray, noise: HostNoise) -> tuple[Outcome, Observation]:
        reward, done, timed_out, seen, state = self.envs.step(move)
        outcome = Outcome(reward, done & ~timed_out, timed_out, np.zeros_like(reward))
        return outcome, Observation(seen, np.nan_to_num(state))


class PixelBaseline(TargetRun):
    kind, schema = "scratch", BaselineConfig

    def start(self, stack: ExitStack) -> None:
        super().start(stack)
        config, task, layout = self.config, self._task, Layout(jax.default_backend() != "cpu")
        architecture = Architecture(
            move_size=task.move_size,
            encoder_size=config.encoder_size,
            memory_size=config.memory_size,
            hidden_size=config.hidden_size,
            learned_noise=config.learned_noise,
            has_critic=True,
            critic_state_size=len(task.state_scale) * config.privileged_critic,
        )
        network = assembly.with_scaled_state(
            assembly.built_in_network(architecture, layout), task.scaled
        )
        agent = Agent(assembly.plain_features(lambda seen: seen), network, task.move_size)
        optimiser, window = optimisers.adam(), Window(config.envs, config.window)
        sizes = config.epochs, config.minibatches
        ppo = PPO(agent, optimiser, window, *sizes, task.training_reward, None, layout=layout)
        self._collector = Collector(ppo, config, 1, PRECISION)

        params = architecture.init_once(config.seed, self._envs.vision_input)
        learner = Learner(params, jax.jit(optimiser.init)(params), jnp.int32(0))
        self._learner = jax.device_put(self.restored(learner))
        self._carry = initial_carry(agent, config.envs)
        self._keys: Any = random_keys.drawn(self._rng, config.envs)
        self._host_env, self._hparams = _PixelEnv(self._envs), assembly.hyperparams(config)

    def prepare(self, stack: ExitStack) -> None:
        shapes = self._hparams, self._learner, self._carry, self._keys, self._host_env.observe()
        self._collector.compile(self._collector.lower(*shapes))

    def advance(self) -> dict[str, float]:
        self._learner, self._carry, self._keys, metrics = self._collector.update(
            self._host_env, self._hparams, self._learner, self._carry, self._keys
        )
        self.step += self.config.batch_size
        row = {name: float(value) for name, value in metrics.items() if "ended" not in name}
        return row | self._envs.summary()

    def _student(self) -> Student:
        weights = actor_weights(self._learner.params)
        return dataclasses.replace(self._untrained(Student), weights=weights)

    def validate(self, before: int) -> dict[str, float]:
        return self._score(self._student(), before)

    def state(self) -> Learner:
        return self._learner

    def save_products(self) -> None:
        self._publish(self._student(), self.folder / POLICY_FILE)

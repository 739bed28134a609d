"""The baseline: the student's CNN-LSTM, trained on the target by our PPO with no teacher."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from rwojax.algorithms import ppo
from rwojax.algorithms.config import Config
from rwojax.algorithms.rollout import Window
from rwojax.algorithms.state import Learner, Metrics, Rates, Setup
from rwojax.algorithms.target_config import ScratchConfig
from rwojax.algorithms.vision_params import first_params, make_network, viewer_weights
from rwojax.evaluation.vector_env import Episodes, Outcome, cleared
from rwojax.networks.cnn_lstm import CnnLstm
from rwojax.networks.memories.lstm import Memory
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.policies.vision_model import Student
from rwojax.runs.target_run import Site, TargetJob


@dataclasses.dataclass(frozen=True, eq=False)
class _PixelSetup(Setup):
    cnn_lstm: CnnLstm

    @property
    def network(self) -> CnnLstm:
        return self.cnn_lstm


def _ppo_config(config: ScratchConfig) -> Config:
    shared = {field.name for field in dataclasses.fields(Config)}
    values = {key: value for key, value in dataclasses.asdict(config).items() if key in shared}
    return Config(**values)


def _act(
    setup: Setup,
    learner: Learner,
    memory: Memory,
    sight: Any,
    state: jax.Array,
    noise: jax.Array,
) -> tuple:
    """Only the critic reads `state` [N, O]."""
    network = setup.bind(learner.params)
    memory, summary = network.step(memory, sight)
    distribution = network.act(summary, Rates.of(setup.config).at(learner.update).dither)
    sample = distribution.mean + distribution.std * noise
    value = network.value(summary, setup.scaled(state))
    return memory, summary, sample, distribution.log_prob(sample), value


def _learn(
    setup: Setup,
    learner: Learner,
    memory: Memory,
    window: Window,
    last_value: jax.Array,
    keys: jax.Array,
) -> tuple[Learner, Metrics]:
    rates = Rates.of(setup.config).at(learner.update)
    batch = ppo.make_batch(setup, rates, learner.params, memory, window, last_value)
    learner, metrics = ppo.learn(setup, rates, learner, batch, keys)
    return learner.finish_update(setup), metrics


class Scratch(TargetJob):
    def __init__(self, config: ScratchConfig, site: Site) -> None:
        super().__init__(config, site)
        self._config = config
        network = make_network(config, site.task.move_size).clone(
            privileged_critic=config.privileged_critic, learned_noise=config.learned_noise
        )
        setup = _PixelSetup(
            _ppo_config(config),
            site.task,
            None,
            lambda state: state,
            network,
            accelerated=jax.default_backend() != "cpu",
        )
        params = first_params(network, config.seed, self._episodes.sight, self._episodes.state)
        learner = jax.jit(functools.partial(Learner.of, setup.config))(params)
        self._learner = jax.device_put(self._restored(learner))
        self._memory = Memory.blank(np, config.memory_size, (config.envs,))
        self._compiled_act = jax.jit(functools.partial(_act, setup))
        self._learn = jax.jit(functools.partial(_learn, setup))

    def _act(self, now: Episodes | Outcome, noise: Any) -> tuple:
        seen = now.sight, np.nan_to_num(now.state)  # all 0 if the target does not tell its state
        return jax.device_get(self._compiled_act(self._learner, self._memory, *seen, noise))

    def _step(self) -> Window:
        """One row [N, ...] of a window. What only the JAX source knows is left at 0."""
        task, sight, state = self._site.task, self._episodes.sight, self._episodes.state
        noise = self._rng.standard_normal(sight.move.shape, np.float32)
        self._memory, summary, sample, log_prob, _ = self._act(self._episodes, noise)
        outcome = self._episodes.step(sample.clip(-1.0, 1.0))
        zeros = np.zeros_like(log_prob)
        end_value = zeros + task.training_reward(0.0)
        if outcome.timed_out.any():
            end_value = np.where(outcome.timed_out, self._act(outcome, noise)[-1], end_value)
        self._memory = cleared(self._memory, outcome.done)
        row: dict[str, Any] = dict.fromkeys(Window._fields, zeros) | {
            "inputs": sight,
            "observation": np.nan_to_num(state),
            "summary": summary,
            "sample": sample,
            "log_prob": log_prob,
            "reward": outcome.reward,
            "done": outcome.done,
            "end_value": end_value,
        }
        return Window(**row)

    def advance(self) -> dict[str, float]:
        memory, rows = self._memory, [self._step() for _ in range(self._config.window)]
        window = jax.tree.map(lambda *column: np.stack(column), *rows)
        last_value = self._act(self._episodes, rows[0].sample)[-1]
        keys = self._rng.integers(2**32, size=(self._config.envs, 2), dtype=np.uint32)
        self._learner, metrics = self._learn(self._learner, memory, window, last_value, keys)
        self.step += self._config.batch_size
        return {name: float(value) for name, value in metrics.items()} | self._episodes.summary()

    def _student(self) -> Student:
        weights = viewer_weights(self._learner.params)
        return dataclasses.replace(self._blank(Student), weights=weights)

    def validate(self, before: int) -> dict[str, float]:
        return self._score(self._student(), self._config.validation_episodes, before)

    def save(self) -> None:
        self._checkpoint(self._learner)

    def save_product(self) -> None:
        self._publish(self._student(), self._site.folder / POLICY_FILE)

"""Collecting a window on the host, for the same PPO that learns from a JAX rollout."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from rwojax.core import random_keys
from rwojax.core.conditions import Conditions
from rwojax.rl import rollout, wrappers
from rwojax.rl.learner import Hyperparams, Learner
from rwojax.rl.ppo import PPO
from rwojax.rl.types import Carry, Metrics, Observation, Outcome, Trajectory
from rwojax.runtime.devices import compiler_options
from rwojax.training.program import episode_metrics, weight_norm


class HostNoise(NamedTuple):
    """The randomness of one decision in each environment. The move is held for R steps."""

    normal: Any  # [N, R], for the sensor
    uniform: Any
    seed: Any  # [N], for the next episode, if this decision ends one
    lots: Any  # [N, 4] or None: the draws that set the next episode's sensor


class HostEnv(Protocol):
    """N environments, each of which resets itself when its episode ends."""

    def observe(self) -> Observation: ...

    def step(self, move: np.ndarray, noise: HostNoise) -> tuple[Outcome, Observation]:
        """Return the outcome of `move` [N, A], and the observation before any reset."""


class Collector:
    """Plays windows on the host, and learns from them with `ppo`.

    A sweep's runs are vmapped, so every array then has the runs' axis [M] before [N].
    """

    def __init__(self, ppo: PPO, sensor: Conditions, repeat: int, precision: str) -> None:
        self._ppo, self._sensor, self._repeat, self._precision = ppo, sensor, repeat, precision

    def _draw(self, hparams: Hyperparams, learner: Learner, keys: jax.Array) -> tuple:
        """The same draws that a JAX rollout makes from these `keys` [N, 2]."""
        kept, spent = rollout.split_each(random_keys.typed(keys))
        rollout_keys, shuffle_keys = rollout.split_each(spent)
        draws = rollout.draw(rollout_keys, self._ppo.window.steps, self._ppo.agent.move_size)
        within = jax.tree.map(lambda leaf: leaf[..., None], draws.noise)
        if self._repeat > 1:
            within = jax.vmap(lambda row: wrappers.noise_within(row, self._repeat))(draws.noise)
            within = jax.tree.map(lambda leaf: leaf.swapaxes(1, 2), within)
        lots = jax.vmap(jax.vmap(lambda key: wrappers.draw_lots(self._sensor, key)))(
            draws.reset_key
        )
        seeds = jax.random.key_data(draws.reset_key)[..., 0]
        by_step = draws.action_noise, HostNoise(within.normal, within.uniform, seeds, lots)
        return (hparams.at(learner.update), jax.random.key_data(kept), shuffle_keys), by_step

    def _restarted(self, carry: Carry, done: jax.Array) -> Carry:
        return wrappers.where(done, rollout.initial_carry(self._ppo.agent, len(done)), carry)

    def _act(
        self, params: Any, dither: Any, carry: Carry, done: Any, now: Any, noise: Any
    ) -> tuple:
        return rollout.act(
            self._ppo.agent, params, dither, self._restarted(carry, done), now, noise
        )

    def _learn(
        self, hparams: Hyperparams, learner: Learner, first: Carry, steps: Trajectory, keys: Any
    ) -> tuple[Learner, Carry, Metrics]:
        learner, metrics = self._ppo.learn(hparams, learner, first, steps, keys)
        carry, done = jax.tree.map(lambda leaf: leaf[-1], (steps.ending[0], steps.done))
        metrics |= episode_metrics(steps, self._repeat) | weight_norm(learner)
        return learner, self._restarted(carry, done), metrics

    def lower(
        self, hparams: Hyperparams, learner: Learner, carry: Carry, keys: Any, now: Observation
    ) -> list[jax.stages.Lowered]:
        """Lower the draw, act and learn programs. Only the shapes of the arguments are read."""

        def lowered(function: Callable, in_axes: Any, out_axes: Any, *arguments: Any) -> Any:
            if run_axis := self._ppo.layout.run_axis:
                function = jax.vmap(function, in_axes, out_axes, axis_name=run_axis)
            with jax.default_matmul_precision(self._precision):
                return jax.jit(function).lower(*arguments)

        draw = lowered(self._draw, 0, (0, 1), hparams, learner, keys)
        (_, _, shuffle_keys), (action_noise, _) = draw.out_info
        noise = np.zeros(action_noise.shape[1:], np.float32)
        done, number = np.zeros(noise.shape[:-1], bool), noise[..., 0]
        act = lowered(self._act, 0, 0, learner.params, hparams.dither, carry, done, now, noise)
        row = rollout.trajectory_row(
            act.out_info[2], Outcome(number, done, done, number), carry, now
        )
        length = self._ppo.window.steps
        steps = jax.tree.map(lambda x: jax.ShapeDtypeStruct((length, *x.shape), x.dtype), row)
        arguments = hparams, learner, carry, steps, shuffle_keys
        return [draw, act, lowered(self._learn, (0, 0, 0, 1, 0), 0, *arguments)]

    def compile(self, lowered: list[jax.stages.Lowered]) -> jax.stages.Compiled:
        """Compile the three programs, and return the largest, which is the learning program."""
        self._compiled = [each.compile(compiler_options()) for each in lowered]
        return self._compiled[-1]

    def update(
        self, env: HostEnv, hparams: Hyperparams, learner: Learner, first: Carry, keys: Any
    ) -> tuple[Learner, Carry, jax.Array, Metrics]:
        """Play a window and learn from it. Return the next learner, carry and keys, and metrics."""
        draw, act, learn = self._compiled
        (rates, keys, shuffle_keys), by_step = draw(hparams, learner, keys)
        action_noise, noise = jax.device_get(by_step)
        carry, done, rows = first, np.zeros(action_noise.shape[1:-1], bool), []
        for step in range(self._ppo.window.steps):
            arguments = carry, done, env.observe(), action_noise[step]
            carry, move, record = act(learner.params, rates.dither, *arguments)
            own_noise = HostNoise._make(part if part is None else part[step] for part in noise)
            outcome, after = env.step(np.asarray(move), own_noise)
            rows.append(rollout.trajectory_row(record, outcome, carry, after))
            done = outcome.done
        steps = jax.tree.map(lambda *column: np.stack(column), *rows)
        learner, carry, metrics = learn(rates, learner, first, steps, shuffle_keys)
        return learner, carry, keys, metrics

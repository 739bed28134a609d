"""Episodes of random moves, from which an environment is measured."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.custom.adapter import Adapter

BATCH = 256


class Episodes(NamedTuple):
    """Shapes start with [T, N]. Where an episode is not `live`, the rest is 0."""

    move: np.ndarray  # [T, N, A]
    reward: np.ndarray
    observation: np.ndarray  # [T, N, O], after the step
    terminated: np.ndarray
    live: np.ndarray


class Explorer:
    """Steps `BATCH` copies of `env`. `to_action` turns moves [N, A] into its actions."""

    def __init__(self, env: Adapter, to_action: Callable, move_size: int) -> None:
        self.env, self.to_action, self.move_size = env, to_action, move_size
        self._reset = jax.jit(jax.vmap(lambda key: env.reset_env(key, env.params)))
        self._step = jax.jit(jax.vmap(functools.partial(env.step_env, params=env.params)))

    @staticmethod
    def keys(rng: np.random.Generator) -> np.ndarray:
        return rng.integers(2**32, size=(BATCH, 2), dtype=np.uint32)

    def reset(self, keys: np.ndarray) -> tuple:
        with blamed(f"{self.env.name}'s reset under jit and vmap"):
            return self._reset(keys)

    def step(self, keys: np.ndarray, state: Any, move: np.ndarray) -> tuple:
        with blamed(f"{self.env.name}'s step under jit and vmap"):
            return self._step(keys, state, self.to_action(move.astype(np.float32)))

    def play(self, rng: np.random.Generator, steps: int, hold: int = 1) -> Episodes:
        """Up to `steps` of `BATCH` episodes, in which each move is made `hold` times.

        They range from gentle to violent and from jittery to smooth, since it is not known which
        kind a good policy is.
        """
        size = np.exp(rng.uniform(np.log(0.05), 0, (BATCH, 1)))
        smoothness = rng.uniform(0, 0.9, (BATCH, 1))
        wave = rng.standard_normal((BATCH, self.move_size))
        state, live, rows = self.reset(self.keys(rng))[1], np.ones(BATCH, bool), []
        for step in range(min(steps, self.env.params.max_steps_in_episode)):
            if step % hold == 0:
                fresh = rng.standard_normal(wave.shape)
                wave = smoothness * wave + np.sqrt(1 - smoothness**2) * fresh
            move = np.clip(size * wave, -1, 1).astype(np.float32)
            observation, state, reward, terminated, _ = self.step(self.keys(rng), state, move)
            ended = live & np.asarray(terminated)
            observation = np.where(live[:, None], observation, 0)
            rows.append((move * live[:, None], np.where(live, reward, 0), observation, ended, live))
            live = live & ~ended & ~np.asarray(self.env.is_truncated(state, self.env.params))
        episodes = Episodes(*map(np.stack, zip(*rows, strict=True)))
        self._refuse_non_finite(episodes)
        return episodes

    def _refuse_non_finite(self, episodes: Episodes) -> None:
        values = np.concatenate([episodes.reward[..., None], episodes.observation], axis=-1)
        if not np.isfinite(values).all():
            step, episode, index = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"{self.env.name}'s {['reward', *self.env.variables][index]} is NaN or infinite at "
                f"step {step + 1} of episode {episode + 1}, under random actions."
            )

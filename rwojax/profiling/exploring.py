"""Episodes of random moves, from which an environment is measured."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from rwojax.core import random_keys
from rwojax.core.errors import InputError
from rwojax.core.trees import where
from rwojax.core.user_code import blamed
from rwojax.envs.adapter import Adapter
from rwojax.tasks.task import Task

BATCH = 256

_WANDERING_STEPS = 50


class Episodes(NamedTuple):
    """Random episodes. Shapes start with [T, N]. Where `live` is false, the other fields are 0."""

    move: np.ndarray  # [T, N, A]
    reward: np.ndarray
    observation: np.ndarray  # [T, N, O], after the step
    terminated: np.ndarray
    live: np.ndarray


def random_moves(
    rng: np.random.Generator, task: Task, hold: int, scale: float, size: float = 0.0
) -> Iterator[np.ndarray]:
    """Yield each step's random moves [N, A]. Each move is repeated for `hold` steps.

    Episodes range from small moves to large and from jittery to smooth, since we do not know how a
    good policy moves. The largest moves have the size `scale`. A nonzero `size` sets the size of
    the moves in every episode.
    """
    sizes = size or scale * np.exp(rng.uniform(np.log(0.05), 0, (BATCH, 1)))
    smoothness = rng.uniform(0, 0.9, (BATCH, 1))

    def moves(wave: np.ndarray) -> Iterator[np.ndarray]:
        while True:
            wave = smoothness * wave + np.sqrt(1 - smoothness**2) * rng.standard_normal(wave.shape)
            yield from [task.executed(np, np.clip(sizes * wave, -1, 1).astype(np.float32))] * hold

    return moves(rng.standard_normal((BATCH, task.move_size)))


class Explorer:
    """Steps `BATCH` copies of the JAX environment `env`. `task` turns moves into actions."""

    move_scale = 1.0  # the size of the largest random moves
    steps_left = np.inf  # JAX steps are cheap, so there is no budget

    def __init__(self, env: Adapter, task: Task) -> None:
        self.env, self.task, self.move_size = env, task, task.move_size
        self.to_action = functools.partial(task.to_action, np)
        self.name = env.name
        self._reset = jax.jit(jax.vmap(lambda key: env.reset_env(key, env.params)))
        self._step = jax.jit(jax.vmap(functools.partial(env.step_env, params=env.params)))

    @staticmethod
    def keys(rng: np.random.Generator) -> np.ndarray:
        return random_keys.drawn(rng, BATCH)

    def reset(self, keys: np.ndarray) -> tuple:
        with blamed(f"{self.env.name}'s reset under jit and vmap"):
            return self._reset(keys)

    def step(self, keys: np.ndarray, state: Any, move: np.ndarray) -> tuple:
        with blamed(f"{self.env.name}'s step under jit and vmap"):
            return self._step(keys, state, self.to_action(move.astype(np.float32)))

    def play(
        self, rng: np.random.Generator, steps: int, hold: int, budget: float, size: float = 0.0
    ) -> Episodes:
        """Play `BATCH` episodes for up to `steps` steps, and repeat each move for `hold` steps.

        `budget` is ignored, since JAX steps are cheap.
        """
        moves = random_moves(rng, self.task, hold, self.move_scale, size)
        state, live, rows = self.reset(self.keys(rng))[1], np.ones(BATCH, bool), []
        for move in itertools.islice(moves, min(steps, self.env.params.max_steps_in_episode)):
            observation, state, reward, terminated, _ = self.step(self.keys(rng), state, move)
            ended = live & np.asarray(terminated)
            observation = np.where(live[:, None], observation, 0)
            rows.append((move * live[:, None], np.where(live, reward, 0), observation, ended, live))
            live = live & ~ended & ~np.asarray(self.env.is_truncated(state, self.env.params))
        episodes = Episodes(*map(np.stack, zip(*rows, strict=True)))
        self._refuse_non_finite(episodes)
        return episodes

    def trials(self, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function that tries a move [A] in the same N states each time.

        That function returns the rewards [2, N] of the move, and of a zero move on the next step.
        """
        state, keys = self._varied_states(rng), self.keys(rng)

        def rewards(move: np.ndarray) -> np.ndarray:
            moves = np.broadcast_to(move, (BATCH, self.move_size))
            _, after, first, _, _ = self.step(keys, state, moves)
            return np.array([first, self.step(keys, after, 0 * moves)[2]], float)

        return rewards

    def _varied_states(self, rng: np.random.Generator) -> Any:
        """Return states from various times in random episodes. All starts may pay one reward."""
        state = self.reset(self.keys(rng))[1]
        steps = min(_WANDERING_STEPS, self.env.params.max_steps_in_episode - 1)
        steps_left = rng.integers(0, steps + 1, BATCH)
        drift = rng.uniform(-0.5, 0.5, (BATCH, self.move_size))
        for step in range(steps):
            move = self.move_scale * (drift + rng.uniform(-0.5, 0.5, drift.shape))
            _, after, _, terminated, _ = self.step(self.keys(rng), state, move)
            truncated = self.env.is_truncated(after, self.env.params)
            steps_left[np.asarray(terminated | truncated)] = 0
            state = where(np, step < steps_left, after, state)
        return state

    def affords(self, trials: int) -> bool:
        return True

    def close(self) -> None:
        """Do nothing. Only a `PoolExplorer` has processes to end."""

    def _refuse_non_finite(self, episodes: Episodes) -> None:
        values = np.concatenate([episodes.reward[..., None], episodes.observation], axis=-1)
        if not np.isfinite(values).all():
            step, episode, index = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"{self.env.name}'s {['reward', *self.env.variables][index]} is NaN or infinite at "
                f"step {step + 1} of episode {episode + 1}, under random actions."
            )

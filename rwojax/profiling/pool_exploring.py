"""Episodes of random moves in a Gymnasium environment, which is slow and cannot copy its state."""

import functools
from collections.abc import Callable

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.seeds import MAX_SEED
from rwojax.envs.simulator import Simulator
from rwojax.profiling.exploring import BATCH, Episodes, Explorer, random_moves
from rwojax.tasks.task import Task

_TRIAL_STATES, _WANDERING_STEPS = 12, 12


class PoolExplorer:
    """Like `Explorer`, but one episode at a time: the task may be a single instrument."""

    def __init__(self, env: Simulator, task: Task, workers: int) -> None:
        self.env, self.task, self.move_size = env, task, task.move_size
        self.to_action = functools.partial(task.to_action, np)
        self.name, self._longest = env.name, env.limits.longest
        self.state_varies = False  # as far as `play` has seen
        self._pool = env.pool(1, workers)

    def episode(self, seed: int, moves: np.ndarray) -> np.ndarray:
        """The reports of a reset, and of as many of `moves` [T, A] as the episode lasts for."""
        reports = self._pool.episode(
            seed, self.to_action(moves[: self._longest].astype(np.float32))
        )
        try:
            return self.env.checked(reports)
        except InputError as error:
            raise InputError(f"Under random actions, {error}") from error

    def play(self, rng: np.random.Generator, steps: int, hold: int, budget: float) -> Episodes:
        """Up to `steps` of `BATCH` episodes. Those past a `budget` of steps are never `live`."""
        steps = min(steps, self._longest)
        draws = random_moves(rng, self.task, hold)
        moves = np.stack([next(draws) for _ in range(steps)])
        reports = np.zeros((steps, BATCH), self.episode(0, moves[:0, 0]).dtype)
        live = np.zeros((steps, BATCH), bool)
        for index, seed in enumerate(rng.integers(MAX_SEED, size=BATCH)):
            if live.sum() < budget:
                played = self.episode(seed, moves[:, index])[1:]
                reports[: len(played), index], live[: len(played), index] = played, True
        self.state_varies |= bool(np.ptp(reports["vector"][live], axis=0).any())
        outcomes = reports["reward"], reports["vector"], reports["terminated"]
        return Episodes(moves * live[..., None], *outcomes, live)

    def trials(self, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        """As `Explorer.trials`. A state is reached again from its seed, by the same moves."""
        approaches = []
        for seed in rng.integers(MAX_SEED, size=_TRIAL_STATES):
            shape = rng.integers(_WANDERING_STEPS + 1) + 2, self.move_size
            moves = rng.uniform(-0.5, 0.5, self.move_size) + rng.uniform(-0.5, 0.5, shape)
            lasted = len(self.episode(seed, moves)) - 1
            approaches.append((seed, moves[: max(lasted - 2, 0)]))

        def rewards(move: np.ndarray) -> np.ndarray:
            found = np.zeros((2, len(approaches)))
            for index, (seed, moves) in enumerate(approaches):
                paid = self.episode(seed, np.vstack([moves, move, 0 * move]))["reward"]
                found[:, index] = np.append(paid[len(moves) + 1 :], [0, 0])[:2]
            return found

        return rewards

    def close(self) -> None:
        self._pool.close()


AnyExplorer = Explorer | PoolExplorer

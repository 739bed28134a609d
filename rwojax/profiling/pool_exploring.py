"""Episodes of random moves in a Gymnasium environment, which is slow and cannot copy its state."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.seeds import MAX_SEED
from rwojax.envs.simulator import TRIAL_STEPS, Simulator
from rwojax.policies.controller import Controller
from rwojax.profiling.exploring import BATCH, Episodes, Explorer, random_moves
from rwojax.tasks.task import Task

_TRIAL_STATES, _WANDERING_STEPS = 12, 12


def trial_steps(trials: int) -> int:
    """The most steps that `PoolExplorer.trials` takes to try `trials` moves."""
    return (1 + trials) * _TRIAL_STATES * (_WANDERING_STEPS + 2)


class PoolExplorer:
    """Like `Explorer`, but one episode at a time: the task may be a single instrument."""

    def __init__(self, env: Simulator, task: Task, workers: int, budget: float = np.inf) -> None:
        """The explorer takes at most `budget` steps in all."""
        self.env, self.task, self.move_size = env, task, task.move_size
        self.to_action = functools.partial(task.to_action, np)
        self.name, self.steps_left = env.name, budget
        self.move_scale = 1.0  # the size of the largest random moves
        self.state_varies = False  # as far as `play` has seen
        self._pool = env.pool(1, workers)

    def find_limits(self) -> None:
        if not self.env.declared_limit:
            most = int(min(TRIAL_STEPS, self.steps_left / 4))
            self.steps_left -= self.env.find_limits(self._pool, most)

    def affords(self, trials: int) -> bool:
        """Whether enough of the budget is left to try `trials` moves."""
        return self.steps_left >= trial_steps(trials)

    def episode(self, seed: int, moves: np.ndarray) -> np.ndarray:
        """Return the reports of a reset and of `moves` [T, A], up to the end of the episode."""
        moves = moves[: int(min(self.env.limits.longest, self.steps_left))]
        reports = self._pool.episode(seed, self.to_action(moves.astype(np.float32)))
        self.steps_left -= len(reports) - 1
        try:
            return self.env.checked(reports)
        except InputError as error:
            raise InputError(f"Under random actions, {error}") from error

    def play(
        self, rng: np.random.Generator, steps: int, hold: int, budget: float, size: float = 0.0
    ) -> Episodes:
        """Play up to `steps` of `BATCH` episodes. No episode starts after `budget` steps."""
        steps = min(steps, self.env.limits.longest)
        draws = random_moves(rng, self.task, hold, self.move_scale, size)
        moves = np.stack([next(draws) for _ in range(steps)])
        reports = np.zeros((steps, BATCH), self._pool.report_type)
        live = np.zeros((steps, BATCH), bool)
        for index, seed in enumerate(rng.integers(MAX_SEED, size=BATCH)):
            if live.sum() < budget and self.steps_left:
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
            moves *= self.move_scale
            lasted = len(self.episode(seed, moves)) - 1
            approaches.append((seed, moves[: max(lasted - 2, 0)]))

        def rewards(move: np.ndarray) -> np.ndarray:
            found = np.zeros((2, len(approaches)))
            for index, (seed, moves) in enumerate(approaches):
                paid = self.episode(seed, np.vstack([moves, move, 0 * move]))["reward"]
                found[:, index] = np.append(paid[len(moves) + 1 :], [0, 0])[:2]
            return found

        return rewards

    def watch(self, policy: Controller, steps: int) -> Episodes:
        """Like `play`, but a reward `policy` makes the moves, for the rest of the budget."""
        agent, seeds = policy.agent(), np.random.default_rng(0).integers(MAX_SEED, size=BATCH)
        reports = np.zeros((steps, BATCH), self._pool.report_type)
        moves, live = np.zeros((steps, BATCH, self.move_size)), np.zeros((steps, BATCH), bool)
        for index in itertools.takewhile(lambda _: self.steps_left, range(BATCH)):
            self._pool.reset(np.ones(1, bool), seeds[index : index + 1])
            action = agent.reset()
            for step in range(int(min(steps, self.env.limits.longest, self.steps_left))):
                move = policy.task.to_move(np, action)
                (now,) = self.env.checked(self._pool.step(self.to_action(move)[None]))
                reports[step, index], moves[step, index], live[step, index] = now, move, True
                self.steps_left -= 1
                action = agent.step(now["reward"])  # this refuses a reading in other units
                if now["terminated"] or now["truncated"]:
                    break
        self.state_varies |= bool(np.ptp(reports["vector"][live], axis=0).any())
        return Episodes(moves, reports["reward"], reports["vector"], reports["terminated"], live)

    def close(self) -> None:
        self._pool.close()


AnyExplorer = Explorer | PoolExplorer

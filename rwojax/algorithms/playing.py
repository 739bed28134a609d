"""The host's side of training on a Gymnasium task: carrying out moves, and restarting episodes."""

from typing import NamedTuple

import numpy as np

from rwojax.algorithms.state import Setup
from rwojax.algorithms.stepping import Outcome, Played
from rwojax.custom.env_pool import Pool

_MAX_JOURNAL_BYTES = 16 << 20


class Journal(NamedTuple):
    """How each copy came to be where it is, since a checkpoint cannot hold a simulator's state."""

    seed: np.ndarray  # [N], of its episode
    length: np.ndarray  # [N]: the steps since then
    moves: np.ndarray  # [N, L, A]: those of the first L steps

    @staticmethod
    def blank(setup: Setup, count: int) -> "Journal":
        size = setup.task.move_size
        steps = min(setup.episode_steps, max(_MAX_JOURNAL_BYTES // (4 * count * size), 1))
        moves = np.zeros((count, steps, size), np.float32)
        return Journal(np.zeros(count, np.uint32), np.zeros(count, np.int32), moves)


class Player:
    """Plays in the first `count` of a pool's `copies`. Arrays start with [count]."""

    def __init__(self, setup: Setup, pool: Pool, count: int, copies: int) -> None:
        self._setup, self._pool, self._count, self._copies = setup, pool, count, copies
        self.journal = Journal.blank(setup, count)

    def _padded(self, array: np.ndarray) -> np.ndarray:
        padded = np.zeros((self._copies, *array.shape[1:]), array.dtype)
        padded[: self._count] = array
        return padded

    def restart(self, chosen: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The observations [N, O], once the `chosen` copies have begun new episodes."""
        self.journal.seed[chosen], self.journal.length[chosen] = seeds[chosen], 0
        reports = self._pool.reset(self._padded(chosen), self._padded(seeds))
        return self._setup.env.checked(reports[: self._count])["vector"]

    def _step(self, live: np.ndarray, move: np.ndarray) -> Outcome:
        _, length, moves = self.journal
        noted = live & (length < moves.shape[1])
        moves[noted, length[noted]] = move[noted]
        length += live
        action = self._setup.task.to_action(np, move)
        reports = self._pool.step(self._padded(action), self._padded(live))
        reports = self._setup.env.checked(reports[: self._count])
        return Outcome._make(reports[name] for name in ("vector", *Outcome._fields[1:]))

    def play(self, move: np.ndarray, steps_left: np.ndarray, seeds: np.ndarray) -> Played:
        """Hold `move` [N, A] for `action_repeat` steps. New episodes start from `seeds`."""
        live, outcomes = np.ones(self._count, bool), []
        for step in range(1, self._setup.config.action_repeat + 1):
            outcomes.append(outcome := self._step(live, move))
            live = live & ~outcome.terminated & ~outcome.truncated & (steps_left > step)
        start = outcome.observation if live.all() else self.restart(~live, seeds)
        return Played(move, Outcome._make(map(np.stack, zip(*outcomes, strict=True))), start)

    def retrace(self, journal: Journal, observation: np.ndarray, earned: np.ndarray) -> bool:
        """Play `journal` again. Whether they end at `observation`, having `earned`."""
        if journal.length.max() > journal.moves.shape[1]:
            return False
        seen = self.restart(np.ones(self._count, bool), journal.seed)
        total = np.zeros(self._count, np.float32)
        for step in range(journal.length.max()):
            live = step < journal.length
            seen, reward, terminated, truncated = self._step(live, journal.moves[:, step])
            total += live * reward
            if np.any(live & (terminated | truncated)):
                return False
        return np.array_equal(seen, observation) and np.allclose(total, earned)

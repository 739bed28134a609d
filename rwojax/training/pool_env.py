"""The copies of a Gymnasium task as a `HostEnv`, doing what `rl.wrappers` does in JAX."""

import math
from typing import Any, NamedTuple

import numpy as np

from rwojax.config.schema import Config
from rwojax.core.feedback import Feedback
from rwojax.core.history import History
from rwojax.core.trees import where
from rwojax.envs.env_pool import Pool
from rwojax.envs.simulator import Simulator
from rwojax.rl.types import Observation, Outcome
from rwojax.training.collector import HostNoise

_MAX_JOURNAL_BYTES = 16 << 20


class Episodes(NamedTuple):
    """The state of each copy's episode. Every array starts with the batch axes, [N] or [M, N]."""

    observation: np.ndarray
    steps_left: np.ndarray
    episode_return: np.ndarray
    feedback: Feedback
    decisions: History | None  # one entry a move under `action_repeat`; `feedback` has every step


class Journal(NamedTuple):
    """What replays each copy's episode so far. A checkpoint cannot hold a simulator's state."""

    seed: np.ndarray  # [copies]: the seed of the current episode
    length: np.ndarray  # [copies]: the steps since the reset
    moves: np.ndarray  # [copies, L, A]: the moves of the first L steps


class PoolEnv:
    """Steps the first prod(`batch`) of the `copies` in `pool`, and leaves the others alone."""

    def __init__(
        self, config: Config, simulator: Simulator, pool: Pool, copies: int, batch: tuple[int, ...]
    ) -> None:
        self._config, self._simulator, self._pool = config, simulator, pool
        self._task, self._copies, self._batch = config.make_task(), copies, batch
        self._limit = config.episode_steps or simulator.limits.longest
        count, size = math.prod(batch), self._task.move_size
        steps = min(self._limit, max(_MAX_JOURNAL_BYTES // (4 * count * size), 1))
        moves = np.zeros((count, steps, size), np.float32)
        self.journal = Journal(np.zeros(count, np.uint32), np.zeros(count, np.int32), moves)
        blank = np.zeros((*batch, len(self._task.state_scale)), np.float32)
        self.episodes = self._at_start(blank, np.zeros((*batch, config.lot_count)))

    def _at_start(self, observation: np.ndarray, lots: Any) -> Episodes:
        config, batch = self._config, self._batch
        feedback = Feedback.initial(np, config, self._task.move_size, batch, lots)
        steps_left, nothing = np.full(batch, self._limit, np.int32), np.zeros(batch, np.float32)
        decisions = feedback.history if config.action_repeat > 1 else None
        return Episodes(observation, steps_left, nothing, feedback, decisions)

    def _for_pool(self, array: np.ndarray) -> np.ndarray:
        """Flatten the batch axes of `array`, and pad it with zeros to [copies, ...]."""
        rows = array.reshape(len(self.journal.seed), *array.shape[len(self._batch) :])
        return np.concatenate(
            [rows, np.zeros_like(rows, shape=(self._copies - len(rows), *rows.shape[1:]))]
        )

    def _of_batch(self, reports: np.ndarray) -> np.ndarray:
        return self._simulator.checked(reports[: len(self.journal.seed)]).reshape(self._batch)

    def _reset(self, chosen: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Reset the `chosen` copies, and return the observations of the whole batch."""
        self.journal.seed[chosen.ravel()], self.journal.length[chosen.ravel()] = seeds[chosen], 0
        reports = self._pool.reset(self._for_pool(chosen), self._for_pool(seeds))
        return self._of_batch(reports)["vector"]

    def _step(self, live: np.ndarray, move: np.ndarray) -> np.ndarray:
        _, length, moves = self.journal
        noted = live.ravel() & (length < moves.shape[1])
        moves[noted, length[noted]] = move.reshape(len(moves), -1)[noted]
        length += live.ravel()
        action = self._task.to_action(np, move)
        return self._of_batch(self._pool.step(self._for_pool(action), self._for_pool(live)))

    def begin(self, keys: np.ndarray) -> None:
        """Reset every copy. `keys` [..., 2] seed the episodes, and shorten them at random."""
        observation = self._reset(np.ones(self._batch, bool), keys[..., 0])
        count = self._config.lot_count
        lots = [np.random.default_rng(key).random(count) for key in keys.reshape(-1, 2)]
        start = self._at_start(observation, np.reshape(lots, (*self._batch, count)))
        steps = min(self._limit, self._simulator.limits.usual)
        self.episodes = start._replace(steps_left=(steps - keys[..., 1] % steps).astype(np.int32))

    def observe(self) -> Observation:
        now = self.episodes
        history = now.decisions or now.feedback.history
        seen = history if self._config.observe == "reward" else now.observation
        return Observation(seen, now.observation)

    def step(self, move: np.ndarray, noise: HostNoise) -> tuple[Outcome, Observation]:
        repeat, now = self._config.action_repeat, self.episodes
        steps, rewards, readings = np.zeros((3, *self._batch), np.float32)
        terminated, done = np.zeros((2, *self._batch), bool)
        for held in range(repeat):
            live, faults = ~done, (noise.normal[..., held], noise.uniform[..., held])
            reports = self._step(live, move)
            reward = reports["reward"]
            feedback = now.feedback.after(np, self._config, move, reward, faults)
            counted = now.steps_left - 1, now.episode_return + reward
            now = where(
                np, live, Episodes(reports["vector"], *counted, feedback, now.decisions), now
            )
            steps, rewards = steps + live, rewards + live * reward
            readings = readings + live * feedback.history.reward
            terminated = terminated | (live & reports["terminated"])
            done = done | terminated | reports["truncated"] | (now.steps_left == 0)
        decisions = now.decisions and now.decisions.extended(readings / steps, move)
        self.episodes, reward = (
            now._replace(decisions=decisions),
            rewards / np.where(terminated, repeat, steps),
        )
        result = Outcome(reward, terminated, done & ~terminated, now.episode_return), self.observe()
        if done.any():
            fresh = self._at_start(self._reset(done, noise.seed), noise.lots)
            self.episodes = where(np, done, fresh, self.episodes)
        return result

    def retrace(self, journal: Journal, episodes: Episodes) -> bool:
        """Replay `journal`, and return whether the copies reach `episodes` and can continue."""
        if journal.length.max() > journal.moves.shape[1]:
            return False
        seen = self._reset(np.ones(self._batch, bool), journal.seed.reshape(self._batch))
        total = np.zeros(self._batch, np.float32)
        for step in range(journal.length.max()):
            live = (step < journal.length).reshape(self._batch)
            reports = self._step(live, journal.moves[:, step].reshape(*self._batch, -1))
            seen, total = reports["vector"], total + live * reports["reward"]
            if np.any(live & (reports["terminated"] | reports["truncated"])):
                return False
        self.episodes = episodes
        same_place = np.array_equal(seen, episodes.observation)
        return same_place and np.allclose(total, episodes.episode_return)

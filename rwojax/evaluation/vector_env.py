"""Episodes on a pool of targets, side by side, restarting as they end."""

from typing import NamedTuple

import numpy as np

from rwojax.core.seeds import MAX_SEED
from rwojax.envs.env_pool import EnvPool
from rwojax.envs.stepping import checked_reward, during
from rwojax.networks.vision import VisionInput
from rwojax.tasks.task import Task


class Outcome(NamedTuple):
    """The result of one step, before any restart. Shapes start with [N]."""

    reward: np.ndarray
    done: np.ndarray
    timed_out: np.ndarray
    vision_input: VisionInput
    state: np.ndarray


class VectorEnv:
    """N episodes on a pool of targets. Each episode restarts when it ends.

    `vision_input`, `state` and `first` [N, ...] say where each episode is now. With a `cutoff`, an
    episode also ends when its tracking error exceeds the cutoff, if the target reports its state.
    """

    def __init__(
        self, pool: EnvPool, task: Task, count: int, rng: np.random.Generator, cutoff: float = 0.0
    ) -> None:
        self._pool, self._task, self._rng, self._cutoff = pool, task, rng, cutoff
        self._returns, self._lengths = np.zeros(count), np.zeros(count, int)
        self._episodes = np.zeros(count, int)  # each one's number, in the order that they began
        self._ended: list[tuple[float, int]] = []
        self.restart_all()

    def restart_all(self) -> None:
        everyone = np.ones(len(self._returns), bool)
        reports = self._restart(everyone)
        still = np.zeros((len(everyone), self._task.move_size), np.float32)
        picture, vector = reports["picture"], reports["vector"]
        self.vision_input = VisionInput(picture, picture, vector, vector, still)
        self.state, self.first = reports["state"], everyone

    def _restart(self, chosen: np.ndarray) -> np.ndarray:
        self._returns[chosen], self._lengths[chosen] = 0, 0
        self._episodes[chosen] = self._episodes.max() + 1 + np.arange(chosen.sum())
        return self._pool.reset(chosen, self._rng.integers(MAX_SEED, size=len(chosen)))

    def step(self, moves: np.ndarray) -> Outcome:
        """Execute `moves` [N, A], which lie in [-1, 1]."""
        reports, before = self._pool.step(self._task.to_action(np, moves)), self.vision_input
        reward, done = reports["reward"], reports["terminated"] | reports["truncated"]
        if self._cutoff:
            done |= self._task.tracking_error(np, reports["state"]) > self._cutoff
        for index in np.flatnonzero(~np.isfinite(reward)):
            with during(self._episodes[index], self._lengths[index] + 1):
                checked_reward(float(reward[index]))
        picture, vector = reports["picture"], reports["vector"]
        seen = VisionInput(picture, before.picture, vector, before.vector, moves)
        outcome = Outcome(reward, done, done & ~reports["terminated"], seen, reports["state"])
        self._returns += reward
        self._lengths += 1
        if done.any():
            self._ended += zip(self._returns[done], self._lengths[done], strict=True)
            reports = self._restart(done)
            picture, vector = reports["picture"], reports["vector"]
            last_picture = np.where(done[:, None, None], picture, before.picture)
            last_vector = np.where(done[:, None], vector, before.vector)
            seen = VisionInput(picture, last_picture, vector, last_vector, moves * ~done[:, None])
        self.vision_input, self.state, self.first = seen, reports["state"], done
        return outcome

    def summary(self) -> dict[str, float]:
        """Return the mean return and length of the episodes that ended since the last call."""
        ended, self._ended = self._ended, []
        if not ended:
            return {}
        returns, lengths = np.mean(ended, axis=0).tolist()
        return {"train_return": returns, "train_length": lengths}

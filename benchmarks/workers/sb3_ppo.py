"""Time SB3-contrib's RecurrentPPO on the reference workload."""

from typing import Any

import gymnasium as gym
import numpy as np
import sb3_contrib
import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.workers.timing import chunk_updates, serve, time_training, versions

LEARNING_RATE, DISCOUNT, GAE_LAMBDA, FIRST_LOG_STD = 6e-3, 0.8, 0.95, -0.7


class RewardPointmass(VecEnv):
    """2D Pointmass observed as (reward, action), vectorised so that SB3 does not wait for it."""

    def __init__(self, envs: int, episode_steps: int, staggered: bool) -> None:
        self._head_starts = episode_steps if staggered else 1
        self._rng, self._episode_steps = np.random.default_rng(0), episode_steps
        self.earned = 0.0  # the sum of the rewards
        super().__init__(envs, gym.spaces.Box(-1, 1, (3,)), gym.spaces.Box(-1, 1, (2,)))

    def reset(self) -> np.ndarray:
        self._offset = self._rng.uniform(-2, 2, (self.num_envs, 2))
        self._steps = np.asarray(self._rng.integers(self._head_starts, size=self.num_envs))
        return np.zeros((self.num_envs, 3), np.float32)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.clip(actions, -1, 1)

    def step_wait(self) -> tuple:
        self._offset, self._steps = self._offset + self._actions, self._steps + 1
        reward = np.exp(-np.linalg.norm(self._offset, axis=1))
        self.earned += reward.sum()
        seen = np.column_stack([reward, self._actions]).astype(np.float32)
        done = self._steps >= self._episode_steps
        infos: list[dict] = [{} for _ in seen]
        for index in np.flatnonzero(done):
            infos[index] = {"terminal_observation": seen[index].copy(), "TimeLimit.truncated": True}
        self._offset[done] = self._rng.uniform(-2, 2, (done.sum(), 2))
        self._steps[done], seen[done] = 0, 0
        return seen, reward, done, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list:
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def set_attr(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def env_method(self, *args: Any, **kwargs: Any) -> list:
        raise NotImplementedError

    def close(self) -> None:
        pass


def measure(
    config: dict[str, Any], rounds: int | None, threads: int, device: str, staggered: bool = False
) -> dict[str, Any]:
    """`staggered` cuts the first episodes short at random, as our trainer does."""
    torch.set_num_threads(threads)
    batch = config["envs"] * config["window"]
    env = RewardPointmass(config["envs"], config["episode_steps"], staggered)
    steps, steps_done = chunk_updates(config) * batch, 0
    model = sb3_contrib.RecurrentPPO(
        "MlpLstmPolicy",
        env,
        # SB3's own measure of progress would end with each call of `learn`.
        learning_rate=lambda _: LEARNING_RATE * (1 - steps_done / config["steps"]),
        gamma=DISCOUNT,
        gae_lambda=GAE_LAMBDA,
        n_steps=config["window"],
        batch_size=batch // config["minibatches"],
        n_epochs=config["epochs"],
        policy_kwargs={
            "lstm_hidden_size": config["memory_size"],
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": {"pi": [config["hidden_size"]], "vf": [config["hidden_size"]]},
            "log_std_init": FIRST_LOG_STD,
        },
        seed=config["seed"],
        device=device,
    )
    model.set_logger(Logger(None, []))  # or each call of `learn` makes a folder

    def train_chunk() -> float:
        nonlocal steps_done
        env.earned = 0.0
        model.learn(steps, reset_num_timesteps=False)
        steps_done += steps
        return env.earned / steps

    timings = time_training(train_chunk, config, rounds)
    return timings | {"versions": versions("sb3-contrib", "torch")}


if __name__ == "__main__":
    serve(measure)

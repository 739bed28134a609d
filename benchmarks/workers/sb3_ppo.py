"""Time SB3-contrib's RecurrentPPO on the reference workload."""

from typing import Any

import gymnasium as gym
import numpy as np
import sb3_contrib
import torch
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.workers.timing import serve, time_rounds, versions

_ROUND_UPDATES = 3  # about an episode, so that every round pays for its share of time-outs


class RewardPointmass(VecEnv):
    """2D Pointmass observed as (reward, action), vectorised so that SB3 does not wait for it."""

    def __init__(self, envs: int, episode_steps: int) -> None:
        self._rng, self._episode_steps = np.random.default_rng(0), episode_steps
        super().__init__(envs, gym.spaces.Box(-1, 1, (3,)), gym.spaces.Box(-1, 1, (2,)))

    def reset(self) -> np.ndarray:
        self._offset, self._steps = self._rng.uniform(-2, 2, (self.num_envs, 2)), 0
        return np.zeros((self.num_envs, 3), np.float32)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.clip(actions, -1, 1)

    def step_wait(self) -> tuple:
        self._offset, self._steps = self._offset + self._actions, self._steps + 1
        reward = np.exp(-np.linalg.norm(self._offset, axis=1))
        seen = np.column_stack([reward, self._actions]).astype(np.float32)
        if self._steps < self._episode_steps:
            return seen, reward, np.zeros(self.num_envs, bool), [{} for _ in seen]
        infos = [{"terminal_observation": row, "TimeLimit.truncated": True} for row in seen]
        return self.reset(), reward, np.ones(self.num_envs, bool), infos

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


def measure(config: dict[str, Any], rounds: int, threads: int, device: str) -> dict[str, Any]:
    torch.set_num_threads(threads)
    torch.manual_seed(config["seed"])
    batch = config["envs"] * config["window"]
    model = sb3_contrib.RecurrentPPO(
        "MlpLstmPolicy",
        RewardPointmass(config["envs"], config["episode_steps"]),
        n_steps=config["window"],
        batch_size=batch // config["minibatches"],
        n_epochs=config["epochs"],
        policy_kwargs={
            "lstm_hidden_size": config["memory_size"],
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": {"pi": [config["hidden_size"]], "vf": [config["hidden_size"]]},
        },
        device=device,
    )

    def learn() -> int:
        model.learn(_ROUND_UPDATES * batch, reset_num_timesteps=False)
        return _ROUND_UPDATES * batch

    return {"rates": time_rounds(learn, rounds), "versions": versions("sb3-contrib", "torch")}


if __name__ == "__main__":
    serve(measure)

"""Time SB3-contrib's RecurrentPPO and rwojax on the reference workload, one after the other.

Run it with a Python that has sb3-contrib; rwojax may be in another environment:

    python benchmarks/sb3_recurrent_ppo.py --rwo .venv/bin/rwo
"""

import argparse
import json
import os
import statistics
import subprocess
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import sb3_contrib
import torch
from stable_baselines3.common.vec_env import VecEnv

WORKLOAD = Path(__file__).with_name("reference.toml")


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


def time_sb3(workload: dict[str, Any], threads: int, rounds: int) -> list[float]:
    """Steps a second in each of `rounds` rounds of four updates, after one to warm up."""
    torch.set_num_threads(threads)
    batch = workload["envs"] * workload["window"]
    model = sb3_contrib.RecurrentPPO(
        "MlpLstmPolicy",
        RewardPointmass(workload["envs"], workload["episode_steps"]),
        n_steps=workload["window"],
        batch_size=batch // workload["minibatches"],
        n_epochs=workload["epochs"],
        policy_kwargs={
            "lstm_hidden_size": workload["memory_size"],
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": {"pi": [workload["hidden_size"]], "vf": [workload["hidden_size"]]},
        },
        device="cpu",
    )
    rates = []
    for _ in range(rounds + 1):
        started = time.perf_counter()
        model.learn(4 * batch, reset_num_timesteps=False)
        rates.append(4 * batch / (time.perf_counter() - started))
    return rates[1:]


def _summary(rates: Sequence[float]) -> dict[str, float]:
    median = statistics.median(rates)
    return {"steps_per_second": median, "slowest": min(rates), "fastest": max(rates)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rwo", default="rwo", help="the rwo command")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.manual_seed(0)

    command = [arguments.rwo, "bench", "--config", str(WORKLOAD), "--json"]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    ours = json.loads(subprocess.check_output(command, env=environment))
    del ours["config"]
    workload = tomllib.loads(WORKLOAD.read_text())
    # SB3 gets whichever suits it better: one thread, or one a core.
    by_threads = {
        threads: _summary(time_sb3(workload, threads, arguments.rounds))
        for threads in sorted({1, ours["cores"]})
    }
    best = max(each["steps_per_second"] for each in by_threads.values())
    versions = {"sb3-contrib": sb3_contrib.__version__, "torch": torch.__version__}
    report = {
        "rwojax": ours,
        "sb3_contrib": {"by_threads": by_threads, "versions": versions},
        "speed_up": ours["steps_per_second"] / best,
    }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()

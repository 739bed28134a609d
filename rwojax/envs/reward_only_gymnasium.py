"""A Gymnasium environment that shows only its past rewards and actions."""

from typing import Any

import gymnasium as gym
import numpy as np

from rwojax.core.seeds import sensor_generator
from rwojax.envs.reward_view import RewardView


class RewardOnly(gym.Wrapper, gym.utils.RecordConstructorArgs):
    def __init__(self, env: gym.Env, view: RewardView) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, view=view, _disable_deepcopy=True)
        super().__init__(env)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, view.shape, np.float32)
        self._view, self._rng = view, np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        info = self.env.reset(seed=seed, options=options)[1]
        if seed is not None:
            self._rng = sensor_generator(seed)
        self._feedback = self._view.first(np, self._rng.random(self._view.sensor.lot_count))
        return self._view.observation(np, self._feedback), info

    def step(self, action: Any) -> tuple:
        _, reward, *rest = self.env.step(action)
        draws = self._rng.standard_normal(), self._rng.random()
        self._feedback = self._view.after(np, self._feedback, action, reward, draws)
        return self._view.observation(np, self._feedback), reward, *rest

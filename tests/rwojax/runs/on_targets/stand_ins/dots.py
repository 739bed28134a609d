"""A stand-in target: 2D Pointmass in NumPy, drawn as a 16×16 blob. It logs what it is sent."""

import os
import time

import gymnasium as gym
import numpy as np

LOG = []  # (copy, action, reward) of every step in this process


class Dot(gym.Env):
    def __init__(self, sense="picture", bound=1.0, scramble=False, fault=None, tell=True):
        self._sense, self._scramble, self._fault, self._tell = sense, scramble, fault, tell
        self.action_space = gym.spaces.Box(-bound, bound, (2,))
        picture, vector = gym.spaces.Box(0, 255, (16, 16, 3), np.uint8), gym.spaces.Box(-9, 9, (2,))
        depth = gym.spaces.Box(0, 1, (16, 16, 1))
        self.observation_space = {
            "picture": picture,
            "vector": vector,
            "dict": gym.spaces.Dict(rgb=picture, depth=depth, compass=vector),
        }[sense]

    def _report(self):
        across = np.linspace(-3, 3, 16)
        x, y = self._offset.clip(-3, 3)
        blob = np.exp(-((across - x) ** 2 + (across[:, None] - y) ** 2) / 2)[..., None]
        picture, vector = np.uint8(255 * blob).repeat(3, -1), np.float32(self._offset.clip(-9, 9))
        parts = {"rgb": picture, "depth": np.float32(blob), "compass": vector}
        seen = {"picture": picture, "vector": vector, "dict": parts}[self._sense]
        return seen, {"state": np.float32(self._offset)} if self._tell else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._offset = self.np_random.uniform(-2, 2, 2)
        return self._report()

    def step(self, action):
        if self._fault == "abort":
            os._exit(3)
        if self._fault == "hang":
            time.sleep(60)
        self._offset = self._offset + action
        reward = np.exp(-np.linalg.norm(self._offset))
        reward = self.np_random.normal() if self._scramble else reward
        LOG.append((id(self), np.array(action), reward))
        seen, info = self._report()
        return seen, reward, False, False, info


for name, settings in {
    "Dot": {},
    "DotVector": {"sense": "vector"},
    "DotDict": {"sense": "dict"},
    "DotWide": {"bound": 2.0},
    "DotScrambled": {"scramble": True},
    "DotSecret": {"tell": False},
}.items():
    gym.register(f"{name}-v0", "dots:Dot", max_episode_steps=12, kwargs=settings)

"""A user's module of Gymnasium environments: a bead on a rail, in every awkward form."""

import ctypes
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Bead(gym.Env):
    """It pays minus its distance, less an action cost, and terminates off the rail's end."""

    observation_space = spaces.Dict(
        place=spaces.Box(-np.inf, np.inf, (1,)),
        camera=spaces.Box(0, 255, (16, 16, 3), np.uint8),
        clock=spaces.Tuple([spaces.Discrete(10_000)]),
    )

    def __init__(self, own_limit=None, end=2.5, seeded=True):
        self.action_space = spaces.Box(-0.1, 0.3, (1,), np.float64)
        self.own_limit, self.end, self.seeded = own_limit, end, seeded

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.seeded else int.from_bytes(os.urandom(4)))
        self.place, self.clock, self.over = self.np_random.uniform(-2, 2), 0, False
        return self.look(), {}

    def step(self, action):
        assert self.action_space.contains(action) and not self.over
        self.place, self.clock = self.place + 2 * (action[0] - 0.1), self.clock + 1
        ends = bool(abs(self.place) > self.end), self.clock == self.own_limit
        self.over = any(ends)
        return self.look(), -abs(self.place) - 5 * action[0] ** 2, *ends, {}

    def look(self):
        return {"place": [self.place], "camera": None, "clock": (self.clock,)}


class Plain(Bead):
    """It fails in the way that the file $BENCH_FAULT names, once there is one."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))

    def look(self):
        return np.float32([self.place])

    def step(self, action):
        switch = Path(os.environ.get("BENCH_FAULT", "/no/such/file"))
        fault = switch.read_text() if switch.exists() else None
        if fault in ("sleep", "native"):
            switch.write_text("stuck")
            (time.sleep if fault == "sleep" else _sleep_holding_the_lock)(600)
        if fault == "exit":
            os._exit(7)
        if fault == "raise":
            raise TimeoutError("no power meter")
        seen, reward, *rest = super().step(action)
        return seen, np.nan if fault == "nan" else reward, *rest


def _sleep_holding_the_lock(seconds):
    while True:
        ctypes.PyDLL(None).sleep(seconds)


class Blind(Bead):
    observation_space = spaces.Box(0, 255, (16, 16, 3), np.uint8)


gym.register("Bead-v0", f"{__name__}:Bead", max_episode_steps=12, disable_env_checker=True)
gym.register("Plain-v0", f"{__name__}:Plain", max_episode_steps=12, disable_env_checker=True)

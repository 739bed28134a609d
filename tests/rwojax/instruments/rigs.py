"""Stand-ins for instruments, and simulators as people write them."""

import os
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

from envs_jax.fibre import OPTICS


def calls():
    return Path(os.environ["RIG_LOG"]).read_text().split()


def log(event):
    with Path(os.environ["RIG_LOG"]).open("a") as file:
        print(event, file=file)


class Rig(gym.Env):
    """Two piezos. It logs each call. RIG_EVENT is a step, and the signal to send then, or 0."""

    action_space, observation_space = Box(0, 75, (2,)), Box(-100, 100, (2,))
    park_seconds = 0

    def __init__(self):
        log("open")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.best = np.float32(self.np_random.uniform(25, 50, 2))
        return self.best, {}

    def step(self, volts):
        assert self.action_space.contains(volts)
        log("step")
        when, number, process = map(int, os.environ.get("RIG_EVENT", "0 0 0").split())
        if when and calls().count("step") == when:
            log("event")
            if not number:
                raise OSError("the piezo's driver is gone")
            os.kill(process, number)
        return self.best, np.exp(-(((volts - self.best) / 20) ** 2).sum()), False, False, {}

    def close(self):
        time.sleep(self.park_seconds)
        log("close")


def make():
    return TimeLimit(Rig(), 50)


def parks_slowly():
    env = make()
    env.unwrapped.park_seconds = 0.5
    return env


class Bench(gym.Env):
    """Like `fibre`, with a meter in any `unit`."""

    def __init__(self, unit=float, axes=4, glitch_at=None):
        self.unit, self.glitch_at, self.readings = unit, glitch_at, 0
        self.action_space, self.observation_space = Box(-1, 1, (axes,)), Box(-3, 3, (axes,))
        self.optics = OPTICS if axes == 4 else np.sqrt(3) * np.eye(axes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tilts = self.np_random.uniform(-0.8, 0.8, self.action_space.shape)
        return np.float32(self.tilts), {}

    def step(self, action):
        drift = 0.005 * self.np_random.normal(size=self.tilts.shape)
        self.tilts, self.readings = (
            np.clip(self.tilts + 0.15 * action + drift, -3, 3),
            self.readings + 1,
        )
        self.power = np.exp(-((self.optics @ self.tilts) ** 2).sum())
        reading = -9999.0 if self.readings == self.glitch_at else self.unit(self.power)
        return np.float32(self.tilts), reading, False, False, {}


def bench(**options):
    return TimeLimit(Bench(**options), 100)


def watts():
    return bench(unit=lambda power: 1e-9 * power)


class Puck(gym.Env):
    """Its place is in `world`, and its noise comes from `noise`."""

    action_space, observation_space = Box(-1, 1, (2,)), Box(-np.inf, np.inf, (2,))

    def __init__(self, world=None, global_noise=False):
        self.world, self.global_noise = {} if world is None else world, global_noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.global_noise:
            np.random.seed(seed)
        self.world["at"] = self.np_random.uniform(-1, 1, 2)
        return np.float32(self.world["at"]), {}

    def step(self, action):
        noise = (np.random if self.global_noise else self.np_random).normal(0, 0.02, 2)
        self.world["at"] = at = self.world["at"] + 0.1 * action + noise
        return np.float32(at), -float(np.hypot(*at)), False, False, {}


WORLD = {}


def puck():
    return TimeLimit(Puck(), 30)


def shared_world():
    return TimeLimit(Puck(WORLD), 30)


def global_noise():
    return TimeLimit(Puck(global_noise=True), 30)


def gives_up():
    return gym.wrappers.TransformReward(puck(), lambda _: sys.exit())


class OwnEnd(Puck):
    """It times out after 5,000 steps, and fails after 30 without a push."""

    def reset(self, **options):
        self.time = self.still = 0
        return super().reset(**options)

    def step(self, action):
        self.time, self.still = self.time + 1, (self.still + 1) * (action[0] == 0)
        return *super().step(action)[:2], self.still >= 30, self.time >= 5000, {}


class Pinned(Puck):
    action_space = Box(np.array([-1, 0.3]), np.array([1, 0.3]), dtype=np.float64)

    def step(self, action):
        assert self.action_space.contains(action) and action.dtype == np.float64
        return super().step(action)

"""Small instruments with three knobs, each of which differs from the first in one way."""

import functools
from typing import Any

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 30
    width: float = 1.0
    bonus: float = 0.0
    teeth: int = 1
    mode: str = struct.field(pytree_node=False, default="plain")


@struct.dataclass
class State(environment.EnvState):
    offset: Any
    speed: Any


class Knobs(environment.Environment):
    default_params = Params()

    def __init__(self, kind="", axes=3, gain=1.0):
        self.kind, self.axes, self.gain = kind, axes, gain

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (self.axes,))

    def reset_env(self, key, params):
        offset = params.width * jax.random.uniform(key, (self.axes,), minval=-1)
        return offset, State(0, offset, jnp.zeros(self.axes))

    def step_env(self, key, state, action, params):
        speed = state.speed + 0.05 * action if self.kind in ("forces", "unstable") else 0.3 * action
        speed += 0.05 * state.offset * (self.kind == "unstable")
        before = jax.lax.stop_gradient(state.offset) if self.kind == "wrong" else state.offset
        state = State(state.time + 1, before + speed, speed)
        offset = state.offset
        reward = jnp.exp(-jnp.sum((offset / params.width) ** 2))
        if self.kind in ("forces", "unstable"):
            reward = -jnp.sum(offset**2)
        elif self.kind == "settings":
            state = state.replace(offset=before)
        elif self.kind == "zero":
            reward = jnp.round(1000 * reward) / 1000
        elif self.kind == "nan":
            reward += jnp.sqrt(jnp.sum(0 * action))
        elif self.kind == "loop":
            reward = jax.lax.while_loop(lambda value: value > 2, lambda value: value / 2, reward)
        bonus = params.bonus + 100 * (params.teeth - 1)
        return state.offset, state, self.gain * reward + bonus, False, {}


def make(gain=1.0):
    return Knobs(gain=gain)


def narrow():
    return Knobs(), Params(width=0.01)


def branching(gain=1.0):
    return Knobs(gain=gain if gain > 0 else 1)


forces, unstable, settings, zero, nan, wrong, loop = (
    functools.partial(Knobs, kind)
    for kind in ("forces", "unstable", "settings", "zero", "nan", "wrong", "loop")
)


class Bench(gym.Env):
    """Each step pays what its constructor has worked out from `height`."""

    action_space = gym.spaces.Box(-1, 1, (1,))
    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, height):
        self.pay = 2 * height

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.pay, False, False, {}


def bench(height=1.0):
    return gym.wrappers.TimeLimit(Bench(height), 1)


OPENED = []


def needy(height):
    OPENED.append(height)
    return bench(height)


def any_keywords(**given):
    return needy(**given)

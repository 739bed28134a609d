"""Whole episodes on a Gymnasium target, through the same NumPy agent that users run."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np

from rwojax.conditions import Conditions, RewardSensor
from rwojax.controller import Controller
from rwojax.seeds import sensor_generator

# What our targets put in the last `info` of an episode.
_REPORTED = ("distance", "laps", "completed", "collided", "route_metres", "route_error_metres")


def play(
    env: gym.Env,
    controller: Controller,
    conditions: Conditions,
    seed: int,
    on_step: Callable[[int], None] | None = None,
) -> dict[str, float]:
    """One episode's return, length and task-specific results. `on_step` gets the step count."""
    agent, from_reward = controller.agent(seed), controller.observe == "reward"
    rng, sensor = sensor_generator(seed), RewardSensor.blank(np, conditions)
    observation, info = env.reset(seed=seed)
    action = agent.reset() if from_reward else agent.reset(observation)
    total, length, done = 0.0, 0, False
    held: dict[str, bool] = {}
    while not done:
        if on_step:
            on_step(length)
        observation, reward, terminated, truncated, info = env.step(action)
        total, length, done = total + float(reward), length + 1, terminated or truncated
        if np.shape(info.get("state", ())) == controller.task.state_scale.shape:
            holding = controller.task.held(np, info["state"])
            held = {name: held.get(name, True) and bool(now) for name, now in holding.items()}
        sensor = sensor.measure(np, conditions, reward, rng.standard_normal(), rng.random())
        action = agent.step(sensor.reading if from_reward else observation)
    reported = {name: info[name] for name in _REPORTED if name in info}
    return {"return": total, "length": length, **held, **reported}

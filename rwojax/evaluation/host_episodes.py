"""Whole episodes on a Gymnasium target, through the same NumPy agent that users run."""

from collections.abc import Callable

import gymnasium as gym
import numpy as np

from rwojax.core.conditions import Conditions, RewardSensor
from rwojax.core.seeds import sensor_generator
from rwojax.evaluation.targets import told_state
from rwojax.policies.controller import Controller
from rwojax.policies.vision_model import Estimator, Watch, known_factor

# What our targets put in the last `info` of an episode.
_REPORTED = ("distance", "laps", "completed", "collided", "route_metres", "route_error_metres")


def play(
    env: gym.Env,
    controller: Controller,
    conditions: Conditions,
    seed: int,
    on_step: Callable[[int], None] | None = None,
    estimator: Estimator | None = None,
) -> dict[str, float]:
    """One episode's return, length and task-specific results. `on_step` gets the step count.

    With an `estimator`, the controller gets its estimates, and the true reward is only scored.
    """
    task, agent, from_reward = (
        controller.task,
        controller.agent(seed),
        controller.observe == "reward",
    )
    rng, sensor = sensor_generator(seed), RewardSensor.blank(np, conditions)
    observation, info = env.reset(seed=seed)
    if watch := estimator and Watch(estimator):
        observation = watch.look(observation, np.zeros(task.move_size, np.float32))
    action = agent.reset() if from_reward else agent.reset(observation)
    total, length, done, errors = 0.0, 0, False, []
    held: dict[str, bool] = {}
    while not done:
        if on_step:
            on_step(length)
        observation, reward, terminated, truncated, info = env.step(action)
        total, length, done = total + float(reward), length + 1, terminated or truncated
        if (state := told_state(info, task.state_scale.size)) is not None:
            holding = task.held(np, state)
            held = {name: held.get(name, True) and bool(now) for name, now in holding.items()}
        if watch:
            move = task.to_move(np, action)
            observation = watch.look(observation, move)
            if from_reward:
                truth, reward = reward, observation[0] * known_factor(task, move)
                errors.append(float(reward) - float(truth))
        sensor = sensor.measure(np, conditions, reward, rng.standard_normal(), rng.random())
        action = agent.step(sensor.reading if from_reward else observation)
    reported = {name: info[name] for name in _REPORTED if name in info}
    if errors:
        reported["reward_error"] = np.sqrt(np.mean(np.square(errors)))
    return {"return": total, "length": length, **held, **reported}

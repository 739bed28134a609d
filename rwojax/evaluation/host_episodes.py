"""Whole episodes on a Gymnasium target, through the same NumPy agent that users run."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rwojax.core.conditions import Conditions
from rwojax.evaluation.targets import told_state
from rwojax.policies.controller import Controller, RewardAgent
from rwojax.policies.vision_model import Estimator, ModelStream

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
    task, from_reward = controller.task, controller.observe == "reward"
    agent: Any = (
        RewardAgent(controller, seed, conditions) if from_reward else controller.agent(seed)
    )
    observation, info = env.reset(seed=seed)
    if stream := estimator and ModelStream(estimator):
        observation = stream.predict(observation, np.zeros(task.move_size, np.float32))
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
        if stream:
            move = task.to_move(np, action)
            observation = stream.predict(observation, move)
            if from_reward:
                truth, reward = reward, observation[0] * task.known_factor(move)
                errors.append(float(reward) - float(truth))
        action = agent.step(reward if from_reward else observation)
    reported = {name: info[name] for name in _REPORTED if name in info}
    if errors:
        reported["reward_error"] = np.sqrt(np.mean(np.square(errors)))
    return {"return": total, "length": length, **held, **reported}

"""Whole episodes on a Gymnasium target, through the same NumPy agent that users run."""

import contextlib
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.envs import stepping
from rwojax.envs.spaces import FlatState
from rwojax.evaluation.own_controller import OwnAgent, OwnController
from rwojax.evaluation.trace import Trace
from rwojax.policies.controller import Controller, RewardAgent
from rwojax.policies.vision_model import Estimator, ModelStream
from rwojax.tasks.custom import CustomTask

# The keys that our targets put in an episode's last `info`. Third-party targets may use the same
# keys with other meanings.
_REPORTED = ("distance", "laps", "completed", "collided", "route_metres", "route_error_metres")


def play(
    env: gym.Env,
    controller: Controller,
    conditions: Conditions,
    seed: int,
    on_step: Callable[[int], None] | None = None,
    estimator: Estimator | None = None,
    episode: int = 1,
    trace: Trace | None = None,
    at_home: bool = False,
) -> dict[str, float]:
    """Play one episode, and return its return, length and task-specific results.

    `on_step` is called with the step count before each step. With an `estimator`, the controller
    reads the estimates, and the true reward is used only for the score. `episode` is the episode's
    number, for messages. `at_home` says that the controller was trained on `env`.
    """
    task, from_reward = controller.task, controller.observe == "reward"
    stream, ours = estimator and ModelStream(estimator), stepping.is_ours(env)
    agent = _agent(controller, env, seed, conditions, check_units=not (ours or at_home or stream))
    with contextlib.nullcontext() if ours else blamed("The target's reset"):
        now = stepping.reset(env, seed)
    with stepping.during(episode, 0):
        observation = now.observation
        if stream:
            observation = stream.predict(observation, np.zeros(task.move_size, np.float32))
        action = agent.reset() if from_reward else agent.reset(observation)
    total, length, errors = 0.0, 0, []
    held: dict[str, bool] = {}
    while not (now.terminated or now.truncated):
        if on_step:
            on_step(length)
        length += 1
        before = trace and (_true_state(env, now, controller), _as_numbers(action, env))
        with stepping.during(episode, length):
            now = (stepping.step if ours else stepping.counted_step)(env, action)
            observation, reward = now.observation, stepping.checked_reward(now.reward)
            if stream:
                move = task.to_move(np, action)
                observation = stream.predict(observation, move)
                if from_reward:
                    reward = observation[0] * task.known_factor(move)
                    errors.append(float(reward) - now.reward)
            action = agent.step(reward if from_reward else observation)
        total += now.reward
        if trace and before:
            trace.add(*before, now.reward, agent.reading if from_reward else None)
        if ours and (state := stepping.told_state(now.info, task.state_scale.size)) is not None:
            holding = task.held(np, state)
            held = {name: held.get(name, True) and bool(holds) for name, holds in holding.items()}
    reported = {name: now.info[name] for name in _REPORTED if ours and name in now.info}
    if errors:
        reported["reward_error"] = np.sqrt(np.mean(np.square(errors)))
    return {"return": total, "length": length, **held, **reported}


def _as_numbers(action: Any, env: gym.Env) -> np.ndarray:
    """Return `action` as an array. The user's controller may act in a `Dict` or `Tuple` space."""
    if env.action_space.shape is None:
        with contextlib.suppress(InputError):
            return FlatState("The target", env.action_space).flat(action)
        raise InputError(f"A trace cannot hold the action {action!r:.60}, for {env.action_space}.")
    return np.array(action)


def _agent(
    controller: Controller, env: gym.Env, seed: int, sensor: Conditions, check_units: bool
) -> Any:
    if isinstance(controller, OwnController):
        if not hasattr(env, "action_space"):
            raise InputError("The target has no action_space, as a Gymnasium environment must.")
        return OwnAgent(controller, env.action_space, seed, sensor)
    if controller.observe == "reward":
        return RewardAgent(controller, seed, sensor, check_units)
    return controller.agent(seed)


def _true_state(env: gym.Env, now: stepping.Step, controller: Controller) -> np.ndarray | None:
    """Return the state [O] that the target reports, or None. A user's task observes its state."""
    task, size = controller.task, controller.task.state_scale.size
    if (state := stepping.told_state(now.info, size)) is None and isinstance(task, CustomTask):
        with contextlib.suppress(InputError):  # an instrument's observation may not match its space
            flat = FlatState("The target", getattr(env, "observation_space", None))
            if flat.variables and (flat.size == size or isinstance(controller, OwnController)):
                return flat.flat(now.observation)
    return state

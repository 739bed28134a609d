"""A task's JAX environment under given conditions."""

import shlex
from typing import Any

import numpy as np

from envs_jax.precision import narrowed
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.user_code import name_of
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.task import Task


def make_source(
    task: Task, conditions: Conditions, seeds: np.ndarray | None = None
) -> tuple[Any, Any]:
    """The gymnax environment and its parameters: for training, or for episodes with `seeds`."""
    if isinstance(task, CustomTask):
        env = _adapted(task)
        return env, narrowed(env.params)
    env, params = task.make_env(seeds)
    return env, narrowed(params.replace(variation=conditions.variation))


def _adapted(task: CustomTask) -> Any:
    # It imports gymnax, which starts JAX's backend, so it waits until the devices are chosen.
    from rwojax.custom.registries import make_adapter

    if task.environment is None:
        raise InputError(
            f"This policy is for {task.name}, and code that a file names is never imported. "
            f"If you trust it, name it yourself: rwo eval POLICY --target {shlex.quote(task.name)} "
            "(in Python, pass the function as the target)."
        )
    maker = task.environment
    name = name_of(maker) if callable(maker) else maker
    env = make_adapter(name, maker)
    (low, high), now = task.action_bounds, env.bounds
    if now.low.shape != low.shape or not np.allclose([now.low, now.high], [low, high], atol=0):
        raise InputError(
            f"{name}'s actions run from {now.low} to {now.high}, but this policy's run from "
            f"{low} to {high}."
        )
    return env

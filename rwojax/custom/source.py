"""A task's JAX environment under given conditions."""

import shlex
from typing import Any

import numpy as np

from envs_jax.precision import narrowed
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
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
    name, maker = task.name, task.environment
    env = make_adapter(name, maker)
    env.bounds.require_same(name, *task.action_bounds)
    return env

"""A task's JAX environment under given conditions."""

from typing import Any

import numpy as np

from envs_jax.precision import narrowed
from envs_jax.variation import Variation
from rwojax.core.conditions import Conditions
from rwojax.envs.registries import make_adapter
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.task import Task


def variation_of(conditions: Conditions) -> Variation:
    return Variation._make(getattr(conditions, name) for name in Variation._fields)


def make_source(
    task: Task, conditions: Conditions, seeds: np.ndarray | None = None, precision: str = "highest"
) -> tuple[Any, Any]:
    """Return the JAX environment and its parameters, for training or for episodes with `seeds`.

    `precision` applies to the matrix products in a user's physics. The built-in tasks have no
    matrix products.
    """
    if isinstance(task, CustomTask):
        env = _adapted(task, precision)
        return env, narrowed(env.params)
    env, params = task.make_env(seeds)
    return env, narrowed(params.replace(variation=variation_of(conditions)))


def _adapted(task: CustomTask, precision: str) -> Any:
    name, maker = task.name, task.required_environment()
    env = make_adapter(name, maker, precision, task.parameters)
    env.bounds.require_same(name, task)
    return env

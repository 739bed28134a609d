"""A task's JAX environment under given conditions."""

from typing import Any

import jax
import jax.numpy as jnp

import envs_jax
from envs_jax.car.track import Track
from rwojax.conditions import Conditions
from rwojax.tasks import Task


def make_source(
    task: Task, conditions: Conditions, tracks: Track | None = None, lap: bool = False
) -> tuple[Any, Any]:
    """The gymnax environment and its parameters. `tracks` and `lap` are for the car."""
    if task.family != "car":
        env, params = envs_jax.make(task.env_id, **task.env_kwargs)
    else:
        env, params = envs_jax.make(task.env_id, tracks=tracks)
        params = params.replace(pace=conditions.pace, lap=lap)
    return env, jax.tree.map(jnp.asarray, params.replace(variation=conditions.variation))

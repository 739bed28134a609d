"""A task's JAX environment under given conditions."""

import shlex
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import envs_jax
from envs_jax.car.track import Track
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.user_code import name_of
from rwojax.tasks.custom import OwnTask
from rwojax.tasks.task import Task


def make_source(
    task: Task, conditions: Conditions, tracks: Track | None = None, lap: bool = False
) -> tuple[Any, Any]:
    """The gymnax environment and its parameters. `tracks` and `lap` are for the car."""
    if isinstance(task, OwnTask):
        env = _own_source(task)
        return env, jax.tree.map(jnp.asarray, env.params)
    if task.family != "car":
        env, params = envs_jax.make(task.env_id, **task.env_kwargs)
    else:
        env, params = envs_jax.make(task.env_id, tracks=tracks)
        params = params.replace(pace=conditions.pace, lap=lap)
    return env, jax.tree.map(jnp.asarray, params.replace(variation=conditions.variation))


def _own_source(task: OwnTask) -> Any:
    # These import gymnax, which starts JAX's backend before the devices have been chosen.
    from rwojax.custom import registries
    from rwojax.custom.adapter import Adapter

    if task.environment is None:
        raise InputError(
            f"This policy is for {task.name}, and code that a file names is never imported. "
            f"If you trust it, name it yourself: rwo eval POLICY --target {shlex.quote(task.name)} "
            "(in Python, pass the function as the target)."
        )
    maker = task.environment
    name = name_of(maker) if callable(maker) else maker
    env = Adapter(name, *registries.make(name, maker))
    (low, high), now = task.action_bounds, env.bounds
    if now.low.shape != low.shape or not np.allclose([now.low, now.high], [low, high], atol=0):
        raise InputError(
            f"{name}'s actions run from {now.low} to {now.high}, but this policy's run from "
            f"{low} to {high}."
        )
    return env

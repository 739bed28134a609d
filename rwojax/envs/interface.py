"""Checks of a JAX environment's methods and shapes. Each error names the fault."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax.simulation import Simulation
from rwojax.core.errors import InputError
from rwojax.core.settings import checked_number
from rwojax.envs.spaces import MAX_EPISODE_STEPS, MAX_OBSERVED


def check_methods(name: str, env: Any) -> None:
    for method in () if isinstance(env, Simulation) else ("reset", "step", "action_space"):
        if isinstance(env, type) or not callable(getattr(env, method, None)):
            raise InputError(
                f"{name} must return a gymnax environment (alone or with its parameters), or one "
                f"of Gymnasium, Brax or MuJoCo Playground, not {env!r:.60}."
            )


def episode_steps(name: str, params: Any) -> int:
    limit = np.asarray(getattr(params, "max_steps_in_episode", None)).tolist()
    return checked_number(f"{name}'s params.max_steps_in_episode", limit, int, 1, MAX_EPISODE_STEPS)


def observed_variables(name: str, start: Any) -> list[str]:
    """Return a name for each number of the flat observation. `start` is what a reset returns."""
    if not isinstance(start, tuple) or len(start) != 2:
        raise InputError(f"{name}'s reset must return two values: observation and state.")
    leaves = jax.tree.leaves_with_path(start[0])
    size = sum(leaf.size for _, leaf in leaves)
    if not 1 <= size <= MAX_OBSERVED:
        raise InputError(
            f"{name}'s observation has {size:,} numbers, and may have 1 to {MAX_OBSERVED:,}. Give "
            "the state rather than a picture: only the expert and the critic read it."
        )
    return [
        f"observation{jax.tree_util.keystr(path)}{list(index) or ''}"
        for path, leaf in leaves
        for index in np.ndindex(leaf.shape)
    ]


def _kind(array: Any) -> Any:
    """Return the kind of `array`'s dtype, such as floating, whatever its number of bits."""
    kinds = (jnp.floating, jnp.signedinteger, jnp.unsignedinteger, jnp.complexfloating)
    return next((kind for kind in kinds if jnp.issubdtype(array.dtype, kind)), array.dtype)


def check_step(name: str, start: tuple, stepped: tuple) -> None:
    """Check that a step returns a scalar reward and flags, and the same structure as a reset.

    `start` and `stepped` hold the shapes of what a reset and a step return, without any info.
    """
    for part, value in zip(("reward", "terminated", "truncated"), stepped[2:], strict=True):
        if getattr(value, "size", None) != 1:
            found = getattr(value, "shape", value)
            raise InputError(f"{name}'s {part} must be one value a step, not {found}.")
    for part, first, later in zip(("observation", "state"), start, stepped, strict=False):
        if jax.tree.structure(first) != jax.tree.structure(later):  # type: ignore[operator]
            raise InputError(f"{name}'s {part} has other fields after a step than after a reset.")
        pairs = zip(jax.tree.leaves_with_path(first), jax.tree.leaves(later), strict=True)
        for (path, old), new in pairs:
            if old.shape != new.shape or (part == "state" and _kind(old) != _kind(new)):
                raise InputError(
                    f"{name}'s {part}{jax.tree_util.keystr(path)} is {old.dtype}{list(old.shape)} "
                    f"after a reset, but {new.dtype}{list(new.shape)} after a step."
                )

"""What an environment must be like, judged from its spaces and shapes. Each fault is named."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.settings import checked_number
from rwojax.tasks.custom import UNBOUNDED

MAX_ACTIONS = 64
MAX_OBSERVED = 4096
MAX_EPISODE_STEPS = 100_000


class Bounds(NamedTuple):
    """The range in which policies act, in the action's own shape."""

    low: np.ndarray
    high: np.ndarray
    assumed: bool  # whether the space left some of it open


def check_methods(name: str, env: Any) -> None:
    if any(kind.__module__.startswith("gymnasium.") for kind in type(env).__mro__):
        raise InputError(
            f"{name} gives a Gymnasium environment, but training needs a gymnax one, written in "
            "JAX. A Gymnasium environment can be a target of `rwo eval`."
        )
    for method in ("reset", "step", "action_space"):
        if isinstance(env, type) or not callable(getattr(env, method, None)):
            raise InputError(
                f"{name} must return a gymnax environment, or one and its parameters, "
                f"not {env!r:.60}."
            )


def action_bounds(name: str, space: Any) -> Bounds:
    """An open side lies 2 from the other one, and an axis with no bounds runs from -1 to 1."""
    boxed = hasattr(space, "low") and hasattr(space, "high")
    if not boxed or not jnp.issubdtype(getattr(space, "dtype", float), jnp.floating):
        kind = type(space).__name__
        described = (
            f"a discrete action space ({kind} of integers)" if boxed else f"a {kind} action space"
        )
        raise InputError(f"{name} has {described}. rwojax needs continuous actions: a float Box.")
    shape = (space.shape,) if isinstance(space.shape, int) else tuple(space.shape)
    if not 1 <= math.prod(shape) <= MAX_ACTIONS:
        raise InputError(f"{name} has {math.prod(shape)} actions. It may have 1 to {MAX_ACTIONS}.")
    low, high = (
        np.broadcast_to(np.asarray(side, float), shape) for side in (space.low, space.high)
    )
    if not np.all((low <= high) & (low < UNBOUNDED) & (high > -UNBOUNDED)):
        raise InputError(f"{name}'s action bounds run from {low} to {high}, which is no range.")
    no_low, no_high = low <= -UNBOUNDED, high >= UNBOUNDED
    low = np.where(no_low, np.where(no_high, -1, high - 2), low)
    high = np.where(no_high, low + 2, high)
    return Bounds(low.astype(np.float32), high.astype(np.float32), bool(np.any(no_low | no_high)))


def episode_steps(name: str, params: Any) -> int:
    limit = np.asarray(getattr(params, "max_steps_in_episode", None)).tolist()
    return checked_number(f"{name}'s params.max_steps_in_episode", limit, int, 1, MAX_EPISODE_STEPS)


def observed_variables(name: str, start: Any) -> list[str]:
    """A name for each number in the flattened observation. `start` is what a reset returns."""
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
    """Its dtype, but for the number of bits."""
    kinds = (jnp.floating, jnp.signedinteger, jnp.unsignedinteger, jnp.complexfloating)
    return next((kind for kind in kinds if jnp.issubdtype(array.dtype, kind)), array.dtype)


def check_step(name: str, start: tuple, stepped: tuple) -> None:
    """`start` and `stepped` hold the shapes of what a reset and a step return, less any info."""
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

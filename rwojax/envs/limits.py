"""The step limit of an environment that times out by a rule of its own."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core import random_keys
from rwojax.core.errors import InputError
from rwojax.envs.spaces import MAX_EPISODE_STEPS

_TRIALS = 4


def time_outs(start: Callable, step: Callable) -> np.ndarray:
    """Play a few trial episodes, and return the lengths of the episodes that timed out.

    `start(key)` returns a state. `step(key, state)` returns the next state, whether the episode
    timed out, and whether the trial must be discarded. XLA removes the physics from this loop if
    the time-out rule does not read the physics.
    """

    def going(trial: tuple) -> jax.Array:
        steps, _, timed_out, spoilt = trial
        return (steps < MAX_EPISODE_STEPS) & ~timed_out & ~spoilt

    def length(seed: jax.Array) -> jax.Array:
        key, no = random_keys.from_seed(seed), jnp.bool_(False)

        def advance(trial: tuple) -> tuple[Any, ...]:
            return trial[0] + 1, *step(jax.random.fold_in(key, trial[0]), trial[1])

        first = jnp.int32(0), start(key), no, no
        steps, _, timed_out, _ = jax.lax.while_loop(going, advance, first)
        return steps * timed_out

    lengths = np.asarray(jax.jit(lambda: jax.lax.map(length, np.arange(_TRIALS)))())
    return lengths[lengths > 0]


def step_limit(name: str, declared: int, lengths: np.ndarray) -> int:
    """Return a step limit that is at least `declared`, and at least each of the trials' `lengths`.

    Short trials never lower the limit, because the environment's rule may give a better policy more
    time.
    """
    longest = int(lengths.max(initial=0))
    if longest > declared:
        return longest if lengths.min() == longest else min(4 * longest, MAX_EPISODE_STEPS)
    if declared < 2:
        raise InputError(f"{name}'s params.max_steps_in_episode must be at least 2, not 1.")
    return declared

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
    """The lengths of those that time out among a few episodes.

    `start(key)` gives a state, and `step(key, state)` the next, whether it timed out, and whether
    the trial is spoilt. XLA drops the physics from this loop if the rule does not read it.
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
    """A limit that cuts short neither the `declared` length nor episodes with these `lengths`.

    It is never below the declared one, since the rule may spare a better policy than the trials'.
    """
    longest = int(lengths.max(initial=0))
    if longest > declared:
        return longest if lengths.min() == longest else min(4 * longest, MAX_EPISODE_STEPS)
    if declared < 2:
        raise InputError(f"{name}'s params.max_steps_in_episode must be at least 2, not 1.")
    return declared

"""Whole episodes that all take each step together, which is how a run validates.

Only their returns are kept, and their noise is drawn a block of steps at a time. So a step takes
few kernels, and a GPU waits for the host only between blocks.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from rwojax.evaluation.source_episodes import Episode, SourceEpisodes, StepDraws
from rwojax.policies.controller import Controller
from rwojax.rl.scanning import packed_scan

_LONGEST_BLOCK = 250  # steps


def _block_draws(steps: int, move_size: int, block: jax.Array, key: jax.Array) -> StepDraws:
    """The draws [steps, ...] of one episode, which has `key`, in the `block` with that number."""
    keys = jax.random.split(jax.random.fold_in(key, block), steps + 2)
    normal = jax.random.normal(keys[-1], (steps, move_size + 1), jnp.float32)
    return StepDraws(keys[:steps], normal, jax.random.uniform(keys[-2], (steps,), jnp.float32))


def lockstep_returns(
    source: SourceEpisodes, controller: Controller, packed: bool = False
) -> jax.Array:
    """Return the return [episodes] of each of `source`'s episodes. `packed` suits an accelerator.

    The episodes start from the same states as in `source.outcomes`, but then draw different noise.
    Lap mode is not supported, because it has no step limit.
    """
    indices = jnp.arange(source.count)
    blocks = math.ceil(source.step_limit / _LONGEST_BLOCK)
    steps = math.ceil(source.step_limit / blocks)
    starts = jax.vmap(functools.partial(source.start, controller))(indices)
    scan: Callable = packed_scan if packed else jax.lax.scan

    def carried(episode: Episode, total: jax.Array, done: jax.Array) -> tuple:
        """Keep only what a later step reads, so that XLA can drop the other computations."""
        observation = episode.observation if controller.observe == "state" else None
        return episode.env_state, observation, episode.feedback, episode.memory, total, done

    def step(carry: tuple, draws: StepDraws) -> tuple[tuple, None]:
        env_state, observation, feedback, memory, total, done = carry
        before = starts._replace(
            env_state=env_state, observation=observation, feedback=feedback, memory=memory
        )
        after, reward = jax.vmap(functools.partial(source.step_with, controller))(
            indices, before, draws
        )
        return carried(after, jnp.where(done, total, total + reward), done | after.done), None

    def play_block(carry: tuple, block: jax.Array) -> tuple:
        draw = functools.partial(_block_draws, steps, controller.task.move_size, block)
        return scan(step, carry, jax.vmap(draw, out_axes=1)(starts.key))[0]

    def unless_over(carry: tuple, block: jax.Array) -> tuple[Any, None]:
        return jax.lax.cond(carry[-1].all(), lambda *_: carry, play_block, carry, block), None

    first = carried(starts, starts.outcome["return"], starts.done)
    return jax.lax.scan(unless_over, first, jnp.arange(blocks))[0][-2]

"""Run every environment for one window of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

from rwojax.rl.scanning import packed_scan
from rwojax.rl.types import Agent, Carry, Env, Layout, Noise, Observation, Outcome, Trajectory
from rwojax.rl.wrappers import where

_MAX_STARTS_BYTES = 256 << 20
_FEW_ENVS = 1024  # with fewer environments, many steps end no episode


class Window(NamedTuple):
    envs: int  # on all devices together
    steps: int
    reset_interval: int = 1  # the steps that share one drawn start state, since resets can be slow


class RolloutState(NamedTuple):
    env: Any  # the environments' state, a tree of arrays [N, ...]
    carry: Carry


class Draws(NamedTuple):
    noise: Noise  # each field is [T, N]
    reset_key: jax.Array  # [T, N]
    action_noise: jax.Array  # [T, N, A], standard normal


def split_each(keys: jax.Array) -> jax.Array:
    return jax.vmap(jax.random.split, out_axes=1)(keys)  # [N] -> [2, N]


def draw(keys: jax.Array, steps: int, move_size: int) -> Draws:
    """Draw a window's randomness at once, for speed. `keys` [N] make it the same on any devices."""

    def for_one(key: jax.Array) -> Draws:
        keys = jax.random.split(key, 2 * steps + 2)
        normal = jax.random.normal(keys[-1], (steps, move_size + 1), jnp.float32)
        uniform = jax.random.uniform(keys[-2], (steps,), jnp.float32)
        return Draws(Noise(keys[:steps], normal[:, 0], uniform), keys[steps:-2], normal[:, 1:])

    return jax.vmap(for_one, out_axes=1)(keys)


def initial_carry(agent: Agent, envs: int) -> Carry:
    return Carry(agent.network.initial_memory((envs,)), agent.features.initial_summary((envs,)))


def think(agent: Agent, params: Any, carry: Carry, seen: Any) -> tuple[Carry, jax.Array, jax.Array]:
    """Return the next carry, the inputs [N, F], and the hidden state [N, H] that the heads read."""
    summary, inputs = agent.features.read(carry.summary, seen)
    memory, hidden = agent.network.step(params, carry.memory, inputs)
    chex.assert_rank(hidden, 2)
    return Carry(memory, summary), inputs, hidden


def act(
    agent: Agent, params: Any, dither: jax.Array, carry: Carry, now: Observation, noise: jax.Array
) -> tuple[Carry, jax.Array, dict[str, jax.Array]]:
    """Return the next carry, the move [N, A], and the actor's fields of the `Trajectory`."""
    carry, inputs, hidden = think(agent, params, carry, now.seen)
    distribution = agent.network.distribution(params, hidden).dithered(dither)
    sample = distribution.sample(jnp, noise)
    chex.assert_equal_shape([sample, noise])
    record = {
        "inputs": inputs,
        "state": now.state,
        "hidden": hidden,
        "sample": sample,
        # NaN without action noise. A packed scan would leak that NaN into an analytic gradient.
        "log_prob": jax.lax.stop_gradient(distribution.log_prob(jnp, sample)),
        "action_scale": agent.features.action_scale(now.seen),
    }
    return carry, agent.features.move(now.seen, sample), record


def trajectory_row(record: dict, outcome: Outcome, carry: Carry, after: Observation) -> Trajectory:
    return Trajectory(**record, **outcome._asdict(), ending=(carry, after))


def _starts_ahead(env: Env, keys: jax.Array, interval: int, layout: Layout) -> Any:
    """Return the start states [K, N] of a window's new episodes, or None to reset as needed."""
    if interval > 1:
        return jax.vmap(env.reset)(keys[::interval])
    if not layout.accelerated:
        return None
    shapes = jax.tree.leaves(jax.eval_shape(jax.vmap(env.reset), keys))
    fits = sum(leaf.size * leaf.dtype.itemsize for leaf in shapes) <= _MAX_STARTS_BYTES
    return jax.vmap(env.reset)(keys) if fits else None


def rollout(
    env: Env,
    agent: Agent,
    window: Window,
    layout: Layout,
    params: Any,
    dither: jax.Array,
    state: RolloutState,
    draws: Draws,
    before_step: Callable = lambda *same: same,  # (state, move) -> both; may alter their gradients
) -> tuple[RolloutState, Trajectory]:
    """Return the state after `draws`, and the trajectory. Gradients flow if `env` keeps them."""
    starts = _starts_ahead(env, draws.reset_key, window.reset_interval, layout)
    start_index = np.arange(window.steps, dtype=np.uint32) // window.reset_interval

    def step(state: RolloutState, row: tuple[Draws, jax.Array]) -> tuple[RolloutState, Trajectory]:
        draws, index = row
        now = env.observe(state.env)
        carry, move, record = act(agent, params, dither, state.carry, now, draws.action_noise)
        (env_state, carry), move = before_step(RolloutState(state.env, carry), move)
        env_state, outcome = env.step(draws.noise, env_state, move)
        chex.assert_shape(list(outcome), (len(move),))

        def restart(state: RolloutState) -> RolloutState:
            if starts is None:
                start = env.reset(draws.reset_key)
            else:
                start = jax.tree.map(lambda leaf: leaf[index if len(leaf) > 1 else 0], starts)
            return where(outcome.done, RolloutState(start, initial_carry(agent, len(move))), state)

        state = RolloutState(env_state, carry)
        if layout.accelerated or window.envs >= _FEW_ENVS:
            state = restart(state)
        else:  # on a CPU a branch is free, so skip the reset if no episode ended
            any_done = layout.pmax(outcome.done.any().astype(jnp.int32)) > 0
            state = jax.lax.cond(any_done, restart, lambda state: state, state)
        return state, trajectory_row(record, outcome, carry, env.observe(env_state))

    scan: Callable = packed_scan if layout.accelerated else jax.lax.scan
    return scan(step, state, (draws, start_index))

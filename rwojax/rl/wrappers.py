"""Wrappers that hide the state from the actor. Each keeps the wrapped env's state as `inner`.

A typical stack: `repeated(reward_only(time_limit(from_gymnax(...), ...), ...), repeat)`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rwojax.core import trees
from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.core.history import History
from rwojax.rl.types import Env, Noise, Observation, Outcome

_SENSOR_STREAM = 2**31 - 1  # far above the index of any key that an environment splits off


def where(mask: jax.Array, chosen: Any, other: Any) -> Any:
    """`chosen` where `mask` [N] holds, and `other` elsewhere. They are trees of arrays [N, ...]."""
    return jax.tree.map(lambda *pair: trees.where(jnp, mask, *pair), chosen, other)


class Physics(NamedTuple):
    physics: Any
    observation: jax.Array


def from_gymnax(
    source: Any, params: Any, to_action: Callable, fails: Callable | None, times_out: bool
) -> Env:
    """Return N copies of the gymnax environment `source`, whose actor sees the true state.

    Episodes also terminate where `fails(observation)`. `times_out` enables `source.is_truncated`.
    """

    def reset(keys: jax.Array) -> Physics:
        observation, physics = jax.vmap(source.reset_env, (0, None))(keys, params)
        return Physics(physics, observation)

    def step(noise: Noise, state: Physics, move: jax.Array) -> tuple[Physics, Outcome]:
        step_each = jax.vmap(source.step_env, (0, 0, 0, None))
        results = step_each(noise.key, state.physics, to_action(move), params)
        observation, physics, reward, terminated, _ = results
        if fails:
            terminated |= fails(observation)
        truncated = source.is_truncated(physics, params) if times_out else False
        return Physics(physics, observation), Outcome(reward, terminated, ~terminated & truncated)

    return Env(reset, step, lambda state: Observation(state.observation, state.observation))


class Timed(NamedTuple):
    inner: Any
    steps_left: jax.Array
    episode_return: jax.Array


def time_limit(env: Env, steps: int) -> Env:
    """Time episodes out after `steps` steps, and add up each episode's return."""

    def reset(keys: jax.Array) -> Timed:
        steps_left = jnp.full(len(keys), steps, jnp.int32)
        return Timed(env.reset(keys), steps_left, jnp.zeros(len(keys), jnp.float32))

    def step(noise: Noise, state: Timed, move: jax.Array) -> tuple[Timed, Outcome]:
        inner, (reward, terminated, timed_out, _) = env.step(noise, state.inner, move)
        state = Timed(inner, state.steps_left - 1, state.episode_return + reward)
        timed_out |= (state.steps_left == 0) & ~terminated
        return state, Outcome(reward, terminated, timed_out, state.episode_return)

    return Env(reset, step, lambda state: env.observe(state.inner))


def staggered(state: Any, key: jax.Array, unit: int = 1) -> Any:
    """Shorten the first episodes by random multiples of `unit` steps, so a window mixes stages."""
    if not isinstance(state, Timed):
        return state._replace(inner=staggered(state.inner, key, unit))
    head_start = jax.random.randint(key, state.steps_left.shape, 0, state.steps_left, jnp.int32)
    return state._replace(steps_left=state.steps_left - head_start // unit * unit)


def draw_lots(sensor: Conditions, reset_key: jax.Array) -> jax.Array | None:
    """Draw a new episode's `Feedback.lots`, independently of the reset that uses `reset_key`."""
    if not sensor.lot_count:
        return None
    key = jax.random.fold_in(reset_key, _SENSOR_STREAM)
    return jax.random.uniform(key, (sensor.lot_count,), jnp.float32)


class Sensed(NamedTuple):
    inner: Any
    feedback: Feedback


def reward_only(env: Env, sensor: Conditions, move_size: int) -> Env:
    """The paper's observation: the actor sees a `History` of its moves and their readings."""

    def reset(keys: jax.Array) -> Sensed:
        lots = jax.vmap(lambda key: draw_lots(sensor, key))(keys)
        return Sensed(env.reset(keys), Feedback.initial(jnp, sensor, move_size, keys.shape, lots))

    def step(noise: Noise, state: Sensed, move: jax.Array) -> tuple[Sensed, Outcome]:
        inner, outcome = env.step(noise, state.inner, move)
        faults = noise.normal, noise.uniform
        feedback = state.feedback.after(jnp, sensor, move, outcome.reward, faults)
        return Sensed(inner, feedback), outcome

    def observe(state: Sensed) -> Observation:
        return env.observe(state.inner)._replace(seen=state.feedback.history)

    return Env(reset, step, observe)


def noise_within(noise: Noise, repeat: int) -> Noise:
    """Return the noise [repeat, N] of each step for which a move is held."""

    def for_one(key: jax.Array) -> Noise:
        keys = jax.random.split(key, repeat + 2)
        normal = jax.random.normal(keys[-1], (repeat,), jnp.float32)
        return Noise(keys[:repeat], normal, jax.random.uniform(keys[-2], (repeat,), jnp.float32))

    return jax.vmap(for_one, out_axes=1)(noise.key)


class Repeated(NamedTuple):
    inner: Any
    decisions: History | None  # one entry for each move, with its mean reading; None if no sensor


def repeated(env: Env, repeat: int) -> Env:
    """Hold each move for `repeat` steps, or until the episode ends. It earns their mean reward."""

    def reset(keys: jax.Array) -> Repeated:
        inner = env.reset(keys)
        seen = env.observe(inner).seen
        return Repeated(inner, seen if isinstance(seen, History) else None)

    def step(noise: Noise, state: Repeated, move: jax.Array) -> tuple[Repeated, Outcome]:
        def hold(carry: tuple, noise: Noise) -> tuple[tuple, None]:
            inner, so_far, steps, readings = carry
            inner, outcome = env.step(noise, inner, move)
            summed = outcome._replace(reward=so_far.reward + outcome.reward)
            reading = 0 if state.decisions is None else env.observe(inner).seen.reward
            return where(so_far.done, carry, (inner, summed, steps + 1, readings + reading)), None

        zero, no = jnp.zeros(len(move), jnp.float32), jnp.zeros(len(move), bool)
        start = state.inner, Outcome(zero, no, no, zero), zero, zero
        inner, total, steps, readings = jax.lax.scan(hold, start, noise_within(noise, repeat))[0]
        if (decisions := state.decisions) is not None:
            decisions = decisions.extended(readings / steps, move)
        # Steps lost to a termination count as 0. Steps past a time-out are left out of the mean.
        reward = total.reward / jnp.where(total.terminated, repeat, steps)
        return Repeated(inner, decisions), total._replace(reward=reward)

    def observe(state: Repeated) -> Observation:
        shown = env.observe(state.inner)
        return shown if state.decisions is None else shown._replace(seen=state.decisions)

    return Env(reset, step, observe)

"""Run every environment for one window of steps."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rwojax.algorithms.state import Actors, Metrics, Setup
from rwojax.core.conditions import RewardSensor
from rwojax.core.history import History
from rwojax.networks.memories.lstm import Memory
from rwojax.runtime.scanning import packed_scan

_MAX_STARTS_BYTES = 256 << 20


class Draws(NamedTuple):
    """All the randomness of a window, drawn at once because that is cheaper. Shapes are [T, N]."""

    step_key: jax.Array
    reset_key: jax.Array
    action_noise: jax.Array  # [T, N, A]
    reward_normal: jax.Array
    reward_uniform: jax.Array


class Window(NamedTuple):
    """What happened in a window. Shapes start with [T, N]."""

    inputs: jax.Array  # [T, N, F]
    observation: jax.Array  # [T, N, O], before the step
    summary: jax.Array  # [T, N, H], which the heads read
    sample: jax.Array  # [T, N, A], before clipping
    log_prob: jax.Array
    reach: jax.Array  # the unit of the sample
    reward: jax.Array  # the true one
    straying: jax.Array  # after the step
    done: jax.Array
    end_value: jax.Array  # where done: of the final state after a time-out, else of no more reward
    episode_return: jax.Array  # so far


def draw(setup: Setup, keys: jax.Array) -> Draws:
    """A window's randomness from `keys` [N, 2]."""
    steps, move_size = setup.config.window, setup.task.move_size

    def for_one(key: jax.Array) -> Draws:
        keys = jax.random.split(key, 2 * steps + 2)
        normal = jax.random.normal(keys[-1], (steps, move_size + 1))
        uniform = jax.random.uniform(keys[-2], (steps,))
        return Draws(keys[:steps], keys[steps:-2], normal[:, 1:], normal[:, 0], uniform)

    return jax.vmap(for_one, out_axes=1)(keys)


def _starts(setup: Setup, env_params: Any, keys: jax.Array) -> tuple[jax.Array, Any]:
    """The observation and the environment's state after a reset with each of `keys` [N, 2]."""
    return jax.vmap(setup.env.reset_env, (0, None))(keys, env_params)


def _actors_at(setup: Setup, env_params: Any, observation: jax.Array, env_state: Any) -> Actors:
    config, batch = setup.config, (len(observation),)
    return Actors(
        env_state=env_state,
        observation=observation,
        sensor=RewardSensor.blank(jnp, config, batch),
        history=History.blank(jnp, setup.task.move_size, batch),
        memory=Memory.blank(jnp, config.memory_size, batch),
        steps_left=jnp.full(batch, setup.episode_steps, jnp.int32),
        episode_return=jnp.zeros(batch),
    )


def fresh_actors(setup: Setup, env_params: Any, keys: jax.Array) -> Actors:
    """Actors at the start of new episodes, one for each of `keys` [N, 2]."""
    return _actors_at(setup, env_params, *_starts(setup, env_params, keys))


def _starts_ahead(setup: Setup, env_params: Any, keys: jax.Array) -> Any:
    """`_starts` for a whole window's `keys` [T, N, 2], or None if they would fill the memory."""
    starts = jax.vmap(functools.partial(_starts, setup, env_params))
    size = sum(
        leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(jax.eval_shape(starts, keys))
    )
    return starts(keys) if size <= _MAX_STARTS_BYTES else None


def next_value(setup: Setup, params: Any, actors: Actors) -> jax.Array:
    """The critic's value [N] of where the actors now are, their latest input included."""
    network = setup.bind(params)
    _, summary = network.step(actors.memory, setup.inputs(actors))
    return network.value(summary, setup.scaled(actors.observation))


def _where(mask: jax.Array, chosen: Any, other: Any) -> Any:
    def select(first: jax.Array, second: jax.Array) -> jax.Array:
        return jnp.where(jnp.expand_dims(mask, tuple(range(1, first.ndim))), first, second)

    return jax.tree.map(select, chosen, other)


def _valued_time_outs(
    setup: Setup,
    params: Any,
    actors: Actors,
    endings: dict[str, Any],
    timed_out: jax.Array,
    end_value: jax.Array,
) -> jax.Array:
    """`end_value` [T, N], but where `timed_out` the value of the actors before their reset.

    `endings` holds the fields of `actors` that the critic reads, as they were after each step.
    A round values each environment's next time-out. They are a whole episode apart, so this
    usually costs one pass of the network, and not one a step.
    """
    steps, envs = timed_out.shape

    def value_next(_: Any, carry: tuple) -> tuple[jax.Array, jax.Array]:
        waiting, end_value = carry
        step = waiting.argmax(axis=0)
        ended = actors._replace(**jax.tree.map(lambda leaf: leaf[step, jnp.arange(envs)], endings))
        valued = waiting & (jnp.arange(steps)[:, None] == step)
        return waiting & ~valued, jnp.where(valued, next_value(setup, params, ended), end_value)

    rounds = math.ceil(steps / setup.episode_steps)
    return jax.lax.fori_loop(0, rounds, value_next, (timed_out, end_value))[1]


def rollout(
    setup: Setup,
    env_params: Any,
    params: Any,
    dither: jax.Array,
    actors: Actors,
    draws: Draws,
    on_move: Callable[[jax.Array], jax.Array] = lambda move: move,
) -> tuple[Actors, Window]:
    """Step `actors` through `draws`. Gradients flow through it if the environment keeps them.

    Every move [N, A] passes through `on_move`, where `analytic` limits its gradient.
    """
    config, task, env = setup.config, setup.task, setup.env

    def restart(actors: Actors, keys: jax.Array, done: jax.Array) -> Actors:
        return _where(done, fresh_actors(setup, env_params, keys), actors)

    def reset(actors: Actors, keys: jax.Array, starts: Any, done: jax.Array) -> Actors:
        if starts is not None:
            return _where(done, _actors_at(setup, env_params, *starts), actors)
        if setup.accelerated or config.large_batch:
            return restart(actors, keys, done)
        # With few environments, many steps end no episode, and a CPU skips their resets for free.
        any_done = setup.largest_of_runs(done.any().astype(jnp.int32)) > 0
        return jax.lax.cond(any_done, restart, lambda actors, *_: actors, actors, keys, done)

    def step(before: Actors, row: tuple) -> tuple[Actors, tuple]:
        draws, starts = row
        network, inputs = setup.bind(params), setup.inputs(before)
        memory, summary = network.step(before.memory, inputs)
        distribution = network.act(summary, dither)
        sample = distribution.mean + distribution.std * draws.action_noise
        move = on_move(setup.features.move(jnp, before.history, sample, config.sway))
        observation, env_state, reward, terminated, _ = jax.vmap(env.step_env, (0, 0, 0, None))(
            draws.step_key, before.env_state, task.to_action(jnp, move), env_params
        )
        sensor = before.sensor.measure(
            jnp, config, reward, draws.reward_normal, draws.reward_uniform
        )
        after = Actors(
            env_state=env_state,
            observation=observation,
            sensor=sensor,
            history=before.history.extended(sensor.reading, move),
            memory=memory,
            steps_left=before.steps_left - 1,
            episode_return=before.episode_return + reward,
        )
        straying = task.straying(jnp, observation)
        if config.cutoff:
            terminated |= straying > config.cutoff
        timed_out = (after.steps_left == 0) & ~terminated
        done = terminated | timed_out
        window = Window(
            inputs=inputs,
            observation=before.observation,
            summary=summary,
            sample=sample,
            # With no noise it is NaN, which a packed scan would let into `analytic`'s gradient.
            log_prob=jax.lax.stop_gradient(distribution.log_prob(sample)),
            reach=setup.features.reach(jnp, before.history),
            reward=reward,
            straying=straying,
            done=done,
            end_value=jnp.full(done.shape, task.training_reward(0.0), jnp.float32),
            episode_return=after.episode_return,
        )
        ending = after.history, after.observation, after.memory.cell
        return reset(after, draws.reset_key, starts, done), (window, ending, timed_out)

    starts = _starts_ahead(setup, env_params, draws.reset_key) if setup.accelerated else None
    scan: Callable = packed_scan if setup.accelerated else jax.lax.scan
    actors, (window, (history, observation, cell), timed_out) = scan(step, actors, (draws, starts))
    memory = Memory(cell, window.summary if config.memory_size else cell)
    endings = {"history": history, "observation": observation, "memory": memory}
    known = jax.lax.stop_gradient((params, actors, endings))
    end_value = _valued_time_outs(setup, *known, timed_out, window.end_value)
    return actors, window._replace(end_value=end_value)


def episode_metrics(window: Window) -> Metrics:
    """Means over the window's steps, from which the log works out the return of an episode."""
    return {
        "reward": window.reward.mean(),
        "ended": window.done.mean(),
        "ended_return": jnp.where(window.done, window.episode_return, 0.0).mean(),
    }

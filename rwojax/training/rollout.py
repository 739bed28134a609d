"""Run every environment for one window of steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rwojax.conditions import RewardSensor
from rwojax.history import History
from rwojax.networks.lstm import Memory
from rwojax.training.state import Actors, Metrics, Setup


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


def fresh_actors(setup: Setup, env_params: Any, keys: jax.Array) -> Actors:
    """Actors at the start of new episodes, one for each of `keys` [N, 2]."""
    config, batch = setup.config, (len(keys),)
    observation, env_state = jax.vmap(setup.env.reset_env, (0, None))(keys, env_params)
    limit = config.episode_steps or env_params.max_steps_in_episode
    return Actors(
        env_state=env_state,
        observation=observation,
        sensor=RewardSensor.blank(jnp, config, batch),
        history=History.blank(jnp, setup.task.move_size, batch),
        memory=Memory.blank(jnp, config.memory_size, batch),
        steps_left=jnp.full(batch, limit, jnp.int32),
        episode_return=jnp.zeros(batch),
    )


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
    setup: Setup, params: Any, afters: Actors, timed_out: jax.Array, end_value: jax.Array
) -> jax.Array:
    """`end_value` [T, N], but where `timed_out` the value of `afters`: the actors before the reset.

    A round values each environment's next time-out. There is seldom more than one in a window,
    so this costs one pass of the network, and not one a step.
    """
    steps, envs = timed_out.shape

    def value_next(carry: tuple) -> tuple[jax.Array, jax.Array]:
        waiting, end_value = carry
        step = waiting.argmax(axis=0)
        actors = jax.tree.map(lambda leaf: leaf[step, jnp.arange(envs)], afters)
        valued = waiting & (jnp.arange(steps)[:, None] == step)
        return waiting & ~valued, jnp.where(valued, next_value(setup, params, actors), end_value)

    return jax.lax.while_loop(lambda carry: carry[0].any(), value_next, (timed_out, end_value))[1]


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

    def step(before: Actors, draws: Draws) -> tuple[Actors, tuple]:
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
        # Many steps end no episode, and then skip the resets.
        any_done = setup.largest_of_runs(done.any().astype(jnp.int32)) > 0
        actors = jax.lax.cond(
            any_done, restart, lambda actors, *_: actors, after, draws.reset_key, done
        )
        window = Window(
            inputs=inputs,
            observation=before.observation,
            summary=summary,
            sample=sample,
            log_prob=distribution.log_prob(sample),
            reach=setup.features.reach(jnp, before.history),
            reward=reward,
            straying=straying,
            done=done,
            end_value=jnp.full(done.shape, task.training_reward(0.0), jnp.float32),
            episode_return=after.episode_return,
        )
        return actors, (window, after, timed_out)

    actors, (window, afters, timed_out) = jax.lax.scan(step, actors, draws)
    # Only the memory's cell need be stored for this, since its output is the summary.
    if config.memory_size:
        afters = afters._replace(memory=afters.memory._replace(output=window.summary))
    known = jax.lax.stop_gradient((params, afters))
    end_value = _valued_time_outs(setup, *known, timed_out, window.end_value)
    return actors, window._replace(end_value=end_value)


def episode_metrics(window: Window) -> Metrics:
    """Means over the window's steps, from which the log works out the return of an episode."""
    return {
        "reward": window.reward.mean(),
        "ended": window.done.mean(),
        "ended_return": jnp.where(window.done, window.episode_return, 0.0).mean(),
    }

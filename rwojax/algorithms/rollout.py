"""Run every environment for one window of steps."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.algorithms import losses
from rwojax.algorithms.state import Metrics, RolloutState, Setup
from rwojax.algorithms.stepping import repeated_steps, task_step, where
from rwojax.core.feedback import Feedback
from rwojax.evaluation.source_episodes import draw_lots
from rwojax.runtime.memory import size_of
from rwojax.runtime.scanning import packed_scan

_MAX_STARTS_BYTES = 256 << 20


class Draws(NamedTuple):
    """All the randomness of a window, drawn at once because that is cheaper. Shapes are [T, N]."""

    step_key: jax.Array
    reset_key: jax.Array
    action_noise: jax.Array  # [T, N, A]
    reward_normal: jax.Array
    reward_uniform: jax.Array


class Trajectory(NamedTuple):
    """What happened in a window. Shapes start with [T, N]."""

    inputs: jax.Array  # [T, N, F]
    observation: jax.Array  # [T, N, O], before the step
    hidden: jax.Array  # [T, N, H], which the heads read
    sample: jax.Array  # [T, N, A], before clipping
    log_prob: jax.Array
    action_scale: jax.Array  # the unit of the sample
    reward: jax.Array  # the true one
    tracking_error: jax.Array  # after the step
    done: jax.Array
    end_value: jax.Array  # where done: of the final state after a time-out, else of no more reward
    episode_return: jax.Array  # so far


def split_each(keys: jax.Array) -> jax.Array:
    """Two keys [2, N] from each of `keys` [N]."""
    return jax.vmap(jax.random.split, out_axes=1)(keys)


def draw(setup: Setup, keys: jax.Array) -> Draws:
    """A window's randomness from `keys` [N]."""
    steps, move_size = setup.config.window, setup.task.move_size

    def for_one(key: jax.Array) -> Draws:
        keys = jax.random.split(key, 2 * steps + 2)
        normal = jax.random.normal(keys[-1], (steps, move_size + 1), jnp.float32)
        uniform = jax.random.uniform(keys[-2], (steps,), jnp.float32)
        return Draws(keys[:steps], keys[steps:-2], normal[:, 1:], normal[:, 0], uniform)

    return jax.vmap(for_one, out_axes=1)(keys)


def _starts(setup: Setup, env_params: Any, keys: jax.Array) -> tuple[jax.Array, Any, Any]:
    """The observation, environment's state and sensor's lots after a reset with `keys` [N]."""
    lots = jax.vmap(functools.partial(draw_lots, setup.config))(keys)
    if setup.replays:
        return env_params.start, jnp.zeros(len(keys), bool), lots
    observation, env_state = jax.vmap(setup.env.reset_env, (0, None))(keys, env_params)
    return observation, env_state, lots


def _state_at(
    setup: Setup, params: Any, observation: jax.Array, env_state: Any, lots: Any
) -> RolloutState:
    batch = (len(observation),)
    feedback = Feedback.initial(jnp, setup.config, setup.task.move_size, batch, lots)
    return RolloutState(
        env_state=env_state,
        observation=observation,
        feedback=feedback,
        memory=setup.network(params).initial_memory(batch),
        steps_left=jnp.full(batch, setup.episode_steps, jnp.int32),
        episode_return=jnp.zeros(batch, jnp.float32),
        decisions=feedback.history if setup.config.action_repeat > 1 else None,
        summary=setup.features.initial_summary(jnp, setup.task.move_size, batch),
    )


def reset_envs(setup: Setup, env_params: Any, params: Any, keys: jax.Array) -> RolloutState:
    """The state at the start of new episodes, one for each of `keys` [N]."""
    return _state_at(setup, params, *_starts(setup, env_params, keys))


def _starts_ahead(setup: Setup, env_params: Any, keys: jax.Array) -> Any:
    """The starts [K, N] of a window with `keys` [T, N], or None to make them step by step.

    One start serves `reset_interval` steps, since a reset can cost far more than a step does.
    """
    starts = jax.vmap(functools.partial(_starts, setup, env_params))
    if setup.reset_interval > 1:
        return starts(keys[:: setup.reset_interval])
    if setup.accelerated and size_of(jax.eval_shape(starts, keys)) <= _MAX_STARTS_BYTES:
        return starts(keys)
    return None


def next_value(setup: Setup, params: Any, state: RolloutState) -> jax.Array:
    """The critic's value [N] of where the environments now are, their latest input included."""
    network = setup.network(params)
    _, hidden = network.step(state.memory, setup.inputs(state)[1])
    return network.value(hidden, setup.task.scaled(state.observation))


def _valued_time_outs(
    setup: Setup,
    params: Any,
    state: RolloutState,
    endings: dict[str, Any],
    timed_out: jax.Array,
    end_value: jax.Array,
) -> jax.Array:
    """`end_value` [T, N], but where `timed_out` the value of the state before its reset.

    `endings` holds the fields of `state` that the critic reads, as they were after each step.
    A round values each environment's next time-out. They are a whole episode apart, so this
    usually costs one pass of the network, and not one a step.
    """
    steps, envs = timed_out.shape

    def value_next(_: Any, carry: tuple) -> tuple[jax.Array, jax.Array]:
        waiting, end_value = carry
        step = waiting.argmax(axis=0)
        ended = state._replace(**jax.tree.map(lambda leaf: leaf[step, jnp.arange(envs)], endings))
        valued = waiting & (jnp.arange(steps)[:, None] == step)
        return waiting & ~valued, jnp.where(valued, next_value(setup, params, ended), end_value)

    rounds = math.ceil(steps / math.ceil(setup.episode_steps / setup.config.action_repeat))
    needed = timed_out.sum(axis=0).max() if setup.times_itself_out else rounds
    return jax.lax.fori_loop(0, needed, value_next, (timed_out, end_value))[1]


class Decision(NamedTuple):
    state: RolloutState  # with the actor's next memory and summary
    inputs: jax.Array
    hidden: jax.Array
    sample: jax.Array
    log_prob: jax.Array
    move: jax.Array


def decide(
    setup: Setup, params: Any, dither: jax.Array, state: RolloutState, noise: jax.Array
) -> Decision:
    """The actor's part of a step. `noise` [N, A] is standard normal."""
    network = setup.network(params)
    summary, inputs = setup.inputs(state)
    memory, hidden = network.step(state.memory, inputs)
    mean, std = network.gaussian(hidden, dither)
    sample = mean + std * noise
    # With no noise it is NaN, which a packed scan would let into `analytic`'s gradient.
    log_prob = jax.lax.stop_gradient(losses.log_prob(sample, mean, std))
    move = setup.features.move(jnp, state.history, sample, setup.config.sway)
    decided = state._replace(memory=memory, summary=summary)
    return Decision(decided, inputs, hidden, sample, log_prob, move)


def rollout(
    setup: Setup,
    env_params: Any,
    params: Any,
    dither: jax.Array,
    state: RolloutState,
    draws: Draws,
    on_move: Callable[[jax.Array], jax.Array] = lambda move: move,
) -> tuple[RolloutState, Trajectory]:
    """Step `state` through `draws`. Gradients flow through it if the environment keeps them.

    Every move [N, A] passes through `on_move`, where `analytic` limits its gradient.
    """
    config, task = setup.config, setup.task

    def reset(state: RolloutState, keys: jax.Array, index: Any, done: jax.Array) -> RolloutState:
        def restart(state: RolloutState) -> RolloutState:
            if starts is None:
                start = _starts(setup, env_params, keys)
            else:
                start = jax.tree.map(lambda leaf: leaf[index if len(leaf) > 1 else 0], starts)
            return where(done, _state_at(setup, params, *start), state)

        if setup.accelerated or config.large_batch:
            return restart(state)
        # With few environments, many steps end no episode, and a CPU skips their resets for free.
        any_done = setup.largest_of_runs(done.any().astype(jnp.int32)) > 0
        return jax.lax.cond(any_done, restart, lambda state: state, state)

    def step(before: RolloutState, row: tuple) -> tuple[RolloutState, tuple]:
        draws, start_index, played = row
        decided, inputs, hidden, sample, log_prob, move = decide(
            setup, params, dither, before, draws.action_noise
        )
        # The move that was really made: the features would magnify even a rounding error.
        move, outcomes = (played.move, played.outcomes) if played else (on_move(move), None)
        moving = setup, env_params, decided, move, draws.step_key
        if config.action_repeat > 1:
            after, reward, terminated = repeated_steps(*moving, outcomes)
        else:
            faults = draws.reward_normal, draws.reward_uniform
            outcome = jax.tree.map(lambda leaf: leaf[0], outcomes)
            after, reward, terminated = task_step(*moving, faults, outcome)
        timed_out = (after.steps_left == 0) & ~terminated
        done = terminated | timed_out
        trajectory = Trajectory(
            inputs=inputs,
            observation=before.observation,
            hidden=hidden,
            sample=sample,
            log_prob=log_prob,
            action_scale=setup.features.action_scale(jnp, before.history),
            reward=reward,
            tracking_error=task.tracking_error(jnp, after.observation),
            done=done,
            end_value=jnp.full(done.shape, task.training_reward(0.0), jnp.float32),
            episode_return=after.episode_return,
        )
        # The memory's output is left out, since the trajectory holds it as `hidden`.
        rest = after.memory and after.memory._replace(output=None)
        ending = after.history, after.summary, after.observation, rest
        return reset(after, draws.reset_key, start_index, done), (trajectory, ending, timed_out)

    played = env_params if setup.replays else None
    if played:
        starts = jax.vmap(functools.partial(_starts, setup))(played, draws.reset_key)
    else:
        starts = _starts_ahead(setup, env_params, draws.reset_key)
    start_index = np.arange(len(draws.reset_key), dtype=np.uint32) // setup.reset_interval
    scan: Callable = packed_scan if setup.accelerated else jax.lax.scan
    state, (trajectory, (history, summary, observation, memory), timed_out) = scan(
        step, state, (draws, start_index, played)
    )
    endings = {
        "feedback": Feedback(None, history),
        "decisions": None,
        "summary": summary,
        "observation": observation,
        "memory": memory and memory._replace(output=trajectory.hidden),
    }
    known = jax.lax.stop_gradient((params, state, endings))
    end_value = _valued_time_outs(setup, *known, timed_out, trajectory.end_value)
    return state, trajectory._replace(end_value=end_value)


def episode_metrics(setup: Setup, trajectory: Trajectory) -> Metrics:
    """Means over the task's steps, from which the log works out the return of an episode."""
    repeat = setup.config.action_repeat
    ended_return = jnp.where(trajectory.done, trajectory.episode_return, 0.0)
    return {
        "reward": trajectory.reward.mean(),
        "ended": trajectory.done.mean() / repeat,
        "ended_return": ended_return.mean() / repeat,
    }

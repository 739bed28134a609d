"""Carry out one move in every environment: for a step of the task, or for `action_repeat`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rwojax.algorithms.state import RolloutState, Setup
from rwojax.core import trees

# The state, the reward [N], and whether the episode has terminated [N].
Result = tuple[RolloutState, jax.Array, jax.Array]


class Outcome(NamedTuple):
    """What a Gymnasium environment's step returned. Shapes start with [N]."""

    observation: Any
    reward: Any
    terminated: Any
    truncated: Any


class Played(NamedTuple):
    """A move that the host has carried out. The rollout replays it in place of stepping."""

    move: Any  # [N, A]
    outcomes: Outcome  # [action_repeat, N]
    start: Any  # [N, O]: where an episode ended, the first observation of the next


def where(mask: jax.Array, chosen: Any, other: Any) -> Any:
    """`trees.where` for any pytree, as an environment's state may be."""
    arrays, structure = jax.tree.flatten(chosen)
    pair = tuple(arrays), tuple(jax.tree.leaves(other))
    return jax.tree.unflatten(structure, trees.where(jnp, mask, *pair))


def task_step(
    setup: Setup,
    env_params: Any,
    state: RolloutState,
    move: Any,
    keys: jax.Array,
    faults: tuple,
    outcome: Outcome | None,
) -> Result:
    """One step with `move` [N, A]. `keys` is [N], and `faults` are the sensor's draws."""
    config, task = setup.config, setup.task
    if outcome:
        observation, reward, terminated, env_state = outcome
    else:
        step = jax.vmap(setup.env.step_env, (0, 0, 0, None))
        action = task.to_action(jnp, move)
        observation, env_state, reward, terminated, _ = step(
            keys, state.env_state, action, env_params
        )
    if config.cutoff:
        terminated |= task.tracking_error(jnp, observation) > config.cutoff
    after = state._replace(
        env_state=env_state,
        observation=observation,
        feedback=state.feedback.after(jnp, config, move, reward, faults),
        steps_left=setup.steps_left(state.steps_left, env_state, env_params),
        episode_return=state.episode_return + reward,
    )
    return after, reward, terminated


def repeated_steps(
    setup: Setup,
    env_params: Any,
    state: RolloutState,
    move: jax.Array,
    keys: jax.Array,
    outcomes: Outcome | None,
) -> Result:
    """`action_repeat` steps with one `move`, or fewer where the episode ends.

    The sensor works at every step. The actor's history gains one entry, with the mean reading, as
    in `policies/action_repeat.py`. The reward returned is the mean too.
    """
    repeat = setup.config.action_repeat

    def draw(key: jax.Array) -> tuple:
        keys = jax.random.split(key, repeat + 2)
        normal = jax.random.normal(keys[-1], (repeat,), jnp.float32)
        return keys[:repeat], (normal, jax.random.uniform(keys[-2], (repeat,), jnp.float32))

    def step(carry: tuple, draws: tuple) -> tuple[tuple, None]:
        before, terminated, steps, rewards, readings = carry
        after, reward, ends = task_step(setup, env_params, before, move, *draws)
        stepped = after, ends, steps + 1, rewards + reward, readings + after.feedback.history.reward
        return where(terminated | (before.steps_left == 0), carry, stepped), None

    nothing = jnp.zeros_like(state.feedback.history.reward)
    start = state, nothing.astype(bool), nothing, nothing, nothing
    draws = *jax.vmap(draw, out_axes=1)(keys), outcomes
    after, terminated, steps, rewards, readings = jax.lax.scan(step, start, draws)[0]
    after = after._replace(decisions=state.history.extended(readings / steps, move))
    # The steps that a termination cuts off earn 0, while those past a time-out are unknown.
    return after, rewards / jnp.where(terminated, repeat, steps), terminated

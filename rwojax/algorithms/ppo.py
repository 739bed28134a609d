"""One update of recurrent PPO, on one device's share of the environments."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rwojax.algorithms import losses
from rwojax.algorithms.auxiliary import auxiliary_loss
from rwojax.algorithms.rollout import Window, draw, episode_metrics, next_value, rollout
from rwojax.algorithms.state import Learner, Metrics, Rates, Setup, TrainState
from rwojax.networks.memories.lstm import Memory

_WHOLE_STEPS, _PIECE_STEPS = 16_384, 2048  # a larger minibatch than the first is cut to the second


class Batch(NamedTuple):
    """A window, ready to learn from. Shapes start with [T, N]."""

    memory: Memory  # [1, N, H], before the window's first step
    inputs: Any  # an array [T, N, F], or whatever tree of arrays the network encodes
    observation: jax.Array
    sample: jax.Array
    log_prob: jax.Array
    reach: jax.Array
    done: jax.Array
    advantage: jax.Array  # normalised
    value_target: jax.Array


def make_batch(
    setup: Setup, rates: Rates, params: Any, memory: Memory, window: Window, last_value: jax.Array
) -> Batch:
    """`memory` [N, H] came before the window, and `last_value` [N] comes after it."""
    value = setup.bind(params).value(window.summary, setup.scaled(window.observation))
    # Scaling by 1 - γ keeps values as large as rewards. The actor's reward input is not touched.
    advantage = losses.advantages(
        (1 - rates.discount) * setup.task.training_reward(window.reward),
        value,
        last_value,
        window.done,
        window.end_value,
        rates.discount,
        rates.gae_lambda,
        parallel=setup.accelerated,
    )
    centred = advantage - setup.mean_of_devices(advantage.mean())
    return Batch(
        memory=jax.tree.map(lambda leaf: leaf[None], memory),
        inputs=window.inputs,
        observation=window.observation,
        sample=window.sample,
        log_prob=window.log_prob,
        reach=window.reach,
        done=window.done,
        advantage=centred * jax.lax.rsqrt(setup.mean_of_devices((centred**2).mean()) + 1e-16),
        value_target=advantage + value,
    )


def loss(params: Any, setup: Setup, rates: Rates, batch: Batch) -> tuple[jax.Array, Metrics]:
    network, memory = setup.bind(params), jax.tree.map(lambda leaf: leaf[0], batch.memory)
    summary = network.replay(memory, batch.inputs, batch.done)
    distribution = network.act(summary, rates.dither)
    # While PPO's weight is 0 nothing holds the ratio near 1, so keep it from overflowing.
    log_ratio = jnp.clip(distribution.log_prob(batch.sample) - batch.log_prob, -10.0, 10.0)
    ratio = jnp.exp(log_ratio)
    value = network.value(summary, setup.scaled(batch.observation))
    auxiliary, metrics = auxiliary_loss(
        setup, rates, network, summary, distribution.mean, batch.observation, batch.reach
    )
    metrics |= {
        "policy_loss": losses.clipped_surrogate(ratio, batch.advantage, rates.clip_range),
        "value_loss": losses.squared_error(value, batch.value_target),
        "entropy": distribution.entropy().mean(),
        "action_noise": distribution.std.mean(),
        "approx_kl": (ratio - 1 - log_ratio).mean(),
    }
    policy = metrics["policy_loss"] - rates.entropy_weight * metrics["entropy"]
    total = rates.ppo_weight * policy + rates.value_weight * metrics["value_loss"] + auxiliary
    return total, metrics


def minibatch_members(keys: jax.Array, epochs: int, minibatches: int) -> jax.Array:
    """The environments [epochs × minibatches, N / minibatches] of each gradient step.

    Each group of `minibatches` neighbours deals one environment to each minibatch. No group spans
    two devices, so the minibatches are the same on any number of them.
    """
    lots = jax.vmap(lambda key: jax.random.uniform(key, (epochs,)), out_axes=1)(keys)
    order = jnp.argsort(lots.reshape(epochs, -1, minibatches), axis=-1)
    members = order + jnp.arange(0, len(keys), minibatches)[:, None]
    return members.transpose(0, 2, 1).reshape(epochs * minibatches, -1)


def _piece_count(envs: int, window: int) -> int:
    """How many equal pieces keep a minibatch's activations within a CPU's cache."""
    if envs * window <= _WHOLE_STEPS:
        return 1
    fitting = [size for size in range(1, _PIECE_STEPS // window + 1) if envs % size == 0]
    # Tiny pieces would lose more in overhead than they gain.
    return envs // fitting[-1] if fitting and 4 * fitting[-1] * window >= _PIECE_STEPS else 1


def learn(
    setup: Setup, rates: Rates, learner: Learner, batch: Batch, keys: jax.Array
) -> tuple[Learner, Metrics]:
    """A gradient step on each minibatch of each epoch. `keys` [N, 2] deal out the environments."""

    def step(learner: Learner, members: jax.Array) -> tuple[Learner, Metrics]:
        def slopes(members: jax.Array) -> tuple[Any, Metrics]:
            minibatch = jax.tree.map(lambda leaf: leaf[:, members], batch)
            return jax.grad(loss, has_aux=True)(learner.params, setup, rates, minibatch)

        pieces = 1 if setup.accelerated else _piece_count(len(members), len(batch.done))
        if pieces == 1:
            gradients, metrics = slopes(members)
        else:  # every term is a mean, so equal pieces give the whole minibatch's gradient
            by_piece = jax.lax.map(slopes, members.reshape(pieces, -1))
            gradients, metrics = jax.tree.map(lambda leaf: leaf.mean(axis=0), by_piece)
        return learner.descend(setup, gradients, rates), metrics

    members = minibatch_members(keys, setup.config.epochs, setup.config.minibatches)
    learner, metrics = jax.lax.scan(step, learner, members)
    return learner, jax.tree.map(jnp.mean, metrics)


def update(
    setup: Setup, env_params: Any, rates: Rates, state: TrainState, keys: jax.Array
) -> tuple[TrainState, Metrics]:
    """Collect a window, then learn from it. `keys` is [N, 2]."""
    params = state.learner.params
    rollout_keys, shuffle_keys = jax.vmap(jax.random.split, out_axes=1)(keys)
    draws = draw(setup, rollout_keys)
    actors, window = rollout(setup, env_params, params, rates.dither, state.actors, draws)
    last_value = next_value(setup, params, actors)
    batch = make_batch(setup, rates, params, state.actors.memory, window, last_value)
    learner, metrics = learn(setup, rates, state.learner, batch, shuffle_keys)
    return state._replace(learner=learner, actors=actors), metrics | episode_metrics(window)

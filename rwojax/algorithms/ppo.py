"""One update of recurrent PPO, on one device's share of the environments."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from rwojax.algorithms import losses
from rwojax.algorithms.auxiliary import auxiliary_loss
from rwojax.algorithms.rollout import (
    Draws,
    Trajectory,
    draw,
    episode_metrics,
    next_value,
    rollout,
    split_each,
)
from rwojax.algorithms.state import Hyperparams, Learner, Metrics, Setup, TrainState

_WHOLE_STEPS, _PIECE_STEPS = 4096, 1024  # a larger minibatch than the first is cut to the second


class Batch(NamedTuple):
    """A window, ready to learn from. Shapes start with [T, N]."""

    memory: Any  # [1, N, H], before the window's first step
    steps: Trajectory
    advantage: jax.Array  # normalised
    value_target: jax.Array


def make_batch(
    setup: Setup,
    hparams: Hyperparams,
    params: Any,
    memory: Any,
    trajectory: Trajectory,
    last_value: jax.Array,
) -> Batch:
    """`memory` [N, H] came before the window, and `last_value` [N] comes after it."""
    value = setup.network(params).value(
        trajectory.hidden, setup.task.scaled(trajectory.observation)
    )
    # Scaling by 1 - γ keeps values as large as rewards. The actor's reward input is not touched.
    reward = (1 - hparams.discount) * setup.task.training_reward(trajectory.reward)
    ends, decays = (trajectory.done, trajectory.end_value), (hparams.discount, hparams.gae_lambda)
    advantage = losses.gae(reward, value, last_value, *ends, *decays, parallel=setup.accelerated)
    centred = advantage - setup.mean_of_devices(advantage.mean())
    normalised = centred * jax.lax.rsqrt(setup.mean_of_devices((centred**2).mean()) + 1e-16)
    first = jax.tree.map(lambda leaf: leaf[None], memory)
    return Batch(first, trajectory, normalised, advantage + value)


def loss(
    params: Any, setup: Setup, hparams: Hyperparams, batch: Batch
) -> tuple[jax.Array, Metrics]:
    """PPO's three terms, plus the guidance and belief losses."""
    network, steps = setup.network(params), batch.steps
    hidden = network.unroll(
        jax.tree.map(lambda leaf: leaf[0], batch.memory), steps.inputs, steps.done
    )
    mean, std = network.gaussian(hidden, hparams.dither)
    std = jnp.broadcast_to(std, mean.shape)
    # While PPO's weight is 0 nothing holds the ratio near 1, so keep it from overflowing.
    log_ratio = jnp.clip(losses.log_prob(steps.sample, mean, std) - steps.log_prob, -10.0, 10.0)
    ratio = jnp.exp(log_ratio)
    value = network.value(hidden, setup.task.scaled(steps.observation))
    auxiliary, metrics = auxiliary_loss(setup, hparams, network, hidden, mean, steps)
    metrics |= {
        "policy_loss": losses.clipped_surrogate(ratio, batch.advantage, hparams.clip_range),
        "value_loss": losses.squared_error(value, batch.value_target),
        "entropy": losses.entropy(std),
        "action_noise": std.mean(),
        "approx_kl": (ratio - 1 - log_ratio).mean(),
    }
    policy = metrics["policy_loss"] - hparams.entropy_weight * metrics["entropy"]
    critic = hparams.value_weight * metrics["value_loss"]
    return hparams.ppo_weight * policy + critic + auxiliary, metrics


def minibatch_indices(keys: jax.Array, epochs: int, minibatches: int) -> jax.Array:
    """The environments [epochs × minibatches, N / minibatches] of each gradient step.

    Each group of `minibatches` neighbours deals one environment to each minibatch. No group spans
    two devices, so the minibatches are the same on any number of them.
    """
    lots = jax.vmap(lambda key: jax.random.uniform(key, (epochs,), jnp.float32), out_axes=1)(keys)
    order = jnp.argsort(lots.reshape(epochs, -1, minibatches), axis=-1)
    indices = order + jnp.arange(0, len(keys), minibatches)[:, None]
    return indices.transpose(0, 2, 1).reshape(epochs * minibatches, -1)


def _piece_count(envs: int, window: int) -> int:
    """How many equal pieces keep a minibatch's activations within a CPU's cache."""
    if envs * window <= _WHOLE_STEPS:
        return 1
    fitting = [size for size in range(1, _PIECE_STEPS // window + 1) if envs % size == 0]
    # Tiny pieces would lose more in overhead than they gain.
    return envs // fitting[-1] if fitting and 4 * fitting[-1] * window >= _PIECE_STEPS else 1


def learn(
    setup: Setup, hparams: Hyperparams, learner: Learner, batch: Batch, keys: jax.Array
) -> tuple[Learner, Metrics]:
    """A gradient step on each minibatch of each epoch. `keys` [N] deal out the environments."""

    # A GPU launches a kernel for each array that a loop carries or stores. So the weights travel
    # as one vector, and so do the metrics.
    weights, as_params = ravel_pytree(learner.params)
    names: list[str] = []

    def step(carried: Learner, indices: jax.Array) -> tuple[Learner, jax.Array]:
        learner = carried._replace(params=as_params(carried.params))

        def grads_of(indices: jax.Array) -> tuple[Any, Metrics]:
            minibatch = jax.tree.map(lambda leaf: leaf[:, indices], batch)
            return jax.grad(loss, has_aux=True)(learner.params, setup, hparams, minibatch)

        pieces = 1 if setup.accelerated else _piece_count(len(indices), setup.config.window)
        if pieces == 1:
            grads, metrics = grads_of(indices)
        else:  # every term is a mean, so equal pieces give the whole minibatch's gradient
            by_piece = jax.lax.map(grads_of, indices.reshape(pieces, -1))
            grads, metrics = jax.tree.map(lambda leaf: leaf.mean(axis=0), by_piece)
        learner, names[:] = learner.apply_gradients(setup, grads, hparams), metrics
        carried = learner._replace(params=ravel_pytree(learner.params)[0])
        return carried, jnp.stack([*metrics.values()])

    indices = minibatch_indices(keys, setup.config.epochs, setup.config.minibatches)
    learner, metrics = jax.lax.scan(step, learner._replace(params=weights), indices)
    means = dict(zip(names, metrics.mean(axis=0), strict=True))
    return learner._replace(params=as_params(learner.params)), means


def update_draws(setup: Setup, keys: jax.Array) -> tuple[Draws, jax.Array]:
    """The randomness of an update's window, and the keys [N] that deal out its minibatches."""
    rollout_keys, shuffle_keys = split_each(keys)
    return draw(setup, rollout_keys), shuffle_keys


def update(
    setup: Setup, env_params: Any, hparams: Hyperparams, state: TrainState, keys: jax.Array
) -> tuple[TrainState, Metrics]:
    """Collect a window, then learn from it. `keys` is [N]."""
    params = state.learner.params
    draws, shuffle_keys = update_draws(setup, keys)
    after, trajectory = rollout(setup, env_params, params, hparams.dither, state.rollout, draws)
    last_value = next_value(setup, params, after)
    batch = make_batch(setup, hparams, params, state.rollout.memory, trajectory, last_value)
    learner, metrics = learn(setup, hparams, state.learner, batch, shuffle_keys)
    return state._replace(learner=learner, rollout=after), metrics | episode_metrics(
        setup, trajectory
    )

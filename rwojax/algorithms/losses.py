"""Advantages and losses, each a pure function of arrays."""

import math

import jax
import jax.numpy as jnp
import optax


def gae(
    reward: jax.Array,
    value: jax.Array,
    last_value: jax.Array,
    done: jax.Array,
    end_value: jax.Array,
    discount: jax.Array,
    gae_lambda: jax.Array,
    parallel: bool = False,
) -> jax.Array:
    """GAE (Schulman et al., 2016) [T, N]: A(t) = δ(t) + γλ·A(t+1), cut at the end of an episode.

    δ(t) = r(t) + γ·V(t+1) - V(t). Where `done`, V(t+1) is `end_value`. `last_value` [N]
    follows the window; the other arrays are [T, N]. `parallel` takes log T passes and not T.
    """
    following = jnp.concatenate([value[1:], last_value[None]])
    td_error = reward + discount * jnp.where(done, end_value, following) - value

    decay = jnp.where(done, 0.0, discount * gae_lambda)
    if not parallel:

        def accumulate(later: jax.Array, step: tuple) -> tuple[jax.Array, jax.Array]:
            td_error, decay = step
            advantage = td_error + decay * later
            return advantage, advantage

        return jax.lax.scan(
            accumulate, jnp.zeros_like(last_value), (td_error, decay), reverse=True
        )[1]
    # Each pass doubles the number of terms that have been summed.
    for shift in (1 << power for power in range((len(done) - 1).bit_length())):
        later = jnp.pad(jnp.stack([td_error, decay])[:, shift:], ((0, 0), (0, shift), (0, 0)))
        td_error, decay = td_error + decay * later[0], decay * later[1]
    return td_error


def log_prob(sample: jax.Array, mean: jax.Array, std: jax.Array) -> jax.Array:
    """The Gaussian log-density [...] of `sample` [..., A]."""
    return jax.scipy.stats.norm.logpdf(sample, mean, std).sum(axis=-1)


def entropy(std: jax.Array) -> jax.Array:
    """The mean entropy of Gaussians with `std` [..., A]."""
    return (jnp.log(std) + math.log(2 * math.pi * math.e) / 2).sum(axis=-1).mean()


def clipped_surrogate(ratio: jax.Array, advantage: jax.Array, clip_range: jax.Array) -> jax.Array:
    """PPO's loss, -mean min(ρA, clip(ρ, 1-ε, 1+ε)·A), for `ratio` and `advantage` [...]."""
    clipped = jnp.clip(ratio, 1 - clip_range, 1 + clip_range)
    return -jnp.minimum(ratio * advantage, clipped * advantage).mean()


def squared_error(prediction: jax.Array, target: jax.Array) -> jax.Array:
    """mean (prediction - target)²: the value loss."""
    return optax.squared_error(prediction, target).mean()


def guidance_loss(mean: jax.Array, expert_move: jax.Array, action_scale: jax.Array) -> jax.Array:
    """The paper's squared error to the expert [..., A]. `mean` is in units of `action_scale`."""
    return squared_error(mean, jnp.clip(expert_move / action_scale[..., None], -1.0, 1.0))


def belief_error(belief: jax.Array, state: jax.Array) -> jax.Array:
    """The mean Huber loss between a `belief` and the scaled true `state` [..., B]."""
    return optax.huber_loss(belief, state).mean()

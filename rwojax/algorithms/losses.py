"""Advantages and losses, each a pure function of arrays."""

import jax
import jax.numpy as jnp
import optax


def advantages(
    reward: jax.Array,
    value: jax.Array,
    last_value: jax.Array,
    done: jax.Array,
    end_value: jax.Array,
    discount: jax.Array,
    gae_lambda: jax.Array,
    parallel: bool = False,
) -> jax.Array:
    """Generalised advantages [T, N]: A(t) = δ(t) + γλ·A(t+1), cut at the end of an episode.

    δ(t) = r(t) + γ·V(t+1) - V(t). Where `done`, V(t+1) is `end_value`. `last_value` [N]
    follows the window; the other arrays are [T, N]. `parallel` takes log T passes and not T.
    """
    following = jnp.concatenate([value[1:], last_value[None]])
    surprise = reward + discount * jnp.where(done, end_value, following) - value

    decay = jnp.where(done, 0.0, discount * gae_lambda)
    if parallel:  # each pass doubles the number of terms that have been summed
        for reach in (1 << power for power in range((len(done) - 1).bit_length())):
            later, later_decay = jnp.pad(
                jnp.stack([surprise, decay])[:, reach:], ((0, 0), (0, reach), (0, 0))
            )
            surprise, decay = surprise + decay * later, decay * later_decay
        return surprise

    def accumulate(later: jax.Array, step: tuple) -> tuple[jax.Array, jax.Array]:
        surprise, decay = step
        advantage = surprise + decay * later
        return advantage, advantage

    return jax.lax.scan(accumulate, jnp.zeros_like(last_value), (surprise, decay), reverse=True)[1]


def clipped_surrogate(ratio: jax.Array, advantage: jax.Array, clip_range: jax.Array) -> jax.Array:
    """PPO's loss, -mean min(ρA, clip(ρ, 1-ε, 1+ε)·A), for `ratio` and `advantage` [...]."""
    clipped = jnp.clip(ratio, 1 - clip_range, 1 + clip_range)
    return -jnp.minimum(ratio * advantage, clipped * advantage).mean()


def squared_error(prediction: jax.Array, target: jax.Array) -> jax.Array:
    """mean (prediction - target)²: the value loss, and the paper's guidance loss."""
    return optax.squared_error(prediction, target).mean()


def belief_error(belief: jax.Array, state: jax.Array) -> jax.Array:
    """The mean Huber loss between a `belief` and the scaled true `state` [..., B]."""
    return optax.huber_loss(belief, state).mean()

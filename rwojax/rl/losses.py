"""Advantages and losses, each a pure function of arrays."""

import chex
import jax
import jax.numpy as jnp


def gae(
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    done: jax.Array,
    discount: jax.Array,
    gae_lambda: jax.Array,
    parallel: bool = False,
) -> jax.Array:
    """GAE (Schulman et al., 2016): A(t) = δ(t) + γλ·A(t+1), with δ(t) = r(t) + γ·V'(t) - V(t).

    Args:
        reward, value: [T, N].
        next_value: V' [T, N], of the state that each step led to, before any reset.
        done: [T, N], true where an episode ended. The sum stops there.
        parallel: whether to take log T passes over the whole window, in place of a scan of T steps.

    Returns:
        The advantages [T, N].
    """
    chex.assert_equal_shape([reward, value, next_value, done])
    td_error = reward + discount * next_value - value
    decay = jnp.where(done, 0.0, discount * gae_lambda)

    def accumulate(later: jax.Array, step: tuple) -> tuple[jax.Array, jax.Array]:
        td_error, decay = step
        advantage = td_error + decay * later
        return advantage, advantage

    if not parallel:
        nothing = jnp.zeros_like(td_error[0])
        return jax.lax.scan(accumulate, nothing, (td_error, decay), reverse=True)[1]
    # Each pass doubles the number of terms that have been summed.
    for shift in (1 << power for power in range((len(done) - 1).bit_length())):
        later = jnp.pad(jnp.stack([td_error, decay])[:, shift:], ((0, 0), (0, shift), (0, 0)))
        td_error, decay = td_error + decay * later[0], decay * later[1]
    return td_error


def clipped_surrogate(ratio: jax.Array, advantage: jax.Array, clip_range: jax.Array) -> jax.Array:
    """PPO's loss, -mean min(ρA, clip(ρ, 1-ε, 1+ε)·A), for `ratio` ρ and `advantage` A [...]."""
    chex.assert_equal_shape([ratio, advantage])
    clipped = jnp.clip(ratio, 1 - clip_range, 1 + clip_range)
    return -jnp.minimum(ratio * advantage, clipped * advantage).mean()

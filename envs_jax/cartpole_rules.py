"""The part of Cartpole's reward that policies know. Inference uses it, so it imports no JAX."""

from envs_jax.arrays import Array


def action_penalty(push: Array) -> Array:
    """The factor [...] by which a `push` [...] in [-1, 1] lowers the reward."""
    return 1 - push**2 / 5

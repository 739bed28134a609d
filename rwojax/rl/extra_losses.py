"""Losses that both PPO and `Analytic` add to their own: guidance, and the belief loss."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from rwojax.rl.learner import Hyperparams
from rwojax.rl.types import Metrics, Network, Outputs, Trajectory

_fixed = jax.lax.stop_gradient  # or analytic gradients would seek states where these losses are low


class ExtraLoss(NamedTuple):
    name: str  # the key of the loss in the metrics
    function: Callable[[Outputs, Trajectory], jax.Array]  # returns a scalar
    weight: str | None = None  # the field of `Hyperparams` that multiplies the loss
    separable: bool = True  # whether the loss is a mean of one term for each environment


def guidance(expert: Callable[[jax.Array], jax.Array]) -> ExtraLoss:
    """The paper's loss, mean (μ - a*)² over steps and axes. Discrete moves use the cross-entropy.

    `expert` gives a* from the true state. a* is then scaled and clipped as a sample is.
    """

    def loss(outputs: Outputs, trajectory: Trajectory) -> jax.Array:
        wanted = expert(_fixed(trajectory.state)) / trajectory.action_scale[..., None]
        chex.assert_equal_shape([wanted, trajectory.sample])
        return outputs.distribution.imitation_loss(jnp, jnp.clip(wanted, -1.0, 1.0))

    return ExtraLoss("guidance_loss", loss, "guidance_weight")


def belief(network: Network, truth: Callable[[jax.Array], jax.Array]) -> ExtraLoss:
    """The mean Huber loss between the network's belief and the `truth` [..., B] of the state."""

    def loss(outputs: Outputs, trajectory: Trajectory) -> jax.Array:
        assert network.belief is not None
        believed = network.belief(outputs.params, outputs.hidden)
        return optax.huber_loss(believed, truth(_fixed(trajectory.state))).mean()

    return ExtraLoss("belief_loss", loss, "belief_weight")


def weighted_sum(
    losses: Sequence[ExtraLoss], hparams: Hyperparams, outputs: Outputs, trajectory: Trajectory
) -> tuple[jax.Array, Metrics]:
    """Return the weighted sum of `losses`, and the unweighted value of each loss by name."""
    weighted, metrics = jnp.float32(0), {}
    for name, function, weight, _ in losses:
        metrics[name] = jnp.asarray(function(outputs, trajectory), jnp.float32)
        chex.assert_rank(metrics[name], 0)
        weighted += metrics[name] * (getattr(hparams, weight) if weight else 1)
    return weighted, metrics

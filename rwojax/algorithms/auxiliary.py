"""The paper's guidance loss, and our belief loss. Both algorithms add them to their own."""

import jax
import jax.numpy as jnp

from rwojax.algorithms import losses
from rwojax.algorithms.rollout import Trajectory
from rwojax.algorithms.state import Hyperparams, Metrics, Setup
from rwojax.networks.actor_critic import ActorCritic


def auxiliary_loss(
    setup: Setup,
    hparams: Hyperparams,
    network: ActorCritic,
    hidden: jax.Array,
    mean: jax.Array,
    steps: Trajectory,
) -> tuple[jax.Array, Metrics]:
    """Their weighted sum. `mean` [T, N, A] is the actor's, given `hidden`."""
    total, metrics = jnp.float32(0), {}
    if setup.config.guided:
        metrics["guidance_loss"] = losses.guidance_loss(
            mean, setup.expert(steps.observation), steps.action_scale
        )
        total += hparams.guidance_weight * metrics["guidance_loss"]
    if setup.config.belief_weight:
        state = setup.task.scaled(steps.observation)[..., setup.task.belief_fields.astype("int32")]
        metrics["belief_loss"] = losses.belief_error(network.belief(hidden), state)
        total += hparams.belief_weight * metrics["belief_loss"]
    return total, metrics

"""The losses that use the true state, which both algorithms add to their own."""

import jax

from rwojax.networks.actor_critic import ActorCritic
from rwojax.training import losses
from rwojax.training.state import Metrics, Rates, Setup


def auxiliary_loss(
    setup: Setup, rates: Rates, network: ActorCritic, summary: jax.Array, observation: jax.Array
) -> tuple[jax.Array, Metrics]:
    """Weighted guidance and belief losses, for `summary` [T, N, H] and `observation` [T, N, O]."""
    total, metrics = jax.numpy.zeros(()), {}
    if setup.config.guided:
        mean = network.act(summary, rates.dither).mean
        metrics["guidance_loss"] = losses.squared_error(mean, setup.expert(observation))
        total += rates.guidance_weight * metrics["guidance_loss"]
    if setup.config.belief_weight:
        state = setup.scaled(observation)[..., setup.task.belief_fields]
        metrics["belief_loss"] = losses.belief_error(network.belief(summary), state)
        total += rates.belief_weight * metrics["belief_loss"]
    return total, metrics

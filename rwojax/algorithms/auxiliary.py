"""The losses that use the true state, which both algorithms add to their own."""

import jax
import jax.numpy as jnp

from rwojax.algorithms import losses
from rwojax.algorithms.state import Metrics, Rates, Setup
from rwojax.networks.actor_critic import ActorCritic


def auxiliary_loss(
    setup: Setup,
    rates: Rates,
    network: ActorCritic,
    summary: jax.Array,
    mean: jax.Array,
    observation: jax.Array,
    reach: jax.Array,
) -> tuple[jax.Array, Metrics]:
    """Weighted guidance and belief losses. `mean` [T, N, A] is the actor's, given `summary`.

    The other arrays are a `Window`'s fields of the same names.
    """
    total, metrics = jnp.zeros(()), {}
    if setup.config.guided:
        advice = jnp.clip(setup.expert(observation) / reach[..., None], -1.0, 1.0)
        metrics["guidance_loss"] = losses.squared_error(mean, advice)
        total += rates.guidance_weight * metrics["guidance_loss"]
    if setup.config.belief_weight:
        state = setup.scaled(observation)[..., setup.task.belief_fields]
        metrics["belief_loss"] = losses.belief_error(network.belief(summary), state)
        total += rates.belief_weight * metrics["belief_loss"]
    return total, metrics

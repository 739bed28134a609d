"""Training the shared network on a task whose `Coach` can judge any move from the true state.

The centre learns from the gradient of its own quality. The step size learns from the centre's
distance to the peak. PPO learns only what no single step can tell: how to probe.
"""

import jax
import jax.numpy as jnp
import optax

from rwojax.networks.distributions import Gaussian
from rwojax.networks.shared import Hidden, Inputs
from rwojax.rl.extra_losses import ExtraLoss
from rwojax.rl.types import Network, Outputs, Trajectory
from rwojax.tasks.task import Coach

_STEP_SIZE_WEIGHT = 0.1  # relative to the centre's loss
_TAMING = 0.15
_STEP_SIZES = 3e-4, 1.0  # the smallest and largest step sizes that are taught
_CENTRE_SHARE = 0.3  # of the objective. The rest is the quality where the readings are taken.
_WORST_QUALITY = -0.3  # a floor, since one wild probe would drown a batch's advantages

_fixed = jax.lax.stop_gradient


def critic_state_size(coach: Coach) -> int:
    return coach.summary_size + 1


def coached(network: Network, coach: Coach, axes: int) -> Network:
    """Adapt `network`: its critic gets the centre's quality, and PPO leaves the centre alone."""

    def value(params: object, hidden: jax.Array, state: jax.Array) -> jax.Array:
        quality = _fixed(coach.quality(jnp, state, Hidden.of(hidden, axes).to_centre))
        known = [state[..., : coach.summary_size], 3 * quality[..., None] - 1]
        return quality + network.value(params, hidden, jnp.concatenate(known, axis=-1))

    def distribution(params: object, hidden: jax.Array) -> Gaussian:
        parts = Hidden.of(hidden, axes)
        return Gaussian(_fixed(parts.to_centre) + parts.probe, parts.noise, parts.to_centre)

    return network._replace(value=value, distribution=distribution)


def objective(coach: Coach, steps: Trajectory) -> jax.Array:
    """Return what PPO maximises [T, N]. Readings would differ in noise and shape by episode."""
    reached = coach.quality(jnp, steps.ending[1].state, jnp.zeros_like(steps.sample))
    to_centre = Hidden.of(steps.hidden, steps.sample.shape[-1]).to_centre
    qualities = jnp.stack([reached, coach.quality(jnp, steps.state, to_centre)])
    reached, centre = jnp.maximum(qualities, _WORST_QUALITY)
    return reached + _CENTRE_SHARE * (centre - reached)


def guidance(coach: Coach) -> ExtraLoss:
    def loss(outputs: Outputs, steps: Trajectory) -> jax.Array:
        parts = Hidden.of(outputs.hidden, axes := steps.sample.shape[-1])
        misses = jnp.clip(coach.misses(jnp, steps.state, _fixed(parts.to_centre)), *_STEP_SIZES)
        sizing = optax.huber_loss(jnp.log(parts.step_size), jnp.log(misses)).mean()
        # The centre steps in units of the reach, so its gradient is huge where the reach is much
        # larger than the centre's miss. `tamed` scales those gradients down.
        wildness = jnp.mean((Inputs.of(jnp, steps.inputs, axes).reach / misses) ** 2, axis=-1)
        shortfall = 1 - coach.quality(jnp, steps.state, parts.to_centre)
        tamed = shortfall * jax.lax.rsqrt(1 + _TAMING * wildness)
        return _STEP_SIZE_WEIGHT * sizing + jnp.mean(tamed + _fixed(shortfall - tamed))

    return ExtraLoss("guidance_loss", loss, "guidance_weight")

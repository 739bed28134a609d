"""The learner's state, its hyperparameters and their schedules, and one gradient step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from rwojax.core.arrays import Namespace
from rwojax.rl.types import Layout

_WARM_UP_SHARE = 0.02
_FINAL_RATE_SHARE = 0.01


class Hyperparams(NamedTuple):
    """Rates and loss weights. They are traced values, so changing one needs no recompilation."""

    updates: jax.Array  # the length of the schedules
    learning_rate: jax.Array
    max_grad_norm: jax.Array
    discount: jax.Array
    gae_lambda: jax.Array
    clip_range: jax.Array
    ppo_weight: jax.Array
    imitation_share: jax.Array
    value_weight: jax.Array
    entropy_weight: jax.Array
    guidance_weight: jax.Array
    guidance_final: jax.Array
    belief_weight: jax.Array
    shaping_weight: jax.Array
    max_move_gradient: jax.Array
    dither: jax.Array
    dither_final: jax.Array
    anneal_share: jax.Array

    def at(self, update: jax.Array | int, xp: Namespace = jnp) -> "Hyperparams":
        """Return the hyperparameters for update number `update`, with every schedule applied."""
        progress = (xp.float32(update) + 0.5) / self.updates
        annealed = xp.minimum(progress / self.anneal_share, 1.0)
        cosine = xp.maximum((1 + xp.cos(xp.pi * progress)) / 2, _FINAL_RATE_SHARE)
        return self._replace(
            learning_rate=self.learning_rate * cosine * xp.minimum(progress / _WARM_UP_SHARE, 1.0),
            ppo_weight=self.ppo_weight * (progress >= self.imitation_share),
            guidance_weight=(1 - annealed) * self.guidance_weight + annealed * self.guidance_final,
            dither=(1 - annealed) * self.dither + annealed * self.dither_final,
        )


class Learner(NamedTuple):  # every device holds a full copy
    params: Any
    optimiser: optax.OptState
    update: jax.Array  # the number of finished updates


class Optimiser(NamedTuple):  # like an Optax transformation, but `step` is given the learning rate
    init: Callable[[Any], optax.OptState]
    step: Callable[[Any, Learner, jax.Array], tuple[Any, Any]]  # grads, rate -> changes, state
    after_update: Callable[[Learner], optax.OptState] = lambda learner: learner.optimiser


def apply_gradients(
    optimiser: Optimiser, layout: Layout, hparams: Hyperparams, learner: Learner, grads: Any
) -> Learner:
    """Average `grads` over the devices, clip their norm, and return the learner after one step."""
    # One flat vector needs one all-reduce a step. A tree would need one for each array.
    flat, unflatten = ravel_pytree(grads)
    clipped, _ = optax.clip_by_global_norm(hparams.max_grad_norm).update(layout.pmean(flat), None)
    changes, state = optimiser.step(unflatten(clipped), learner, hparams.learning_rate)
    return Learner(optax.apply_updates(learner.params, changes), state, learner.update)


def finish_update(optimiser: Optimiser, learner: Learner) -> Learner:
    return Learner(learner.params, optimiser.after_update(learner), learner.update + 1)

"""One update by the gradient of the return, taken through a differentiable environment."""

from typing import Any

import jax
import jax.numpy as jnp

from rwojax.algorithms.auxiliary import auxiliary_loss
from rwojax.algorithms.rollout import draw, episode_metrics, rollout
from rwojax.algorithms.state import Hyperparams, Metrics, Setup, TrainState


@jax.custom_vjp
def _limit_gradient(move: jax.Array, limit: jax.Array) -> jax.Array:
    """`move` [N, A] itself, but with each environment's gradient no longer than `limit`.

    Feedback through the reward makes a few episodes chaotic, and they would drown the others.
    """
    return move


def _shortened(limit: jax.Array, gradient: jax.Array) -> tuple[jax.Array, None]:
    length = jnp.linalg.norm(gradient, axis=-1, keepdims=True)
    return gradient * limit / jnp.maximum(length, limit), None


_limit_gradient.defvjp(lambda move, limit: (move, limit), _shortened)


def update(
    setup: Setup, env_params: Any, hparams: Hyperparams, state: TrainState, keys: jax.Array
) -> tuple[TrainState, Metrics]:
    """Minimise mean(shaping_weight · tracking_error - reward) over one window. `keys` is [N].

    The gradient also flows through the reward input, which is how the policy learns to probe.
    """
    draws = draw(setup, keys)

    def limited(move: jax.Array) -> jax.Array:
        return _limit_gradient(move, hparams.max_move_gradient / draws.reward_normal.size)

    def loss(params: Any) -> tuple[jax.Array, tuple]:
        after, trajectory = rollout(
            setup, env_params, params, hparams.dither, state.rollout, draws, limited
        )
        network = setup.network(params)
        mean = network.gaussian(trajectory.hidden)[0]
        auxiliary, metrics = auxiliary_loss(
            setup, hparams, network, trajectory.hidden, mean, trajectory
        )
        cost = (hparams.shaping_weight * trajectory.tracking_error - trajectory.reward).mean()
        return cost + auxiliary, (after, metrics | episode_metrics(setup, trajectory))

    grads, (after, metrics) = jax.grad(loss, has_aux=True)(state.learner.params)
    learner = state.learner.apply_gradients(setup, grads, hparams)
    return state._replace(learner=learner, rollout=after), metrics

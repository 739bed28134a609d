"""One update by the gradient of the return, taken through a differentiable environment."""

from typing import Any

import jax

from rwojax.training.auxiliary import auxiliary_loss
from rwojax.training.rollout import draw, episode_metrics, rollout
from rwojax.training.state import Metrics, Rates, Setup, TrainState


def update(
    setup: Setup, env_params: Any, rates: Rates, state: TrainState, keys: jax.Array
) -> tuple[TrainState, Metrics]:
    """Minimise mean(shaping_weight · straying - reward) over one window. `keys` is [N, 2].

    The gradient also flows through the reward input, which is how the policy learns to probe.
    """
    draws = draw(setup, keys)

    def loss(params: Any) -> tuple[jax.Array, tuple]:
        actors, window = rollout(setup, env_params, params, rates.dither, state.actors, draws)
        auxiliary, metrics = auxiliary_loss(
            setup, rates, setup.bind(params), window.summary, window.observation
        )
        cost = (rates.shaping_weight * window.straying - window.reward).mean()
        return cost + auxiliary, (actors, metrics | episode_metrics(window))

    gradients, (actors, metrics) = jax.grad(loss, has_aux=True)(state.learner.params)
    return state._replace(learner=state.learner.descend(gradients, rates), actors=actors), metrics

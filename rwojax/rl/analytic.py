"""Learning by the gradient of the return, taken through a differentiable environment."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from rwojax.rl.extra_losses import ExtraLoss, weighted_sum
from rwojax.rl.learner import Hyperparams, Learner, Optimiser, apply_gradients, finish_update
from rwojax.rl.rollout import RolloutState, Window, draw, rollout
from rwojax.rl.types import Agent, Env, Layout, Metrics, Outputs, Trajectory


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


@dataclasses.dataclass(frozen=True)
class Analytic:
    agent: Agent
    optimiser: Optimiser
    window: Window
    tracking_error: Callable[[jax.Array], jax.Array]  # how far [...] a state is from the best
    extra_losses: Sequence[ExtraLoss] = ()
    layout: Layout = dataclasses.field(default_factory=Layout)

    def update(
        self, env: Env, hparams: Hyperparams, learner: Learner, state: RolloutState, keys: jax.Array
    ) -> tuple[Learner, RolloutState, Trajectory, Metrics]:
        """Minimise mean(shaping_weight · tracking_error - reward) over a window. `keys` is [N].

        The gradient also flows through the reward input, which is how the policy learns to probe.
        """
        network, draws = self.agent.network, draw(keys, self.window.steps, self.agent.move_size)
        limit = hparams.max_move_gradient / draws.reset_key.size
        limited = env._replace(
            step=lambda noise, state, move: env.step(noise, state, _limit_gradient(move, limit))
        )

        def loss(params: Any) -> tuple[jax.Array, tuple]:
            after, steps = rollout(
                limited, self.agent, self.window, self.layout, params, hparams.dither, state, draws
            )
            distribution = network.distribution(params, steps.hidden).dithered(hparams.dither)
            value = network.value(params, steps.hidden, steps.state)
            outputs = Outputs(params, steps.hidden, distribution, value)
            extra, metrics = weighted_sum(self.extra_losses, hparams, outputs, steps)
            error = self.tracking_error(steps.ending[1].state)
            cost = (hparams.shaping_weight * error - steps.reward).mean()
            return cost + extra, (after, steps, metrics)

        grads, (after, trajectory, metrics) = jax.grad(loss, has_aux=True)(learner.params)
        learner = apply_gradients(self.optimiser, self.layout, hparams, learner, grads)
        return finish_update(self.optimiser, learner), after, trajectory, metrics

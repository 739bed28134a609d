"""Learning by the gradient of the return, taken through a differentiable environment."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from rwojax.rl.extra_losses import ExtraLoss, weighted_sum
from rwojax.rl.learner import Hyperparams, Learner, Optimiser, apply_gradients, finish_update
from rwojax.rl.rollout import RolloutState, Window, draw, rollout
from rwojax.rl.types import Agent, Env, Layout, Metrics, Outputs, Trajectory


@jax.custom_vjp
def _limit_gradient(limit: jax.Array, state: RolloutState, move: jax.Array) -> tuple:
    """Return `state` and `move` [N, A] unchanged, and clip each move's gradient norm to `limit`.

    Feedback through the reward makes a few episodes chaotic, and their gradients would drown the
    others. The state's gradient is scaled by the same factor as the move's, since the two gradients
    largely cancel one step earlier.
    """
    return state, move


def _shortened(limit: jax.Array, gradients: tuple) -> tuple:
    length = jnp.linalg.norm(gradients[1], axis=-1)
    share = limit / jnp.maximum(length, limit)

    def shortened(gradient: jax.Array) -> jax.Array:
        if gradient.dtype == jax.dtypes.float0:  # the gradient of an integer array
            return gradient
        each = share.reshape(-1, *[1] * (gradient.ndim - 1))
        # A rare NaN, as from a square root at 0, zeroes only the gradient of its own episode.
        return jnp.where(each > 0, gradient * each, 0).astype(gradient.dtype)

    return None, *jax.tree.map(shortened, gradients)


_limit_gradient.defvjp(lambda limit, state, move: ((state, move), limit), _shortened)


@dataclasses.dataclass(frozen=True)
class Analytic:
    agent: Agent
    optimiser: Optimiser
    window: Window
    scaled_reward: Callable[[Any], Any]  # scales a reward to about unit size
    tracking_error: Callable[[jax.Array], jax.Array]  # a state's distance [...] from the best state
    extra_losses: Sequence[ExtraLoss] = ()
    layout: Layout = dataclasses.field(default_factory=Layout)

    def update(
        self, env: Env, hparams: Hyperparams, learner: Learner, state: RolloutState, keys: jax.Array
    ) -> tuple[Learner, RolloutState, Trajectory, Metrics]:
        """Minimise mean(shaping_weight · tracking_error - reward) over a window. `keys` is [N].

        The gradient also flows through the reward input, which is how the policy learns to probe.
        Returns the next learner, the next rollout state, the trajectory and the metrics.
        """
        network, draws = self.agent.network, draw(keys, self.window.steps, self.agent.move_size)
        limit = hparams.max_move_gradient / draws.reset_key.size
        limited = functools.partial(_limit_gradient, limit)
        fixed = env, self.agent, self.window, self.layout

        def loss(params: Any) -> tuple[jax.Array, tuple]:
            after, steps = rollout(*fixed, params, hparams.dither, state, draws, limited)
            distribution = network.distribution(params, steps.hidden).dithered(hparams.dither)
            value = network.value(params, steps.hidden, steps.state)
            outputs = Outputs(params, steps.hidden, distribution, value)
            extra, metrics = weighted_sum(self.extra_losses, hparams, outputs, steps)
            error = self.tracking_error(steps.ending[1].state)
            cost = (hparams.shaping_weight * error - self.scaled_reward(steps.reward)).mean()
            return cost + extra, (after, steps, metrics)

        grads, (after, trajectory, metrics) = jax.grad(loss, has_aux=True)(learner.params)
        learner = apply_gradients(self.optimiser, self.layout, hparams, learner, grads)
        return finish_update(self.optimiser, learner), after, trajectory, metrics

"""Recurrent PPO (Schulman et al., 2017), on one device's share of the environments."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from rwojax.rl import losses
from rwojax.rl.extra_losses import ExtraLoss, weighted_sum
from rwojax.rl.learner import Hyperparams, Learner, Optimiser, apply_gradients, finish_update
from rwojax.rl.rollout import RolloutState, Window, draw, rollout, split_each, think
from rwojax.rl.scanning import mean_in_pieces, scanned_unroll
from rwojax.rl.types import Agent, Carry, Env, Layout, Metrics, Observation, Outputs, Trajectory


class Batch(NamedTuple):
    memory: Any  # [1, N, ...], before the window's first step
    trajectory: Trajectory
    advantage: jax.Array  # [T, N], normalised
    value_target: jax.Array  # [T, N]


@dataclasses.dataclass(frozen=True)
class PPO:
    agent: Agent
    optimiser: Optimiser
    window: Window
    epochs: int
    minibatches: int
    critic_reward: Callable[[Any], Any]  # scales a reward to about unit size, for the critic only
    most_time_outs: int | None  # of one environment in a window; None counts them at run time
    extra_losses: Sequence[ExtraLoss] = ()
    layout: Layout = dataclasses.field(default_factory=Layout)
    objective: Callable[[Trajectory], jax.Array] | None = None  # [T, N], in place of the reward

    def update(
        self, env: Env, hparams: Hyperparams, learner: Learner, state: RolloutState, keys: jax.Array
    ) -> tuple[Learner, RolloutState, Trajectory, Metrics]:
        """Collect a window, then learn from it. `keys` is [N]."""
        rollout_keys, shuffle_keys = split_each(keys)
        draws = draw(rollout_keys, self.window.steps, self.agent.move_size)
        after, trajectory = rollout(
            env, self.agent, self.window, self.layout, learner.params, hparams.dither, state, draws
        )
        learner, metrics = self.learn(hparams, learner, state.carry, trajectory, shuffle_keys)
        return learner, after, trajectory, metrics

    def learn(
        self, hparams: Hyperparams, learner: Learner, first: Carry, steps: Trajectory, keys: Any
    ) -> tuple[Learner, Metrics]:
        """Take a gradient step on each minibatch of each epoch. `first` precedes the `steps`."""
        batch = self.make_batch(hparams, learner.params, first.memory, steps)
        # A GPU launches a kernel for each array in a loop, so weights and metrics are flattened.
        weights, as_params = ravel_pytree(learner.params)
        names: list[str] = []  # the metrics' names, filled in when `descend` is traced

        def descend(carried: Learner, chosen: jax.Array) -> tuple[Learner, jax.Array]:
            learner = carried._replace(params=as_params(carried.params))

            def gradient(indices: jax.Array) -> tuple[Any, Metrics]:
                minibatch = jax.tree.map(lambda leaf: leaf[:, indices], batch)
                return jax.grad(self.loss, has_aux=True)(learner.params, hparams, minibatch)

            if all(loss.separable for loss in self.extra_losses):
                grads, metrics = mean_in_pieces(gradient, chosen, self.window.steps, self.layout)
            else:
                grads, metrics = gradient(chosen)
            learner = apply_gradients(self.optimiser, self.layout, hparams, learner, grads)
            names[:] = metrics
            carried = learner._replace(params=ravel_pytree(learner.params)[0])
            return carried, jnp.stack(list(metrics.values()))

        minibatches = deal_minibatches(keys, self.epochs, self.minibatches)
        learner, metrics = jax.lax.scan(descend, learner._replace(params=weights), minibatches)
        learner = finish_update(self.optimiser, learner._replace(params=as_params(learner.params)))
        return learner, dict(zip(names, metrics.mean(axis=0), strict=True))

    def make_batch(
        self, hparams: Hyperparams, params: Any, memory: Any, steps: Trajectory
    ) -> Batch:
        value = self.agent.network.value(params, steps.hidden, steps.state)
        chex.assert_equal_shape([value, steps.reward])
        earned = self.objective(steps) if self.objective else self.critic_reward(steps.reward)
        # Scaling by 1 - γ keeps values as large as rewards.
        reward = (1 - hparams.discount) * earned
        next_value = self.next_values(params, steps, value)
        decays = hparams.discount, hparams.gae_lambda
        parallel = self.layout.accelerated
        advantage = losses.gae(reward, value, next_value, steps.done, *decays, parallel)
        centred = advantage - self.layout.pmean(advantage.mean())
        normalised = centred * jax.lax.rsqrt(self.layout.pmean((centred**2).mean()) + 1e-16)
        first = jax.tree.map(lambda leaf: leaf[None], memory)
        return Batch(first, steps, normalised, advantage + value)

    def next_values(self, params: Any, steps: Trajectory, value: jax.Array) -> jax.Array:
        """Return the value [T, N] of the state that each step led to.

        A termination is followed by a reward of 0 for ever. A time-out bootstraps, as if the
        episode went on. Time-outs are an episode apart, so each pass of the network values the
        next time-out of every environment. One such pass is usually enough for a window.
        """
        length, envs = value.shape

        def value_of(ending: tuple[Carry, Observation]) -> jax.Array:
            carry, observation = ending
            hidden = think(self.agent, params, carry, observation.seen)[2]
            return self.agent.network.value(params, hidden, observation.state)

        def value_next_time_out(_: Any, carry: tuple) -> tuple[jax.Array, jax.Array]:
            waiting, values = carry
            step = waiting.argmax(axis=0)
            ending = jax.tree.map(lambda leaf: leaf[step, jnp.arange(envs)], steps.ending)
            chosen = waiting & (jnp.arange(length)[:, None] == step)
            return waiting & ~chosen, jnp.where(chosen, value_of(ending), values)

        last = value_of(jax.tree.map(lambda leaf: leaf[-1], steps.ending))
        values = jnp.concatenate([value[1:], last[None]])
        # A value is a discounted mean, so the value of 0 for ever equals one scaled reward of 0.
        values = jnp.where(steps.terminated, jnp.float32(self.critic_reward(0.0)), values)
        rounds = self.most_time_outs or steps.timed_out.sum(axis=0).max()
        return jax.lax.fori_loop(0, rounds, value_next_time_out, (steps.timed_out, values))[1]

    def loss(self, params: Any, hparams: Hyperparams, batch: Batch) -> tuple[jax.Array, Metrics]:
        """The clipped surrogate, the entropy bonus, the value loss and the extra losses."""
        network, steps = self.agent.network, batch.trajectory
        memory = jax.tree.map(lambda leaf: leaf[0], batch.memory)
        unroll = network.unroll or scanned_unroll(network, self.layout)
        hidden = unroll(params, memory, steps.inputs, steps.done)
        chex.assert_equal_shape([hidden, steps.hidden])
        distribution = network.distribution(params, hidden).dithered(hparams.dither)
        value = network.value(params, hidden, steps.state)
        # While PPO's weight is 0 nothing holds the ratio near 1, so keep it from overflowing.
        log_ratio = jnp.clip(distribution.log_prob(jnp, steps.sample) - steps.log_prob, -10.0, 10.0)
        ratio = jnp.exp(log_ratio)

        outputs = Outputs(params, hidden, distribution, value)
        extra, metrics = weighted_sum(self.extra_losses, hparams, outputs, steps)
        metrics |= {
            "policy_loss": losses.clipped_surrogate(ratio, batch.advantage, hparams.clip_range),
            "value_loss": jnp.square(value - batch.value_target).mean(),
            "entropy": distribution.entropy(jnp).mean(),
            "action_noise": distribution.spread(jnp).mean(),
            "approx_kl": (ratio - 1 - log_ratio).mean(),
        }
        policy = metrics["policy_loss"] - hparams.entropy_weight * metrics["entropy"]
        critic = hparams.value_weight * metrics["value_loss"]
        return hparams.ppo_weight * policy + critic + extra, metrics


def deal_minibatches(keys: jax.Array, epochs: int, minibatches: int) -> jax.Array:
    """Return the environments' indices [epochs × minibatches, N / minibatches], a row a step.

    Each group of `minibatches` neighbouring environments gives one whole window to each minibatch.
    No group spans two devices, so the minibatches are the same on any number of devices.
    """
    uniforms = jax.vmap(lambda key: jax.random.uniform(key, (epochs,), jnp.float32), 0, 1)(keys)
    order = jnp.argsort(uniforms.reshape(epochs, -1, minibatches), axis=-1)
    indices = order + jnp.arange(0, len(keys), minibatches)[:, None]
    return indices.transpose(0, 2, 1).reshape(epochs * minibatches, -1)

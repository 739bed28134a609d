"""What training carries: the fixed `Setup`, the traced `Hyperparams`, and the `TrainState`."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from envs_jax.arrays import Namespace
from rwojax.algorithms import soap
from rwojax.algorithms.config import Config
from rwojax.algorithms.optimisers import make_optimiser, refresh_schedule
from rwojax.core.feedback import Feedback
from rwojax.core.history import History
from rwojax.custom.simulator import Simulator
from rwojax.networks.actor import LAYERS
from rwojax.networks.actor_critic import ActorCritic, Architecture
from rwojax.policies.policy import Policy
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.features import FeatureMap
from rwojax.tasks.task import Task

AXIS = "envs"  # the mesh axis over which environments are sharded
MEMBERS = "members"  # the axis over which the runs of a sweep are vmapped
_WARM_UP_SHARE = 0.02
_FINAL_RATE_SHARE = 0.01
_CATCH_UP = 5e-3  # the learning rate during `critic_warmup`

Metrics = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True, eq=False)
class Setup:
    """All that is fixed when the update compiles."""

    config: Config
    task: Task
    env: Any
    expert: Callable[[jax.Array], jax.Array]  # observations [..., O] to moves [..., A]
    _: dataclasses.KW_ONLY
    task_steps: int = 0  # in a whole episode
    earlier: Policy | None = None  # that the actor starts as
    axis: str | None = None  # along which devices share the environments, if several do
    vmapped: bool = False
    accelerated: bool = False  # whether to spare kernel launches, rather than arithmetic

    @property
    def architecture(self) -> Architecture:
        config = self.config
        return Architecture(
            move_size=self.task.move_size,
            encoder_size=config.encoder_size,
            memory=config.memory,
            memory_size=config.memory_size,
            hidden_size=config.hidden_size,
            learned_noise=config.learned_noise,
            has_critic=True,
            critic_state_size=len(self.task.state_scale) * config.privileged_critic,
            belief_size=len(self.task.belief_fields),
        )

    @property
    def episode_steps(self) -> int:
        return self.config.episode_steps or self.task_steps

    @property
    def reset_interval(self) -> int:
        """The decisions that one drawn start serves. Two time-outs never share one."""
        decisions = self.episode_steps // self.config.action_repeat
        return 1 if self.replays else max(min(self.config.reset_interval, decisions), 1)

    @property
    def times_itself_out(self) -> bool:
        """Whether the environment may time out before `episode_steps`, as a user's may."""
        return isinstance(self.task, CustomTask)

    @property
    def replays(self) -> bool:
        """Whether `env` is stepped on the host. `env_params` is then what it has `Played`."""
        return isinstance(self.env, Simulator)

    def steps_left(self, before: jax.Array, env_state: Any, env_params: Any) -> jax.Array:
        """`RolloutState.steps_left` [N] after the step that led to `env_state`."""
        if self.replays:  # its state only tells whether it has timed out
            return jnp.where(env_state, 0, before - 1)
        if self.times_itself_out:
            return jnp.where(self.env.is_truncated(env_state, env_params), 0, before - 1)
        return before - 1

    @property
    def features(self) -> FeatureMap:
        return self.task.feature_map(self.config.features)

    def network(self, params: Any) -> ActorCritic:
        return ActorCritic(params, self.accelerated)

    def mean_of_devices(self, arrays: Any) -> Any:
        return jax.lax.pmean(arrays, self.axis) if self.axis else arrays

    def largest_of_runs(self, number: jax.Array) -> jax.Array:
        """A `number` that all the runs of a sweep share, so that a branch on it stays a branch."""
        return jax.lax.pmax(number, MEMBERS) if self.vmapped else number

    def example_inputs(self) -> tuple[Any, jax.Array]:
        """Like `inputs`, for one environment."""
        if self.config.observe == "state":
            return None, jnp.asarray(self.task.state_scale)
        summary = self.features.initial_summary(jnp, self.task.move_size)
        return self.features.step(jnp, summary, History.initial(jnp, self.task.move_size))

    def inputs(self, state: "RolloutState") -> tuple[Any, jax.Array]:
        """The features' next summary, and what the actor is given [N, F]."""
        if self.config.observe == "state":
            return None, self.task.scaled(state.observation)
        return self.features.step(jnp, state.summary, state.history)


class Hyperparams(NamedTuple):
    """The config's rates and loss weights. They are traced: changing one compiles nothing."""

    updates: jax.Array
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

    @staticmethod
    def of(config: Config) -> "Hyperparams":
        floats = [np.float32(getattr(config, name)) for name in Hyperparams._fields[1:]]
        return Hyperparams._make([np.int32(config.updates), *floats])

    def at(self, update: jax.Array | int, xp: Namespace = jnp) -> "Hyperparams":
        """The rates in force at `update`, with every schedule applied."""
        progress = (xp.float32(update) + 0.5) / self.updates
        annealed = xp.minimum(progress / self.anneal_share, 1.0)
        cosine = xp.maximum((1 + xp.cos(xp.pi * progress)) / 2, _FINAL_RATE_SHARE)
        return self._replace(
            learning_rate=self.learning_rate * cosine * xp.minimum(progress / _WARM_UP_SHARE, 1.0),
            ppo_weight=self.ppo_weight * (progress >= self.imitation_share),
            guidance_weight=(1 - annealed) * self.guidance_weight + annealed * self.guidance_final,
            dither=(1 - annealed) * self.dither + annealed * self.dither_final,
        )


class RolloutState(NamedTuple):
    """N environments, each with its actor's view. Every leaf starts with the axis [N]."""

    env_state: Any
    observation: jax.Array
    feedback: Feedback
    memory: Any
    steps_left: jax.Array  # until the training episode is cut short
    episode_return: jax.Array
    decisions: History | None = None  # under `action_repeat`, where `feedback` has every step
    summary: Any = None  # of the features' tracker, if they have one

    @property
    def history(self) -> History:
        """What a reward actor is given."""
        return self.decisions or self.feedback.history


class Learner(NamedTuple):
    """What every device holds a copy of."""

    params: Any
    optimiser: optax.OptState
    update: jax.Array

    @staticmethod
    def of(config: Config, params: Any) -> "Learner":
        return Learner(params, make_optimiser(config).init(params), jnp.int32(0))

    def apply_gradients(self, setup: Setup, grads: Any, hparams: Hyperparams) -> "Learner":
        """One step along the devices' mean gradient, clipped by its norm."""
        # As one vector, so that the devices meet once a step and not once an array.
        flat, unflatten = ravel_pytree(grads)
        mean = setup.mean_of_devices(flat)
        clipped, _ = optax.clip_by_global_norm(hparams.max_grad_norm).update(mean, None)
        direction, state = make_optimiser(setup.config).update(unflatten(clipped), self.optimiser)
        if setup.config.critic_warmup:  # the actor waits, while the new heads catch up at speed
            warm, haste = (
                self.update >= setup.config.critic_warmup,
                _CATCH_UP / hparams.learning_rate,
            )
            direction = {
                name: optax.tree.scale(jnp.where(warm, 1, 0 if name in LAYERS else haste), layer)
                for name, layer in direction.items()
            }
        params = optax.tree.add_scale(self.params, -hparams.learning_rate, direction)
        return self._replace(params=params, optimiser=state)

    def finish_update(self, setup: Setup) -> "Learner":
        """Count an update. SOAP's basis is refreshed here, so a gradient step has no branch."""
        state, (interval, rotations) = self.optimiser, refresh_schedule(setup.config)

        def refresh(state: soap.SoapState) -> soap.SoapState:
            state = soap.refreshed(state, rotations, together=setup.accelerated)
            # Unlike machines round differently, which would let their bases, and weights, part.
            return state._replace(basis=setup.mean_of_devices(state.basis))

        if isinstance(state, soap.SoapState) and interval == 1:
            state = refresh(state)
        elif isinstance(state, soap.SoapState):
            due = setup.largest_of_runs(self.update) % interval == 0
            state = jax.lax.cond(due, refresh, lambda state: state, state)
        return Learner(self.params, state, self.update + 1)


class TrainState(NamedTuple):
    """The whole of a run's state, and so the whole checkpoint."""

    learner: Learner
    rollout: RolloutState
    keys: jax.Array  # [N, 2]: a key an environment, so the draws do not depend on the devices

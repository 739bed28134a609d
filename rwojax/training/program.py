"""One run's `init` and `update`, as pure functions of its whole state."""

import copy
import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from rwojax.config.schema import Config
from rwojax.core import random_keys
from rwojax.core.errors import InputError
from rwojax.envs.source import make_source
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.rl.learner import Hyperparams, Learner
from rwojax.rl.rollout import RolloutState, initial_carry, split_each
from rwojax.rl.types import Layout, Metrics, Trajectory
from rwojax.rl.wrappers import staggered
from rwojax.training import assembly
from rwojax.training.parts import Parts


class TrainState(NamedTuple):
    """The whole of a run's state, and so the whole checkpoint."""

    learner: Learner
    rollout: RolloutState
    keys: jax.Array  # [N, 2]: one key for each environment, so draws do not depend on devices


def episode_metrics(trajectory: Trajectory, repeat: int) -> Metrics:
    """Means over the task's steps, from which the log works out the return of an episode."""
    ended_return = jnp.where(trajectory.done, trajectory.episode_return, 0.0)
    return {
        "reward": trajectory.reward.mean(),
        "ended": trajectory.done.mean() / repeat,
        "ended_return": ended_return.mean() / repeat,
    }


def weight_norm(learner: Learner) -> Metrics:
    return {"weight_norm": jnp.linalg.norm(ravel_pytree(learner.params)[0])}


class Learning:
    """The learner's side of a run, wherever its environments are stepped.

    The actor starts from the policy `parts.init`, if there is one. `task_steps` is the length of a
    whole episode.
    """

    def __init__(
        self,
        config: Config,
        parts: Parts,
        expert: Controller | None,
        task_steps: int,
        layout: Layout,
    ) -> None:
        self.config, self.task = config, config.make_task()
        self.episode_steps = config.episode_steps or task_steps
        self._parts, self._expert = parts, expert
        self._earlier, self._own = parts.init, assembly.own_part(config, self.task, parts)
        self._assemble(layout)

    def _assemble(self, layout: Layout) -> None:
        self.layout, of_run = layout, (self.config, self.task)
        self.agent = assembly.make_agent(*of_run, self._own, layout)
        self.algorithm = assembly.make_algorithm(
            *of_run, self.agent, self._parts, self._expert, self.episode_steps, layout
        )

    def laid_out(self, layout: Layout) -> Self:
        """Return the same run in another `layout`. The environment is shared, not copied."""
        other = copy.copy(self)
        other._assemble(layout)
        return other

    def first_learner(self, key: jax.Array) -> Learner:
        inputs = self.task.first_inputs(self.config.observe, self.config.features)
        params = self.agent.network.init(
            key, inputs, jnp.zeros(len(self.task.state_scale), "float32")
        )
        if self._earlier:
            params = _with_actor_of(self._earlier, params, "network." * self.config.own_network)
        return Learner(params, self.algorithm.optimiser.init(params), jnp.int32(0))

    def policy(self, learner: Learner, member: Config | None = None) -> Policy:
        """Return `learner`'s actor as a `Policy`. In a sweep, `member` is that run's config."""
        return assembly.policy_of(member or self.config, self.task, self._own, learner)


def _with_actor_of(policy: Policy, params: Any, prefix: str) -> Any:
    """Return `params`, with each array replaced by `policy`'s array of the same name, if any."""

    def taken(path: tuple, fresh: jax.Array) -> jax.Array:
        name = prefix + jax.tree_util.keystr(path, simple=True, separator=".")
        if (array := policy.weights.get(name, fresh)).shape != fresh.shape:
            raise InputError(
                f"Cannot start from {policy.path}: its {name} has the shape {array.shape}, "
                f"but this run needs {fresh.shape}."
            )
        return jnp.asarray(array)

    return jax.tree.map_with_path(taken, params)


class Program(Learning):
    """A run on a JAX task. Environment parameters are traced: new values need no recompilation."""

    def __init__(
        self, config: Config, parts: Parts, expert: Controller | None, layout: Layout
    ) -> None:
        task = config.make_task()
        source, self.env_params = make_source(task, config, None, config.matmul_precision)
        super().__init__(config, parts, expert, int(self.env_params.max_steps_in_episode), layout)
        self.env = functools.partial(assembly.make_env, config, task, source, self.episode_steps)

    def init(self, env_params: Any, key: jax.Array) -> TrainState:
        network_key, reset_key, stagger_key, rollout_key = jax.random.split(key, 4)
        rollout = self.first_rollout(env_params, reset_key, stagger_key)
        keys = jax.random.key_data(jax.random.split(rollout_key, self.config.envs))
        return TrainState(self.first_learner(network_key), rollout, keys)

    def first_rollout(self, env_params: Any, reset_key: jax.Array, stagger_key: jax.Array) -> Any:
        config = self.config
        start = self.env(env_params).reset(jax.random.split(reset_key, config.envs))
        # `analytic` staggers by whole windows, so that no window ends between a probe and its
        # reward.
        unit = config.window * config.action_repeat if config.algorithm == "analytic" else 1
        return RolloutState(
            staggered(start, stagger_key, unit), initial_carry(self.agent, config.envs)
        )

    def update(
        self, env_params: Any, hparams: Hyperparams, state: TrainState
    ) -> tuple[TrainState, Metrics]:
        """One window of every environment, and the gradient steps that learn from it."""
        kept, spent = split_each(random_keys.typed(state.keys))
        now = hparams.at(state.learner.update)
        with jax.default_matmul_precision(self.config.matmul_precision):
            learner, rollout, trajectory, metrics = self.algorithm.update(
                self.env(env_params), now, state.learner, state.rollout, spent
            )
        metrics |= episode_metrics(trajectory, self.config.action_repeat)
        return TrainState(learner, rollout, jax.random.key_data(kept)), metrics

    def run_chunk(
        self, state: TrainState, env_params: Any, hparams: Hyperparams, length: jax.Array
    ) -> tuple[TrainState, Metrics]:
        """Run up to `length` updates on one device's shard. Metrics are means over all devices."""
        # Jitted, so that it is traced once for both uses below.
        one_update = jax.jit(functools.partial(self.update, env_params, hparams))
        initial = jax.tree.map(jnp.zeros_like, jax.eval_shape(one_update, state)[1])
        nothing, named = ravel_pytree(initial)

        def add_update(_: jax.Array, carry: tuple) -> tuple[TrainState, jax.Array]:
            state, metrics = one_update(carry[0])
            return state, carry[1] + ravel_pytree(metrics)[0]

        length = jnp.minimum(length, self.layout.pmax(hparams.updates - state.learner.update))
        state, totals = jax.lax.fori_loop(0, length, add_update, (state, nothing))
        metrics = named(self.layout.pmean(totals / jnp.maximum(length, 1)))
        return state, metrics | weight_norm(state.learner)

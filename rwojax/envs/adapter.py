"""An adapter that gives any gymnax environment the interface that training and evaluation use."""

import inspect
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax.simulation import Params, Simulation
from rwojax.core import random_keys
from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.envs import interface, limits, spaces
from rwojax.envs.brax_env import BraxEnv
from rwojax.envs.randomised import Randomised


class PlainState(NamedTuple):
    time: jax.Array  # jumps to the step limit if the environment times out earlier
    arrays: tuple[jax.Array, ...]  # the leaves of the environment's own state


class Adapter:
    """Wraps an environment to give a flat float32 observation, a scalar reward and plain arrays.

    The adapter holds the environment's parameters and never traces them, so they may be of any
    type. Making an adapter checks the interface, and finds the step limit.

    The environment's matrix products always use `precision`. With JAX's default, a GPU would run
    the physics in TF32, and a TPU in bfloat16.
    """

    def __init__(
        self,
        name: str,
        env: Any,
        params: Any,
        precision: str = "highest",
        randomised: Randomised | None = None,
    ) -> None:
        """With `randomised`, `env` and `params` are examples, and each episode draws its own."""
        self.name, self._env, self._params, self._randomised = name, env, params, randomised
        self._precision = precision
        self.playground_seconds = env.playground_seconds if isinstance(env, BraxEnv) else 0.0
        interface.check_methods(name, env)
        with blamed(f"{name}'s action_space"):
            self._space = env.action_space(params)
            self.bounds = spaces.action_bounds(name, self._space)
        declared = interface.episode_steps(name, params)
        # A wrapper overrides `step` and `reset`. Calling `step_env` would bypass the wrapper.
        self._wrapped = not isinstance(env, Simulation) and not all(
            _is_stock(getattr(type(env), method, None)) for method in ("step", "reset")
        )
        rule = inspect.getattr_static(env, "is_truncated", Simulation.is_truncated)
        self._own_rule = not _is_stock(rule)
        key, action = random_keys.from_seed(0), jnp.asarray(self.bounds.low)
        drawing = f", with {randomised.names} drawn for each episode," if randomised else ""
        with blamed(f"Tracing {name}'s reset{drawing}"):
            start = jax.eval_shape(self._reset, key)
        self.variables = interface.observed_variables(name, start)
        # Actions use the state's precision, because the state may store them.
        double = any(leaf.dtype == np.float64 for leaf in jax.tree.leaves(start[1]))
        self._action_type = int if self.bounds.choices else np.float64 if double else np.float32
        with blamed(f"Tracing {name}'s step{drawing}"):
            stepped = jax.eval_shape(self._step, key, start[1], action)
        interface.check_step(name, start, stepped)
        self._state_shapes = jax.tree.map(_wider, start[1], stepped[1])
        lengths = self._time_outs()
        self.params = Params(max_steps_in_episode=limits.step_limit(name, declared, lengths))
        self.usual_steps = int(lengths.max(initial=0)) or declared

    def _time_outs(self) -> np.ndarray:
        """Return the lengths at which trial episodes of the middle action time out.

        The result is empty, and no trial is run, if the parameters already give the limit.
        """
        if isinstance(self._env, BraxEnv):
            shapes = self._state_shapes
            hidden = self._env.hides_its_limit(shapes.inner if self._randomised else shapes)
        else:
            hidden = self._wrapped or self._own_rule
        if not hidden:
            return np.zeros(0, int)

        def step(key: jax.Array, arrays: tuple) -> tuple:
            middle = self.bounds.middle
            _, after, _, terminated, truncated = self._step(key, self._unpacked(arrays), middle)
            # A wrapper resets after a termination, which spoils the trial. A bare environment keeps
            # counting steps.
            return self._packed(after), _flag(truncated), _flag(self._wrapped and terminated)

        with blamed(f"{self.name}'s step under jit"):
            return limits.time_outs(lambda key: self._packed(self._reset(key)[1]), step)

    def _reset(self, key: jax.Array) -> tuple:
        with jax.default_matmul_precision(self._precision):
            if self._randomised:
                return self._randomised.reset(key, self._reset_in)
            return self._reset_in(self._env, self._params, key)

    def _reset_in(self, env: Any, params: Any, key: jax.Array) -> tuple:
        return (env.reset if self._wrapped else env.reset_env)(key, params)

    def _step(self, key: jax.Array, state: Any, action: Any) -> tuple:
        """Return the observation, the state, the reward, `terminated` and `truncated`."""
        action = jnp.asarray(action).astype(self._action_type)
        if self._action_type is np.float64:  # rounding to float32 may have crossed a bound
            action = jnp.clip(action, self._space.low, self._space.high)
        with jax.default_matmul_precision(self._precision):
            if self._randomised:
                return self._randomised.step(key, state, action, self._step_in)
            return self._step_in(self._env, self._params, key, state, action)

    def _step_in(self, env: Any, params: Any, key: jax.Array, state: Any, action: Any) -> tuple:
        step = self._wrapped_step if self._wrapped else self._bare_step
        *results, truncated = step(env, key, state, action, params)
        if self._own_rule or (not self._wrapped and hasattr(results[1], "time")):
            truncated = jnp.logical_or(truncated, env.is_truncated(results[1], params))
        return *results, truncated

    def _bare_step(self, env: Any, *arguments: Any) -> tuple:
        # gymnax stops the gradient at each step unless asked not to. The method is looked up on the
        # class, because a wrapper would forward the call and return the unwrapped environment.
        if getattr(type(env), "with_transition_gradients", 0) and env.supports_transition_gradients:
            env = env.with_transition_gradients()
        results = env.step_env(*arguments)
        if not isinstance(results, tuple) or len(results) != 5:
            raise InputError(
                f"{self.name}'s step_env must return five values: observation, state, reward, "
                "terminated and info."
            )
        return *results[:4], False

    def _wrapped_step(self, env: Any, *arguments: Any) -> tuple:
        results = env.step(*arguments)
        if len(results) != 6:
            raise InputError(
                f"{self.name}'s step returns {len(results)} values. Since gymnax 1.0 it must "
                "return six: observation, state, reward, terminated, truncated and info."
            )
        observation, state, reward, terminated, truncated, info = results
        final = info.get("final_observation", observation)
        if jax.tree.map(jnp.shape, final) == jax.tree.map(jnp.shape, observation):
            ended = jnp.logical_or(terminated, truncated)
            observation = jax.tree.map(lambda *both: jnp.where(ended, *both), final, observation)
        return observation, state, reward, terminated, truncated

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, PlainState]:
        observation, state = self._reset(random_keys.typed(key))
        return _flat(observation), PlainState(jnp.int32(0), self._packed(state))

    def step_env(self, key: jax.Array, state: PlainState, action: jax.Array, params: Any) -> tuple:
        observation, after, reward, terminated, truncated = self._step(
            random_keys.typed(key), self._unpacked(state.arrays), action
        )
        time, limit, terminated = state.time + 1, params.max_steps_in_episode, _flag(terminated)
        if not isinstance(self._env, BraxEnv):
            # Many environments report their time limit as a termination, which misleads a critic.
            terminated &= (time < limit) & ~_flag(truncated)
        state = PlainState(jnp.where(_flag(truncated), jnp.int32(limit), time), self._packed(after))
        reward = jnp.asarray(reward, jnp.float32).reshape(())
        return _flat(observation), state, reward, terminated, {}

    def is_truncated(self, state: PlainState, params: Any) -> jax.Array:
        return state.time >= params.max_steps_in_episode

    def _packed(self, state: Any) -> tuple[jax.Array, ...]:
        """Return the leaves of `state` as plain arrays.

        Typed keys and weak types are converted, and empty arrays are dropped, because none of them
        can be saved or sharded.
        """
        pairs = zip(jax.tree.leaves(state), jax.tree.leaves(self._state_shapes), strict=True)
        return tuple(
            jax.random.key_data(leaf)
            if random_keys.is_typed(shape)
            else jnp.asarray(leaf, shape.dtype)
            for leaf, shape in pairs
            if math.prod(shape.shape)
        )

    def _unpacked(self, arrays: tuple[jax.Array, ...]) -> Any:
        remaining = iter(arrays)

        def leaf(shape: jax.ShapeDtypeStruct) -> Any:
            if not math.prod(shape.shape):
                return np.zeros(shape.shape, shape.dtype)
            if random_keys.is_typed(shape):  # of whichever generator the environment chose
                return jax.random.wrap_key_data(next(remaining), dtype=shape.dtype)
            return next(remaining)

        return jax.tree.map(leaf, self._state_shapes)


def _flag(value: Any) -> jax.Array:
    return jnp.asarray(value, bool).reshape(())


def _is_stock(method: Any) -> bool:
    """Whether `method` is a base class's default. Comparing names avoids importing gymnax."""
    return getattr(method, "__module__", "") in (
        "gymnax.environments.environment",
        Simulation.__module__,
    )


def _wider(first: jax.ShapeDtypeStruct, later: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
    """Return the shape with the wider dtype. With 64 bits on, a step often widens a dtype."""
    return later if later.dtype.itemsize > first.dtype.itemsize else first


def _flat(observation: Any) -> jax.Array:
    leaves = jax.tree.leaves(observation)
    return jnp.concatenate([jnp.ravel(jnp.asarray(leaf, jnp.float32)) for leaf in leaves])

"""Any gymnax environment, in the one plain form that training and evaluation rely on."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments.environment import Environment, EnvParams

from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.custom import interface


class PlainState(NamedTuple):
    time: jax.Array
    arrays: tuple[jax.Array, ...]  # the leaves of the environment's own state


class Adapter:
    """Gives a flat float32 observation, a scalar reward, and a state of ordinary arrays.

    The environment's own parameters are held here and never traced, so they may be of any type.
    Making an adapter checks the interface without running the environment.
    """

    def __init__(self, name: str, env: Any, params: Any) -> None:
        self.name, self._env, self._params = name, env, params
        interface.check_methods(name, env)
        with blamed(f"{name}'s action_space"):
            self.bounds = interface.action_bounds(name, env.action_space(params))
        self.params = EnvParams(max_steps_in_episode=interface.episode_steps(name, params))
        # A wrapper changes `step` and `reset`, and hands `step_env` to the environment inside it.
        self._wrapped = any(
            getattr(type(env), method, None) is not getattr(Environment, method)
            for method in ("step", "reset")
        )
        key, action = jax.random.key(0), jnp.asarray(self.bounds.low)
        with blamed(f"Tracing {name}'s reset"):
            start = jax.eval_shape(self._reset, key)
        self.variables = interface.observed_variables(name, start)
        self._state_shapes = start[1]
        with blamed(f"Tracing {name}'s step"):
            interface.check_step(name, start, jax.eval_shape(self._step, key, start[1], action))

    def _reset(self, key: jax.Array) -> tuple:
        return (self._env.reset if self._wrapped else self._env.reset_env)(key, self._params)

    def _step(self, key: jax.Array, state: Any, action: jax.Array) -> tuple:
        if not self._wrapped:
            return self._env.step_env(key, state, action, self._params)
        results = self._env.step(key, state, action, self._params)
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
        return observation, state, reward, terminated, info

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, PlainState]:
        observation, state = self._reset(_typed(key))
        return _flat(observation), PlainState(jnp.int32(0), self._packed(state))

    def step_env(self, key: jax.Array, state: PlainState, action: jax.Array, params: Any) -> tuple:
        observation, after, reward, terminated, _ = self._step(
            _typed(key), self._unpacked(state.arrays), action
        )
        state = PlainState(state.time + 1, self._packed(after))
        # Many environments report their time limit as a termination, which would mislead a critic.
        terminated = jnp.asarray(terminated, bool).reshape(()) & ~self.is_truncated(state, params)
        reward = jnp.asarray(reward, jnp.float32).reshape(())
        return _flat(observation), state, reward, terminated, {}

    def is_truncated(self, state: PlainState, params: Any) -> jax.Array:
        return state.time >= params.max_steps_in_episode

    def _packed(self, state: Any) -> tuple[jax.Array, ...]:
        """Without typed keys, weak types and empty arrays, which cannot be saved or sharded."""
        pairs = zip(jax.tree.leaves(state), jax.tree.leaves(self._state_shapes), strict=True)
        return tuple(
            jax.random.key_data(leaf) if _is_key(shape) else jnp.asarray(leaf, shape.dtype)
            for leaf, shape in pairs
            if math.prod(shape.shape)
        )

    def _unpacked(self, arrays: tuple[jax.Array, ...]) -> Any:
        remaining = iter(arrays)

        def leaf(shape: jax.ShapeDtypeStruct) -> Any:
            if not math.prod(shape.shape):
                return np.zeros(shape.shape, shape.dtype)
            return jax.random.wrap_key_data(next(remaining)) if _is_key(shape) else next(remaining)

        return jax.tree.map(leaf, self._state_shapes)


def _is_key(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def _typed(key: jax.Array) -> jax.Array:
    """An environment that keeps a key in its state must always be given the same kind."""
    return key if _is_key(key) else jax.random.wrap_key_data(key)


def _flat(observation: Any) -> jax.Array:
    leaves = jax.tree.leaves(observation)
    return jnp.concatenate([jnp.ravel(jnp.asarray(leaf, jnp.float32)) for leaf in leaves])

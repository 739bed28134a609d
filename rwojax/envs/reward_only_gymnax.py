"""A gymnax environment that shows only its past rewards and actions."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from rwojax.core.feedback import Feedback
from rwojax.core.jax_rules import usual_rules
from rwojax.envs.reward_view import RewardView

_SENSOR_STREAM = 2**31 - 1  # far beyond any key that an environment splits off


@struct.dataclass
class RewardOnlyState:
    env_state: Any
    feedback: Feedback


class RewardOnlyGymnax(environment.Environment):
    """Wraps `env` so that no method returns its original observation.

    The wrapper calls `env.reset` and `env.step`, so `env` may itself be a wrapper.
    """

    def __init__(self, env: Any, view: RewardView) -> None:
        self._env, self._view = env, view

    @property
    def default_params(self) -> Any:
        return self._env.default_params

    def _first(self, key: jax.Array) -> Feedback:
        shape = (self._view.sensor.lot_count,)
        return self._view.first(jnp, jax.random.uniform(key, shape, jnp.float32))

    @usual_rules()
    def reset(self, key: jax.Array, params: Any = None) -> tuple[jax.Array, RewardOnlyState]:
        feedback = self._first(jax.random.fold_in(key, _SENSOR_STREAM))
        state = RewardOnlyState(self._env.reset(key, params)[1], feedback)
        return self._view.observation(jnp, feedback), state

    @usual_rules()
    def step(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple:
        _, inner, reward, terminated, truncated, info = self._env.step(
            key, state.env_state, action, params
        )
        keys = jax.random.split(jax.random.fold_in(key, _SENSOR_STREAM), 3)
        draws = jax.random.normal(keys[0], (), jnp.float32), jax.random.uniform(keys[1])
        last = self._view.after(jnp, state.feedback, action, reward, draws)
        done = jnp.logical_or(terminated, truncated)
        feedback = jax.tree.map(lambda *pair: jnp.where(done, *pair), self._first(keys[2]), last)
        info = info | {"final_observation": self._view.observation(jnp, last)}
        observation = self._view.observation(jnp, feedback)
        return observation, RewardOnlyState(inner, feedback), reward, terminated, truncated, info

    def observe(self, key: jax.Array, state: Any, action: Any, params: Any) -> jax.Array:
        return self._view.observation(jnp, state.feedback)

    @property
    def name(self) -> str:
        return self._env.name

    @property
    def num_actions(self) -> int:
        return self._env.num_actions

    def action_space(self, params: Any = None) -> Any:
        return self._env.action_space(self.default_params if params is None else params)

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-jnp.inf, jnp.inf, self._view.shape)

"""The simulations as gymnax environments."""

import functools
from typing import Any

import gymnax
import jax
from gymnax.environments import environment, spaces

from envs_jax.catalogue import SIMULATIONS


class GymnaxEnv(environment.Environment):
    """The simulation `env_id`, made with `options`, behind gymnax's interface."""

    def __init__(self, env_id: str, **options: Any) -> None:
        self._simulation = SIMULATIONS[env_id](**options)
        self._supports_transition_gradients = self._simulation.differentiable

    @property
    def default_params(self) -> Any:
        return self._simulation.default_params

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, Any]:
        return self._simulation.reset_env(key, params)

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        observation, state, *outcome = self._simulation.step_env(key, state, action, params)
        if self._simulation.differentiable:
            observation, state = self._apply_transition_gradient_policy(observation, state)
        return observation, state, *outcome

    def observe(self, key: jax.Array, state: Any, action: Any, params: Any) -> jax.Array:
        return self._simulation.observe(state, params)

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return self._simulation.is_terminated(state, params)

    def is_truncated(self, state: Any, params: Any) -> jax.Array:
        return self._simulation.is_truncated(state, params)

    @property
    def name(self) -> str:
        return self._simulation.name

    @property
    def num_actions(self) -> int:
        return self._simulation.actions.shape[0]

    def action_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(*self._simulation.actions)

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(*self._simulation.observations)


def register_all() -> None:
    for env_id in SIMULATIONS:
        if env_id not in gymnax.registered_envs:
            gymnax.register(env_id, functools.partial(GymnaxEnv, env_id))

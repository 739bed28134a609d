"""A Brax environment behind gymnax's interface."""

from typing import Any

import jax
import numpy as np
from gymnax.environments import environment, spaces

EPISODE_STEPS = 1000  # Brax's own default


class BraxEnv(environment.Environment):
    def __init__(self, brax_env: Any) -> None:
        self._env = brax_env

    @property
    def default_params(self) -> environment.EnvParams:
        return environment.EnvParams(max_steps_in_episode=EPISODE_STEPS)

    def reset_env(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        state = self._env.reset(key)
        return state.obs, state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        state = self._env.step(state, action)
        return state.obs, state, state.reward, state.done > 0, {}

    def action_space(self, params: Any = None) -> spaces.Box:
        """Brax's agents act in [-1, 1], which environments scale to their motors if need be."""
        high = np.ones(self._env.action_size, np.float32)
        return spaces.Box(-high, high, high.shape)

"""A Brax or MuJoCo Playground environment, wrapped in the interface of rwojax's environments."""

import copy
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax.simulation import Box, Params, Simulation
from rwojax.core.errors import InputError

EPISODE_STEPS = 1000  # Brax's own default
_PLAYGROUND = "mujoco_playground._src.mjx_env"  # the module of its base class
_TIME_OUT_FLAGS = ("truncation", "time_out")  # in a state's info; `done` is then set as well
# This environment sets `time_out` when the pole falls, which would make a fall cost nothing.
_FALSE_TIME_OUT = "brax.envs.inverted_pendulum"


def is_brax_like(env: Any) -> bool:
    return _descends(env, "brax.envs.base") or _descends(env, _PLAYGROUND)


def _descends(env: Any, module: str) -> bool:
    return any(kind.__module__ == module for kind in type(env).__mro__)


def _without_auto_reset(env: Any) -> Any:
    """Return `env` with copies of its wrappers, and with auto-reset turned off.

    Auto-reset would replace an episode's last observation, from which the value at a time-out is
    bootstrapped.
    """
    if "env" not in vars(env) or not hasattr(env.env, "action_size"):
        return env
    wrapper = copy.copy(env)
    wrapper.env = _without_auto_reset(env.env)
    if type(env).__name__ == "AutoResetWrapper":
        wrapper.step = wrapper.env.step
    return wrapper


class BraxEnv(Simulation):
    def __init__(self, brax_env: Any) -> None:
        if hasattr(brax_env, "batch_size"):
            raise InputError("Make one environment, with no batch_size: rwojax makes the copies.")
        if getattr(getattr(brax_env, "_config", None), "impl", None) == "warp":
            raise InputError(
                "This environment runs on MuJoCo Warp, which sizes its own batch. Load it with "
                'config_overrides={"impl": "jax"}.'
            )
        self._env = _without_auto_reset(brax_env)
        bare = getattr(brax_env, "unwrapped", brax_env)
        misleads = _descends(bare, _FALSE_TIME_OUT)
        self._flags = _TIME_OUT_FLAGS[:1] if misleads else _TIME_OUT_FLAGS
        self._length = getattr(brax_env, "episode_length", None)
        self.playground_seconds = float(brax_env.dt) if _descends(brax_env, _PLAYGROUND) else 0.0

    @property
    def default_params(self) -> Params:
        if self._length is None:  # Playground leaves its limit to a wrapper, but has it in a config
            steps = getattr(getattr(self._env, "_config", None), "episode_length", EPISODE_STEPS)
            return Params(max_steps_in_episode=steps)
        # Brax's length counts every repeat of an action.
        steps = math.ceil(self._length / getattr(self._env, "action_repeat", 1))
        return Params(max_steps_in_episode=steps)

    def hides_its_limit(self, state: Any) -> bool:
        return self._length is None and any(flag in state.info for flag in self._flags)

    def reset_env(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        state = self._env.reset(key)
        return state.obs, state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        state = self._env.step(state, action)
        terminated = (state.done > 0) & ~self.is_truncated(state, params)
        return state.obs, state, state.reward, terminated, {}

    def is_truncated(self, state: Any, params: Any) -> jax.Array:
        return jnp.any(sum(state.info.get(flag, 0) for flag in self._flags) > 0)

    def action_space(self, params: Any = None) -> Box:
        """Brax's agents act in [-1, 1], which environments scale to their motors if need be."""
        high = np.ones(self._env.action_size, np.float32)
        return Box(-high, high, high.shape)

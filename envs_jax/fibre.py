"""Fibre coupling: tilt two mirrors until a laser enters a fibre, rewarded by the coupled power."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

from envs_jax.variation import NO_VARIATION, Factors, Variation

START_TILT, MAX_TILT = 0.8, 3.0
TILT_A_STEP = 0.15  # at a full action
DRIFT = 0.005  # the standard deviation of a step's own change in each tilt
# From the tilts to the beam's two offsets and two angles.
OPTICS = np.kron([[1, 0.4], [0.6, 0.9]], np.eye(2)).astype(np.float32)


@struct.dataclass
class FibreState(environment.EnvState):
    tilts: jax.Array  # [4]
    factors: Factors


@struct.dataclass
class FibreParams(environment.EnvParams):
    max_steps_in_episode: int = 100
    variation: Variation = NO_VARIATION


class Fibre(environment.Environment):
    """The observation is the tilts [4], and the action [4] changes them."""

    _supports_transition_gradients = True

    @property
    def default_params(self) -> FibreParams:
        return FibreParams()

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, FibreState]:
        draws = jax.random.uniform(key, (7,), jnp.float32, minval=-1.0)
        factors = params.variation.factors(draws[:3])
        state = FibreState(time=jnp.int32(0), tilts=START_TILT * draws[3:], factors=factors)
        return state.tilts, state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        turn = TILT_A_STEP * state.factors.motor * jnp.clip(jnp.float32(action), -1.0, 1.0)
        drift = DRIFT * jax.random.normal(key, (4,), jnp.float32)
        tilts = jnp.clip(state.tilts + turn + drift, -MAX_TILT, MAX_TILT)
        power = jnp.exp(-jnp.sum(jnp.sum(OPTICS * tilts, axis=-1) ** 2))
        state = state.replace(time=state.time + 1, tilts=tilts)
        observation, state = self._apply_transition_gradient_policy(tilts, state)
        return observation, state, power, jnp.bool_(False), {}

    def observe(self, key: jax.Array, state: Any, action: Any, params: Any) -> jax.Array:
        return state.tilts

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return jnp.bool_(False)

    @property
    def name(self) -> str:
        return "rwo/Fibre-v0"

    @property
    def num_actions(self) -> int:
        return 4

    def action_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (4,))

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-MAX_TILT, MAX_TILT, (4,))

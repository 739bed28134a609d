"""Pointmass in any dimension: step towards a goal, rewarded by `exp(-distance)`."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from envs_jax.simulation import Box, Params, Simulation, State
from envs_jax.variation import NO_VARIATION, Factors, Variation

START_RANGE = 2.0


@struct.dataclass
class PointmassState(State):
    offset: jax.Array  # [D], from the goal
    factors: Factors


@struct.dataclass
class PointmassParams(Params):
    max_steps_in_episode: int = 100
    variation: Variation = NO_VARIATION


def distance(offset: jax.Array) -> jax.Array:
    """The length of `offset` [..., D], with a finite gradient at the goal."""
    return jnp.sqrt(jnp.sum(offset**2, axis=-1) + 1e-18)


class Pointmass(Simulation):
    """The observation is the offset from the goal [D]; the action [D] is added to it."""

    name = "rwo/Pointmass-v0"
    differentiable = True

    def __init__(self, dimensions: int = 2) -> None:
        if dimensions < 1:
            raise ValueError(f"Pointmass needs at least 1 dimension, not {dimensions}.")
        self.dimensions = dimensions
        self.actions = Box(-1.0, 1.0, (dimensions,))
        self.observations = Box(-jnp.inf, jnp.inf, (dimensions,))

    @property
    def default_params(self) -> PointmassParams:
        return PointmassParams()

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, PointmassState]:
        draws = jax.random.uniform(key, (3 + self.dimensions,), jnp.float32, minval=-1.0)
        state = PointmassState(
            time=jnp.int32(0),
            offset=START_RANGE * draws[3:],
            factors=params.variation.factors(draws[:3]),
        )
        return state.offset, state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        offset = state.offset + state.factors.motor * jnp.clip(jnp.float32(action), -1.0, 1.0)
        state = state.replace(time=state.time + 1, offset=offset)
        return offset, state, jnp.exp(-distance(offset)), jnp.bool_(False), {}

    def observe(self, state: Any, params: Any) -> jax.Array:
        return state.offset

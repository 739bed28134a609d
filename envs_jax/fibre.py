"""Fibre coupling: tilt two mirrors until a laser enters a fibre, rewarded by the coupled power."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from envs_jax.simulation import Box, Params, Simulation, State
from envs_jax.variation import NO_VARIATION, Factors, Variation

START_TILT, MAX_TILT = 0.8, 3.0
TILT_A_STEP = 0.15  # at a full action
DRIFT = 0.005  # the standard deviation of a step's own change in each tilt
# From the tilts to the beam's two offsets and two angles.
OPTICS = np.kron([[1, 0.4], [0.6, 0.9]], np.eye(2)).astype(np.float32)
COUPLED = 0.9  # the power that counts as aligned

# The bench's motors: each motor's multiple of `TILT_A_STEP`, and the turn lost on a reversal.
BENCH_GAINS = np.array([1.4, 0.7, 0.6, 1.25], np.float32)
BENCH_BACKLASH = 0.03


def power_at(tilts: jax.Array) -> jax.Array:
    return jnp.exp(-jnp.sum(jnp.sum(OPTICS * tilts, axis=-1) ** 2))


@struct.dataclass
class FibreState(State):
    tilts: jax.Array  # [4]
    factors: Factors
    coupled: jax.Array  # whether the power has reached `COUPLED` yet
    search_steps: jax.Array  # the steps up to and including the step that reached `COUPLED`
    slack: jax.Array | None = None  # [4]: each bench motor's position within its backlash


@struct.dataclass
class FibreParams(Params):
    max_steps_in_episode: int = 100
    variation: Variation = NO_VARIATION


class Fibre(Simulation):
    """The observation is the tilts [4], and the action [4] changes them."""

    name = "rwo/Fibre-v0"
    actions = Box(-1.0, 1.0, (4,))
    observations = Box(-MAX_TILT, MAX_TILT, (4,))
    differentiable = True

    @property
    def default_params(self) -> FibreParams:
        return FibreParams()

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, FibreState]:
        draws = jax.random.uniform(key, (7,), jnp.float32, minval=-1.0)
        factors = params.variation.factors(draws[:3])
        tilts, zero = START_TILT * draws[3:], jnp.int32(0)
        return tilts, FibreState(zero, tilts, factors, jnp.bool_(False), zero)

    def transmitted(self, state: FibreState, turn: jax.Array) -> tuple[jax.Array, Any]:
        """How far [4] the mirrors follow a `turn` of the motors, and the next `slack`."""
        return turn, None

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        turn = TILT_A_STEP * state.factors.motor * jnp.clip(jnp.float32(action), -1.0, 1.0)
        turn, slack = self.transmitted(state, turn)
        drift = DRIFT * jax.random.normal(key, (4,), jnp.float32)
        tilts = jnp.clip(state.tilts + turn + drift, -MAX_TILT, MAX_TILT)
        power = power_at(tilts)
        state = state.replace(
            time=state.time + 1,
            tilts=tilts,
            slack=slack,
            coupled=state.coupled | (power >= COUPLED),
            search_steps=state.search_steps + ~state.coupled,
        )
        info = {"coupled": state.coupled, "steps_to_90": state.search_steps}
        return tilts, state, power, jnp.bool_(False), info

    def observe(self, state: Any, params: Any) -> jax.Array:
        return state.tilts


class FibreBench(Fibre):
    """A stand-in for a real bench: its motors have unequal gains, and backlash."""

    name = "rwo/FibreBench-v0"
    differentiable = False

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, FibreState]:
        state: Any
        tilts, state = super().reset_env(key, params)
        place = jax.random.uniform(jax.random.fold_in(key, 1), (4,), jnp.float32, minval=-1.0)
        return tilts, state.replace(slack=BENCH_BACKLASH / 2 * place)

    def transmitted(self, state: FibreState, turn: jax.Array) -> tuple[jax.Array, Any]:
        assert state.slack is not None  # `reset_env` sets it
        free = state.slack + BENCH_GAINS * turn
        slack = jnp.clip(free, -BENCH_BACKLASH / 2, BENCH_BACKLASH / 2)
        return free - slack, slack

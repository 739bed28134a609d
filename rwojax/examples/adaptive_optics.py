"""Adaptive optics with no wavefront sensor.

A deformable mirror with 8 modes corrects an unknown, drifting aberration. A noisy meter reads the
Strehl ratio, which is 1 for a flat wavefront. Each episode draws how the modes are coupled, and
the meter's gain. Phases are in radians.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

MODES = 8
MAX_STEP, STROKE = 0.5, 2.0  # of each mode's command
ABERRATION_KEPT = 0.9996  # from one step to the next


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 200
    aberration: float = 0.35  # of each mode at first, which leaves a Strehl ratio of about 0.4
    coupling: float = 0.15
    drift: float = 0.01  # of each mode in a step
    noise: float = 0.01  # of the meter
    gain_spread: float = 0.3


@struct.dataclass
class State(environment.EnvState):
    aberration: jax.Array  # [MODES]
    command: jax.Array  # [MODES]
    matrix: jax.Array  # [MODES, MODES]: what each command does to each mode
    gain: jax.Array


def phase(state: State) -> jax.Array:
    """What is left [MODES] of the aberration."""
    return state.aberration + state.matrix @ state.command


def observe(state: State) -> dict[str, jax.Array]:
    """The true state, which only training reads."""
    seen = {"phase": phase(state), "command": state.command}
    return seen | {"matrix": state.matrix, "gain": state.gain[None]}


class AdaptiveOptics(environment.Environment):
    @property
    def default_params(self) -> Params:
        return Params()

    def action_space(self, params: Any) -> spaces.Box:
        return spaces.Box(-MAX_STEP, MAX_STEP, (MODES,))

    def reset_env(self, key: jax.Array, params: Any) -> tuple:
        aberration_key, matrix_key, gain_key = jax.random.split(key, 3)
        state = State(
            time=0,
            aberration=params.aberration * jax.random.normal(aberration_key, (MODES,)),
            command=jnp.zeros(MODES),
            matrix=jnp.eye(MODES) + params.coupling * jax.random.normal(matrix_key, (MODES, MODES)),
            gain=1 + params.gain_spread * jax.random.uniform(gain_key, minval=-1.0),
        )
        return observe(state), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        drift_key, noise_key = jax.random.split(key)
        drift = params.drift * jax.random.normal(drift_key, (MODES,))
        command = state.command + jnp.clip(action, -MAX_STEP, MAX_STEP)
        state = state.replace(
            time=state.time + 1,
            command=jnp.clip(command, -STROKE, STROKE),
            aberration=ABERRATION_KEPT * state.aberration + drift,
        )
        strehl = jnp.exp(-jnp.sum(phase(state) ** 2))
        reading = state.gain * strehl + params.noise * jax.random.normal(noise_key)
        return observe(state), state, reading, False, {}


def make_env() -> AdaptiveOptics:
    return AdaptiveOptics()

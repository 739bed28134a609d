"""A hovercraft homes in on a radio beacon through a steady wind. It senses only signal strength."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

MAX_THRUST = 40.0  # newtons, along each axis
MASS, DRAG, SECONDS_A_STEP = 10.0, 10.0, 0.2


@struct.dataclass
class State(environment.EnvState):
    position: jax.Array  # metres from the beacon
    velocity: jax.Array
    wind: jax.Array  # newtons


class Hovercraft(environment.Environment):
    @property
    def default_params(self) -> environment.EnvParams:
        return environment.EnvParams(max_steps_in_episode=100)

    def action_space(self, params: environment.EnvParams) -> spaces.Box:
        return spaces.Box(-MAX_THRUST, MAX_THRUST, (2,))

    def reset_env(self, key: jax.Array, params: environment.EnvParams) -> tuple:
        place, wind = jax.random.uniform(key, (2, 2), minval=-1.0)
        state = State(time=0, position=5 * place, velocity=jnp.zeros(2), wind=5 * wind)
        return observe(state), state

    def step_env(self, key: jax.Array, state: State, action: jax.Array, params: object) -> tuple:
        force = action + state.wind - DRAG * state.velocity
        velocity = state.velocity + SECONDS_A_STEP * force / MASS
        position = state.position + SECONDS_A_STEP * velocity
        state = State(state.time + 1, position, velocity, state.wind)
        decibels = -10 * jnp.log10(1 + jnp.sum(position**2))
        return observe(state), state, decibels, False, {}


def observe(state: State) -> dict[str, jax.Array]:
    """The true state, which only training reads."""
    return {"position": state.position, "velocity": state.velocity, "wind": state.wind}


def make_env() -> Hovercraft:
    return Hovercraft()

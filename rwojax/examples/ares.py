"""Steering and focusing an electron beam, in a linear model of the experimental area of ARES.

ARES is an accelerator at DESY. Three quadrupoles and two correctors must bring the beam's position
and size on a screen to their targets. Each episode draws the incoming beam, the misalignments and
the targets. The beam is in mm and mrad, and the beamline in m.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

# In the beam's order: quadrupole, quadrupole, vertical corrector, quadrupole, horizontal corrector.
LIMITS = np.array([72, 72, 6.18, 72, 6.18], np.float32)  # in 1/m² and mrad
START = np.array([10, -10, 0, 10, 0], np.float32) / LIMITS
MAX_STEP = 0.1  # of a magnet's limit
QUADRUPOLE_LENGTH = 0.122
ERROR_FLOOR = 1e-3  # which keeps the reward finite


class Trial(NamedTuple):
    """What an episode draws. Each field has a number for x, and one for y."""

    position: Any
    angle: Any
    size: Any
    divergence: Any
    first_offset: Any  # of the quadrupoles
    second_offset: Any
    third_offset: Any
    screen_offset: Any
    target_position: Any
    target_size: Any


LOW = np.array(Trial(-1, -0.1, 0.01, 0.001, -0.4, -0.4, -0.4, -0.4, -2, 0), np.float32)
HIGH = np.array(Trial(1, 0.1, 0.5, 0.05, 0.4, 0.4, 0.4, 0.4, 2, 0.5), np.float32)

# Three rays are traced in each plane: the beam's centre, and two whose spread gives its size.
CENTRE = np.array([[1], [0], [0]], np.float32)
HORIZONTAL, VERTICAL = np.eye(2, dtype=np.float32)


def through_quadrupole(place: Any, angle: Any, strength: Any, offset: Any) -> tuple[Any, Any]:
    """The rays' places and angles [3, 2] after it. It focuses one plane, and spreads the other."""
    focusing = strength * (HORIZONTAL - VERTICAL)
    # The series of a cosine and a sine, which also hold where `u` is negative.
    u = focusing * QUADRUPOLE_LENGTH**2
    cosine = 1 - u / 2 + u**2 / 24 - u**3 / 720 + u**4 / 40320
    sine = QUADRUPOLE_LENGTH * (1 - u / 6 + u**2 / 120 - u**3 / 5040)
    within = place - CENTRE * offset
    return (
        cosine * within + sine * angle + CENTRE * offset,
        cosine * angle - focusing * sine * within,
    )


def errors(xp: Any, knobs: Any, drawn: Any) -> Any:
    """The beam's position and size less their targets [4], for `knobs` [5] in [-1, 1].

    `drawn` [2, 10] is a `Trial`, and `xp` is NumPy or `jax.numpy`.
    """
    trial, zero = Trial(*drawn.T), xp.zeros(2)
    first, second, vertical_kick, third, horizontal_kick = knobs * LIMITS
    place = xp.stack([trial.position, trial.size, zero])
    angle = xp.stack([trial.angle, zero, trial.divergence])
    place, angle = through_quadrupole(place + 0.17504 * angle, angle, first, trial.first_offset)
    place, angle = through_quadrupole(place + 0.428 * angle, angle, second, trial.second_offset)
    place, angle = place + 0.224 * angle, angle + CENTRE * vertical_kick * VERTICAL
    place, angle = through_quadrupole(place + 0.204 * angle, angle, third, trial.third_offset)
    place, angle = place + 0.199 * angle, angle + CENTRE * horizontal_kick * HORIZONTAL
    place = place + 0.45 * angle
    position, size = place[0] - trial.screen_offset, xp.sqrt(place[1] ** 2 + place[2] ** 2)
    return xp.concatenate([position - trial.target_position, size - trial.target_size])


def reward(xp: Any, knobs: Any, drawn: Any) -> Any:
    """Minus the logarithm of the mean absolute error."""
    return -xp.log(xp.abs(errors(xp, knobs, drawn)).mean() + ERROR_FLOOR)


@struct.dataclass
class State(environment.EnvState):
    knobs: jax.Array  # [5]
    drawn: jax.Array  # [2, 10]


def observe(state: State) -> jax.Array:
    """The magnets and the beam's errors, which only training reads."""
    return jnp.concatenate([state.knobs, jnp.arcsinh(10 * errors(jnp, state.knobs, state.drawn))])


class Ares(environment.Environment):
    @property
    def default_params(self) -> environment.EnvParams:
        return environment.EnvParams(max_steps_in_episode=150)

    def action_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-MAX_STEP, MAX_STEP, (5,))

    def reset_env(self, key: jax.Array, params: Any) -> tuple:
        drawn = jax.random.uniform(key, (2, 10), minval=LOW, maxval=HIGH)
        state = State(time=0, knobs=jnp.asarray(START), drawn=drawn)
        return observe(state), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        knobs = jnp.clip(state.knobs + jnp.clip(action, -MAX_STEP, MAX_STEP), -1, 1)
        state = state.replace(time=state.time + 1, knobs=knobs)
        return observe(state), state, reward(jnp, knobs, state.drawn), False, {}


def make_env() -> Ares:
    return Ares()

"""A task of tasks: each episode draws another instrument, with knobs to turn and one meter.

Lengths are in moves, so an action of 1 turns a knob by 1. The reward is the meter's reading. It is
1 at the best setting, and lower by about 1 at the start.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from envs_jax import instruments
from envs_jax.instruments import Faults, Instrument, Meter
from envs_jax.landscape_shape import MAX_AXES, Shape, observation_size, quality_of
from envs_jax.simulation import Box, Params, Simulation, State
from envs_jax.variation import NO_VARIATION, Variation

_RECENT_RATE = 0.2


@struct.dataclass
class LandscapeState(State):
    instrument: Instrument
    setting: jax.Array  # [A]: where the knobs really are
    slack: jax.Array  # [A]: each knob's position within its backlash
    peak: jax.Array  # [A]
    qualities: jax.Array  # [3]: the last, a running mean, and the best


@struct.dataclass
class LandscapeParams(Params):
    variation: Variation = NO_VARIATION  # ignored, since every instrument is already random


def _summary(state: LandscapeState) -> jax.Array:
    """How hard the instrument is, and how far the episode has got, at about unit size."""
    shape, meter, faults = state.instrument[:3]
    distance = jnp.sqrt(jnp.mean((state.setting - state.peak) ** 2))
    sizes = [meter.noise, meter.relative_noise, faults.drift / faults.distance, faults.backlash]
    facts = [
        jnp.log(distance + 1e-3) / 3,
        jnp.log(meter.narrowness),
        meter.kind < instruments.BOWL,
        2 * shape.power - 1.5,
        shape.sharpness,
        state.instrument.stiffness,
        3 * jnp.abs(shape.bends).mean(),
        meter.ripple / 10,
        _is_dark(faults, state.time),
    ]
    logs = jnp.log(jnp.stack(sizes) + 3e-4) / 2 + 2.5
    return jnp.concatenate([3 * state.qualities - 1, logs, jnp.array(facts, jnp.float32)])


def _is_dark(faults: Faults, time: jax.Array) -> jax.Array:
    return (faults.dark_from <= time) & (time < faults.dark_until)


class Landscapes(Simulation):
    """The observation holds the whole shape, so that training can judge any move."""

    name = "rwo/Landscapes-v0"

    def __init__(self, axes: int = 4) -> None:
        if not 1 <= axes <= MAX_AXES:
            raise ValueError(f"A landscape has from 1 to {MAX_AXES} axes, and not {axes}.")
        self.axes = axes
        self.actions = Box(-1.0, 1.0, (axes,))
        self.observations = Box(-np.inf, np.inf, (observation_size(axes),))

    @property
    def default_params(self) -> LandscapeParams:
        return LandscapeParams(max_steps_in_episode=100 + 10 * self.axes)

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, LandscapeState]:
        instrument = instruments.drawn(key, self.axes, params.max_steps_in_episode)
        zeros, qualities = jnp.zeros(self.axes, jnp.float32), jnp.zeros(3, jnp.float32)
        state = LandscapeState(jnp.int32(0), instrument, zeros, zeros, instrument.peak, qualities)
        return self.observe(state, params), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        shape, meter, faults = state.instrument[:3]
        normal = jax.random.normal(key, (self.axes + 3,), jnp.float32)
        free = state.slack + jnp.clip(jnp.float32(action), -1.0, 1.0)
        slack = jnp.clip(free, -faults.backlash / 2, faults.backlash / 2)
        setting = jnp.clip(state.setting + free - slack, -faults.travel, faults.travel)
        drift = faults.drift * (normal[3:] + faults.trend)
        peak = state.peak + drift + faults.knock * (state.time == faults.knocked_at)

        residuals = shape.residuals(jnp, setting - peak)
        reading = _read(meter, shape, residuals, _is_dark(faults, state.time), normal[:3])
        quality = quality_of(jnp, shape.error(jnp, residuals))
        _, recent, best = state.qualities
        recent += _RECENT_RATE * (quality - recent)
        state = state.replace(
            time=state.time + 1,
            setting=setting,
            slack=slack,
            peak=peak,
            qualities=jnp.stack([quality, recent, jnp.maximum(best, quality)]),
        )
        return self.observe(state, params), state, reading, jnp.bool_(False), {"quality": quality}

    def observe(self, state: Any, params: Any) -> jax.Array:
        parts = _summary(state), state.setting - state.peak, *state.instrument.shape
        return jnp.concatenate([jnp.ravel(part) for part in parts])


def _read(
    meter: Meter, shape: Shape, residuals: jax.Array, dark: jax.Array, normal: jax.Array
) -> jax.Array:
    """The reading, for three standard `normal` draws."""
    ripples = meter.ripple * (jnp.sin(meter.frequency * residuals) / meter.frequency) ** 2
    error = shape.error(jnp, jnp.sqrt(residuals**2 + ripples))
    narrow = meter.narrowness * error
    shortfalls = [
        1 - jnp.exp(-narrow),
        narrow / (1 + narrow),
        error,
        jnp.log1p(300 * error) / np.float32(np.log(301)),
    ]
    shortfall = jnp.select([meter.kind == kind for kind in range(len(shortfalls))], shortfalls)
    shortfall = jnp.maximum(shortfall * jnp.exp(meter.relative_noise * normal[0]), meter.ceiling)
    glitch = meter.glitch * (normal[1] > 2) * normal[2] * 10
    return jnp.where(dark, 0.0, 1 - shortfall) + meter.noise * normal[2] + glitch

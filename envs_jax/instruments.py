"""Drawing a random instrument: the shape of its landscape, its meter and its faults."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from envs_jax.landscape_shape import Shape

GAUSSIAN, LORENTZIAN, BOWL, LOGARITHM = range(4)  # how a meter shows the error
_NEVER = 1e9


class Meter(NamedTuple):
    kind: jax.Array
    narrowness: jax.Array  # of a peak. Above 3, the start lies in its flat outskirts.
    ripple: jax.Array  # above 4.6, it makes side lobes
    frequency: jax.Array  # the frequency of the side lobes
    ceiling: jax.Array  # the shortfall below which the meter saturates
    noise: jax.Array
    relative_noise: jax.Array  # which grows with the shortfall
    glitch: jax.Array  # the size of rare wild readings


class Faults(NamedTuple):
    distance: jax.Array  # from the start to the peak, as a root mean square over the axes
    travel: jax.Array  # at which the knobs meet their stops
    backlash: jax.Array
    drift: jax.Array  # of the peak on each axis in a step
    trend: jax.Array  # [A]: the steady part of the drift
    knock: jax.Array  # [A]: a sudden shift of the peak
    knocked_at: jax.Array
    dark_from: jax.Array
    dark_until: jax.Array


class Instrument(NamedTuple):
    shape: Shape
    meter: Meter
    faults: Faults
    peak: jax.Array  # [A], at first
    stiffness: jax.Array  # how unequal the shape's scales are


class _Dice:
    """Hands out random numbers from two large draws, since each draw is compiled separately."""

    def __init__(self, key: jax.Array, axes: int) -> None:
        uniform_key, normal_key = jax.random.split(key)
        self._uniforms = iter(jax.random.uniform(uniform_key, (64,), jnp.float32))
        normals = jax.random.normal(normal_key, (axes + 8, axes), jnp.float32)
        self.matrix, self._vectors = normals[:axes], iter(normals[axes:])

    def vector(self) -> jax.Array:
        return next(self._vectors)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> jax.Array:
        return low + (high - low) * next(self._uniforms)

    def log_uniform(self, low: float, high: float) -> jax.Array:
        return jnp.exp(self.uniform(float(np.log(low)), float(np.log(high))))

    def maybe(self, chance: float, value: Any, usual: Any = 0.0) -> jax.Array:
        return jnp.where(self.uniform() < chance, value, usual).astype(jnp.float32)


def _drawn_shape(dice: _Dice, axes: int, distance: jax.Array) -> tuple[Shape, jax.Array, jax.Array]:
    """A shape, its peak [A], and its stiffness."""
    is_first = np.arange(axes) == 0
    spread = dice.maybe(0.25, dice.uniform(0.3, 1.3), dice.uniform(0, 0.3))
    sensitivities = jnp.exp(spread * dice.vector())
    # The peak is often nearer along a sensitive axis.
    peak = dice.vector() / sensitivities ** dice.maybe(0.5, 1.0)
    peak *= distance * jax.lax.rsqrt(jnp.mean(peak**2))
    is_dead = (dice.vector() < dice.maybe(0.12, -0.5, -_NEVER)) & ~is_first

    coupling = dice.maybe(0.8, dice.uniform(0, 1))
    mixing = np.eye(axes, dtype=np.float32) + coupling * dice.matrix / np.float32(np.sqrt(axes))
    mixing *= sensitivities * ~is_dead
    mixing *= jax.lax.rsqrt(jnp.mean(jnp.sum(mixing * peak, axis=-1) ** 2) + 1e-12)

    stiffness = dice.maybe(0.35, dice.uniform(0.3, 1.6), dice.uniform(0, 0.25))
    weights = jnp.exp(stiffness * dice.vector())
    bends = dice.maybe(0.35, dice.uniform(0, 0.6)) * dice.vector() * ~is_first
    power = dice.maybe(0.3, dice.uniform(0.45, 1.2), dice.maybe(0.15, 0.5, 1.0))
    sharpness = dice.maybe(0.1, 1.0)
    shape = Shape(mixing, bends, weights, sharpness, power, jnp.float32(1))
    size = jnp.sqrt(jnp.mean((first := shape.residuals(jnp, -peak)) ** 2))
    shape = shape._replace(weights=weights / size, scale=1 / shape.error(jnp, first / size))
    return shape, peak, stiffness + spread


def _drawn_meter(dice: _Dice, is_exact: jax.Array) -> Meter:
    kind = jnp.sum(dice.uniform() > np.array([0.45, 0.55, 0.92], np.float32))
    narrowness = dice.maybe(0.06, dice.uniform(3, 7), dice.log_uniform(0.4, 3))
    noise = dice.maybe(0.85, dice.log_uniform(0.002, 0.1)) * ~is_exact
    return Meter(
        kind=kind,
        narrowness=narrowness,
        ripple=dice.maybe(0.08, dice.uniform(0, 12)),
        frequency=dice.uniform(2, 6),
        ceiling=dice.maybe(0.04, dice.uniform(0, 0.1)),
        noise=noise,
        relative_noise=dice.maybe(0.25, dice.log_uniform(0.01, 0.5)) * ~is_exact,
        glitch=dice.maybe(0.08, 1.0) * noise,
    )


def _drawn_faults(
    dice: _Dice, peak: jax.Array, distance: jax.Array, is_exact: jax.Array, steps: int
) -> Faults:
    def sometimes(chance: float, value: jax.Array, usual: float = 0.0) -> jax.Array:
        return jnp.where(is_exact, usual, dice.maybe(chance, value, usual))

    dark_from = sometimes(0.12, steps * dice.uniform(0.2, 0.7), _NEVER)
    return Faults(
        distance=distance,
        travel=jnp.abs(peak).max() + dice.maybe(0.2, distance * dice.uniform(0.3, 2), _NEVER),
        backlash=sometimes(0.15, jnp.minimum(distance * dice.log_uniform(0.01, 0.15), 0.5)),
        drift=sometimes(0.6, distance * dice.log_uniform(0.002, 0.045)),
        trend=dice.maybe(0.3, dice.uniform(0, 0.4)) * dice.vector(),
        knock=distance * dice.uniform(0.2, 1) * dice.vector(),
        knocked_at=jnp.floor(sometimes(0.06, steps * dice.uniform(0.2, 0.8), _NEVER)),
        dark_from=dark_from,
        dark_until=dark_from + dice.log_uniform(3, 80),
    )


def drawn(key: jax.Array, axes: int, steps: int) -> Instrument:
    """Draw an instrument for an episode of `steps` steps. Its knobs start at 0."""
    dice = _Dice(key, axes)
    distance = dice.maybe(0.25, dice.log_uniform(0.05, 10), dice.log_uniform(0.35, 3.5))
    is_exact = dice.uniform() < 0.35  # like a simulation: it has no noise, and nothing changes
    shape, peak, stiffness = _drawn_shape(dice, axes, distance)
    faults = _drawn_faults(dice, peak, distance, is_exact, steps)
    return Instrument(shape, _drawn_meter(dice, is_exact), faults, peak, stiffness)

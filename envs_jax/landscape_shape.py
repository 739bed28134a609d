"""A landscape's shape, and what its observation tells of any move. Nothing here imports JAX.

An observation is one flat array: a summary, the offset [A] from the peak, and the `Shape`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from envs_jax.arrays import Array

MAX_AXES = 32
SUMMARY_SIZE = 16  # for any number of axes
QUALITY_FLOOR = 1e-3  # the share of the first error at which quality nears 1


class Shape(NamedTuple):
    """The error as a function of the offset from the peak, which is the error's only minimum."""

    mixing: Array  # [..., A, A]: couples and scales the axes
    bends: Array  # [..., A]: how far each mixed axis follows the square of the one before it
    weights: Array  # [..., A]: of the bent axes. Unequal ones make a valley.
    sharpness: Array  # 0 sums the axes' squares; 1 sums their absolute values, which makes ridges
    power: Array  # of that sum: 1 for a bowl, and 1/2 for a cone
    scale: Array  # makes the error at the start 1

    @staticmethod
    def seen_in(xp: Any, observation: Array, axes: int) -> "Shape":
        edges = np.cumsum([axes * axes, axes, axes, 1, 1])
        parts = xp.split(observation[..., SUMMARY_SIZE + axes :], edges, axis=-1)
        mixing = xp.reshape(parts[0], (*observation.shape[:-1], axes, axes))
        return Shape(mixing, parts[1], parts[2], *(part[..., 0] for part in parts[3:]))

    def residuals(self, xp: Any, offset: Array) -> Array:
        mixed = xp.sum(self.mixing * offset[..., None, :], axis=-1)
        before = xp.roll(mixed, 1, axis=-1) ** 2
        return self.weights * (mixed + self.bends * before / xp.sqrt(1 + before / 4))

    def error(self, xp: Any, residuals: Array) -> Array:
        sizes = xp.mean(xp.sqrt(residuals**2 + 1e-12), axis=-1) ** 2
        squares = xp.mean(residuals**2, axis=-1) + 1e-12
        return self.scale * (squares + self.sharpness * (sizes - squares)) ** self.power


def observation_size(axes: int) -> int:
    return SUMMARY_SIZE + axes * axes + 3 * axes + 3


def offset_in(observation: Array, axes: int) -> Array:
    return observation[..., SUMMARY_SIZE : SUMMARY_SIZE + axes]


def quality_of(xp: Any, error: Array) -> Array:
    """Return the quality: 0 at the start, near 1 at the peak. A tenth of the error adds a third."""
    return xp.log(error + QUALITY_FLOOR) / math.log(QUALITY_FLOOR)


def _after(xp: Any, observation: Array, move: Array) -> tuple[Shape, Array]:
    """Return the shape, and its residuals after `move` [..., A], ignoring backlash and drift."""
    shape = Shape.seen_in(xp, observation, axes := move.shape[-1])
    return shape, shape.residuals(xp, offset_in(observation, axes) + move)


def quality_after(xp: Any, observation: Array, move: Array) -> Array:
    shape, residuals = _after(xp, observation, move)
    return quality_of(xp, shape.error(xp, residuals))


def misses_after(xp: Any, observation: Array, move: Array) -> Array:
    """The offset [..., A] on each axis that would cause an equal share of the error after `move`.

    An axis that does next to nothing is given about five times a usual axis's offset.
    """
    shape, residuals = _after(xp, observation, move)
    share = xp.mean(residuals**2, axis=-1, keepdims=True) + 1e-12
    curvatures = xp.sum((shape.weights[..., None] * shape.mixing) ** 2, axis=-2)
    return xp.sqrt(share / (curvatures + xp.mean(curvatures, axis=-1, keepdims=True) / 30))

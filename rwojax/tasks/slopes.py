"""Kalman filters that fit a round peak to the readings, and so estimate the reward's slope.

A filter's state is the level, the slope [A] and one curvature, at the place of the last reading.
Its covariance depends on the moves alone, so its estimates scale with the sensor's gain. One filter
trusts each reading and soon forgets it, and the other averages over many.
"""

from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace

# Variances, in units in which a usual move has the length 1, and so has the curvature.
_READING_NOISE = np.array([[0.02], [2.0]], np.float32)
_MISFIT = np.array([[0.03], [0.003]], np.float32)  # of a round peak, for each move
_FIRST_SLOPE, _FIRST_CURVATURE = 4.0, 1.0
_DRIFT, _CURVATURE_DRIFT = 1e-3, 0.01

COUNT = len(_MISFIT)


class Filters(NamedTuple):
    mean: Array  # [..., COUNT, A + 2]; the level is counted from the last reading
    covariance: Array  # [..., COUNT, A + 2, A + 2], less the first one, so that it starts at 0


class Estimates(NamedTuple):
    """The first three are in the readings' units, for a move of the usual length."""

    slope: Array  # [..., COUNT, A]
    curvature: Array  # [..., COUNT]
    surprise: Array  # [..., COUNT]: the last reading's error, over its predicted spread
    news: Array  # [..., COUNT, A]: how much that reading told of each axis
    doubt: Array  # [..., COUNT, A]: the slope's variance


def initial(xp: Namespace, axes: int, batch: tuple[int, ...]) -> Filters:
    shape = *batch, COUNT, axes + 2
    return Filters(xp.zeros(shape, xp.float32), xp.zeros((*shape, axes + 2), xp.float32))


def _moved(xp: Namespace, state: Array, move: Array) -> Array:
    """The level, slope and curvature [..., A + 2] of the same peak, after a `move` [..., A]."""
    level, slope, curvature = state[..., :1], state[..., 1:-1], state[..., -1:]
    rise = xp.sum((slope + curvature * move / 2) * move, axis=-1, keepdims=True)
    return xp.concatenate([level + rise, slope + curvature * move, curvature], axis=-1)


def _by_part(xp: Namespace, axes: int, level: Array, slope: Array, curvature: Array) -> Array:
    """One number for each part of the state [..., A + 2]. The arguments broadcast to [..., 1]."""
    index = np.arange(axes + 2)
    return xp.where(index == 0, level, xp.where(index <= axes, slope, curvature))


def updated(
    xp: Namespace, filters: Filters, move: Array, usual_length: Array, change: Array
) -> tuple[Filters, Estimates]:
    """After a `move` [..., A] that brought that `change` [...] of the reading."""
    axes, length = move.shape[-1], usual_length[..., None, None]
    move, change = move[..., None, :] / length, change[..., None, None]
    identity = np.eye(axes + 2, dtype=np.float32)
    first = _by_part(np, axes, _READING_NOISE, _FIRST_SLOPE, _FIRST_CURVATURE)
    first = identity * first[..., None]
    units = _by_part(xp, axes, 1.0, length, length**2)

    mean = _moved(xp, filters.mean * units, move)
    rows = _moved(xp, filters.covariance + first, move[..., None, :])
    covariance = _moved(xp, xp.swapaxes(rows, -1, -2), move[..., None, :])
    squared = xp.sum(move**2, axis=-1, keepdims=True)
    misfits = _MISFIT * squared**2 / 2 + _DRIFT, _MISFIT * squared + _DRIFT, _CURVATURE_DRIFT
    # Rounding would otherwise let its two halves drift apart.
    covariance = (covariance + xp.swapaxes(covariance, -1, -2)) / 2
    covariance += identity * _by_part(xp, axes, *misfits)[..., None]

    spread = xp.sqrt(covariance[..., 0, :1] + _READING_NOISE)
    news, surprise = covariance[..., 0, :] / spread, (change - mean[..., :1]) / spread
    mean += news * surprise - change * identity[0]
    covariance -= news[..., None] * news[..., None, :]
    doubt = xp.maximum(xp.sum(covariance * identity, axis=-1)[..., 1:-1], 1e-6)
    found = Estimates(mean[..., 1:-1], mean[..., -1], surprise[..., 0], news[..., 1:-1], doubt)
    return Filters(mean / units, covariance - first), found

"""Kalman filters that fit a round peak to the readings, and so estimate the reward's slope.

A filter's state is the level, the slope [A] and one curvature, at the place of the last reading.
Its covariance depends on the moves alone, so its estimates scale with the sensor's gain.
"""

from typing import Any, NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace


class _Variances(NamedTuple):
    """What a filter expects, in units in which a usual move has the length 1."""

    reading: Any  # the noise of one
    misfit: Any  # of a round peak, for each move
    first_slope: Any
    first_curvature: Any
    drift: Any  # of the level and the slope, in a step
    curvature_drift: Any


_KINDS = [
    _Variances(0.02, 0.03, 4, 1, 1e-3, 1e-2),  # it trusts each reading, and soon forgets it
    _Variances(2, 0.003, 4, 1, 1e-3, 1e-2),  # it averages over many
    _Variances(1e-3, 0.003, 4, 0.01, 1e-4, 1e-3),  # it fits a plane, for small and exact probes
]
COUNT = len(_KINDS)
_EXPECTED = _Variances(*np.array(_KINDS, np.float32).T[..., None])  # each is [COUNT, 1]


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
    first = _by_part(np, axes, _EXPECTED.reading, _EXPECTED.first_slope, _EXPECTED.first_curvature)
    first = identity * first[..., None]
    units = _by_part(xp, axes, 1.0, length, length**2)

    mean = _moved(xp, filters.mean * units, move)
    rows = _moved(xp, filters.covariance + first, move[..., None, :])
    covariance = _moved(xp, xp.swapaxes(rows, -1, -2), move[..., None, :])
    squared = xp.sum(move**2, axis=-1, keepdims=True)
    misfit, drift = _EXPECTED.misfit * squared, _EXPECTED.drift
    misfits = misfit * squared / 2 + drift, misfit + drift, _EXPECTED.curvature_drift
    # Rounding would otherwise let its two halves drift apart.
    covariance = (covariance + xp.swapaxes(covariance, -1, -2)) / 2
    covariance += identity * _by_part(xp, axes, *misfits)[..., None]

    spread = xp.sqrt(covariance[..., 0, :1] + _EXPECTED.reading)
    news, surprise = covariance[..., 0, :] / spread, (change - mean[..., :1]) / spread
    mean += news * surprise - change * identity[0]
    covariance -= news[..., None] * news[..., None, :]
    doubt = xp.maximum(xp.sum(covariance * identity, axis=-1)[..., 1:-1], 1e-6)
    found = Estimates(mean[..., 1:-1], mean[..., -1], surprise[..., 0], news[..., 1:-1], doubt)
    return Filters(mean / units, covariance - first), found

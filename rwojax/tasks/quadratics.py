"""Kalman filters that fit a quadratic to the readings.

A filter's state [D] is the level, the slope [A] and the curvatures [M] at an anchor, which follows
the places of the readings. Lengths are in units of the readings' typical distance from the anchor.
The filters expect different amounts of noise and drift, and the network chooses which filter to
trust.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.trust_region import MOST_COUPLED_AXES


class _Variances(NamedTuple):
    """What a filter expects, in units in which a typical curvature is 1."""

    reading: Any  # the noise of one reading
    misfit: Any  # the model's error at the typical distance; it grows as a cubic term would
    drift: Any  # of the level and the slope, in a step
    curvature_drift: Any  # in a step, as a share of the initial variance
    slope_travel: Any  # for each squared unit that the anchor moves
    curvature_travel: Any
    first_slope: Any
    first_own: Any  # of one axis's curvature, about the curvature that all axes share
    first_coupling: Any  # of an axis with all the others together


_KINDS = [
    _Variances(1e-5, 5e-4, 2e-5, 0.02, 0.005, 0.3, 4, 0.7, 0.3),  # for exact readings
    _Variances(0.015, 0.01, 1e-3, 0.015, 0.04, 0.1, 4, 0.7, 0.15),  # to follow a drift
    _Variances(1, 0.05, 5e-4, 0.004, 0.003, 0.3, 1, 0.3, 0.05),  # to average over noise
]
COUNT = len(_KINDS)
_EXPECTED = _Variances(*np.array(_KINDS, np.float32).T[..., None])  # each is [COUNT, 1]

_JUMP = 4  # in typical surprises; any surprise beyond this is taken as a jump of the level
_SURPRISE_RATE = 0.15
_MOST_DOUBT = 1e5


class Filters(NamedTuple):
    mean: Array  # [..., COUNT, D]; the level is counted from the last reading
    covariance: Array  # [..., COUNT, D, D]
    usual_surprise: Array  # [..., COUNT, 1]
    jump: Array  # [..., COUNT, 1]: the variance that the last reading's jump adds to the level


class Fit(NamedTuple):
    """The fitted quadratics. All fields but `covariance` are in the readings' units."""

    slope: Array  # [..., COUNT, A]
    hessian: Array  # [..., COUNT, A, A], or its diagonal [..., COUNT, A, 1] for uncoupled axes
    error: Array  # [..., COUNT]: the last reading, less what was predicted
    covariance: Array  # [..., COUNT, A, A]: of the slope


class _Constants(NamedTuple):
    """Constants for A axes. The first A curvatures are diagonal, and the rest couple two axes."""

    first: np.ndarray  # [A, D]: for each curvature, the first of its axes, one-hot
    second: np.ndarray  # [A, D]
    halves: np.ndarray  # [D]: the factor of each curvature's term in the level
    powers: np.ndarray  # [D]: the power of the unit of length in each entry: 0, 1 or 2
    identity: np.ndarray  # [D, D]
    drifting: np.ndarray  # [D]: 1 for the level and the slope
    first_variances: np.ndarray  # [COUNT, D]: the initial variances of the level and the slope
    first_curvatures: np.ndarray  # [COUNT, D, D]: the initial covariance of the curvatures
    places: np.ndarray  # [M, A × A]: where each curvature stands in the Hessian


@functools.cache
def _constants(axes: int) -> _Constants:
    pairs = np.triu_indices(axes if axes <= MOST_COUPLED_AXES else 0, 1)
    first, second = (np.eye(axes)[:, np.append(np.arange(axes), each)] for each in pairs)
    places = np.maximum(first[:, None] * second, second[:, None] * first).reshape(axes**2, -1).T
    first, second = (np.pad(each, ((0, 0), (1 + axes, 0))) for each in (first, second))
    is_own, powers = (first * second).sum(axis=0), np.repeat([0, 1, 2], [1, axes, len(places)])
    identity = np.eye(len(powers))
    apart = np.where(is_own > 0, _EXPECTED.first_own, _EXPECTED.first_coupling / axes)
    curvatures = np.outer(is_own, is_own) + identity * (apart * (powers == 2))[..., None]
    rest = _EXPECTED.reading * (powers == 0) + _EXPECTED.first_slope * (powers == 1)
    parts = first, second, 1 - is_own / 2, powers, identity, powers < 2, rest, curvatures
    return _Constants._make(each.astype(np.float32) for each in (*parts, places))


def initial(xp: Namespace, axes: int, batch: tuple[int, ...]) -> Filters:
    size = len(_constants(axes).powers)
    shapes = (size,), (size, size), (1,), (1,)
    return Filters._make(xp.zeros((*batch, COUNT, *shape), xp.float32) for shape in shapes)


def _level_at(offset: Array) -> Array:
    """Return the row [..., D] that maps a filter's state to the level at `offset` [..., A]."""
    known, axes = _constants(offset.shape[-1]), offset.shape[-1]
    squares = (offset @ known.first) * (offset @ known.second) * known.halves
    return known.identity[0] + offset @ known.identity[1 : 1 + axes] + squares


def _slope_at(offset: Array) -> Array:
    """Return the rows [..., A, D] that map a filter's state to the slope at `offset` [..., A]."""
    known, axes = _constants(offset.shape[-1]), offset.shape[-1]
    along_first = known.first * (offset @ known.second)[..., None, :]
    along_second = known.second * (offset @ known.first)[..., None, :]
    return known.identity[1 : 1 + axes] + (along_first + along_second) * known.halves


def _moved(xp: Namespace, mean: Array, covariance: Array, shift: Array, growth: Array) -> tuple:
    """Return `mean` and `covariance` in a new unit of length, and about a new anchor.

    The unit grows by the factor `growth` [..., 1]. The anchor then moves by `shift` [..., A], which
    is in the new unit.
    """
    near = shift.shape[-1] + 1  # the curvatures, which come after these, do not change
    rows = xp.concatenate([_level_at(shift)[..., None, :], _slope_at(shift)], axis=-2)
    rows *= xp.exp(xp.log(growth) * (_constants(near - 1).powers - 2))[..., None, :]
    columns = rows.mT
    mean = xp.concatenate([mean @ columns, mean[..., near:]], axis=-1) * growth[..., None] ** 2

    def transformed(matrices: Array) -> Array:  # all filters in one product
        stacked = matrices.reshape((*matrices.shape[:-3], -1, matrices.shape[-1]))
        return (stacked @ columns).reshape((*matrices.shape[:-1], near))

    left = transformed(covariance)
    top = left.mT
    corner = transformed(top)
    corner = (corner + corner.mT) / 2  # rounding would break the symmetry
    upper = xp.concatenate([corner, top[..., near:]], axis=-1)
    lower = xp.concatenate([left[..., near:, :], covariance[..., near:, near:]], axis=-1)
    return mean, xp.concatenate([upper, lower], axis=-2)


class Reading(NamedTuple):
    """One reading. Before it, the unit of length grew by `growth` and the anchor moved `shift`."""

    is_first: Array  # [...], as a float
    growth: Array  # [...]
    shift: Array  # [..., A]
    offset: Array  # [..., A], from the anchor
    change: Array  # [...], from the last reading


def updated(xp: Namespace, filters: Filters, reading: Reading) -> tuple[Filters, Fit]:
    shift, offset, growth = reading.shift, reading.offset, reading.growth[..., None]
    change = reading.change[..., None, None]
    axes, known = offset.shape[-1], _constants(offset.shape[-1])
    # If the knobs stand still, the unit of length shrinks and the slope's variance grows for ever.
    # So a filter restarts before it runs out of float32 precision.
    doubt = filters.covariance[..., 1 : 1 + axes, 1 : 1 + axes].max(axis=(-2, -1))
    is_first = xp.maximum(reading.is_first[..., None], doubt > _MOST_DOUBT)[..., None]
    known_before = filters.mean * (1 - is_first), filters.covariance * (1 - is_first[..., None])
    mean, covariance = _moved(xp, *known_before, shift, growth)

    travel, level = (shift**2).sum(axis=-1)[..., None, None], known.identity[0]
    drift = known.drifting * (_EXPECTED.drift + _EXPECTED.slope_travel * travel)
    drift += is_first * known.first_variances + filters.jump * level
    bending = is_first + _EXPECTED.curvature_drift + _EXPECTED.curvature_travel * travel
    covariance += known.identity * drift[..., None] + known.first_curvatures * bending[..., None]

    row, far = _level_at(offset)[..., None, :], (offset**2).sum(axis=-1)[..., None, None]
    noise = _EXPECTED.reading + _EXPECTED.misfit * far**3
    if axes > MOST_COUPLED_AXES:
        noise += _EXPECTED.first_coupling / axes * far**2 / 2
    # the state's covariance with the reading
    shared = (covariance * row[..., None, :]).sum(axis=-1)
    variance = xp.maximum((shared * row).sum(axis=-1, keepdims=True), 0.0) + noise
    error = change - (mean * row).sum(axis=-1, keepdims=True)

    # A blocked beam or a glitch would otherwise spoil the slope and the curvatures for a long time.
    surprise = xp.abs(error) / xp.sqrt(variance)
    usual = filters.usual_surprise * xp.maximum(growth[..., None], 1.0) ** 2
    usual = xp.where(usual > 0, xp.maximum(usual, 1e-3 * surprise), surprise)
    excess = xp.maximum(surprise / xp.where(usual > 0, _JUMP * usual, 1.0), 1.0)
    usual = usual + _SURPRISE_RATE * (surprise / xp.sqrt(excess) - usual)
    kept = (excess**-2).astype(xp.float32)  # the rest of the error is put down to a jump

    gain = shared * (kept / variance)
    mean = mean + gain * error + ((1 - kept) * error - change) * level
    covariance -= gain[..., None] * shared[..., None, :]

    slope = slice(1, 1 + axes)
    hessian = _hessian(xp, mean[..., 1 + axes :], axes)
    fit = Fit(mean[..., slope], hessian, error[..., 0], covariance[..., slope, slope])
    return Filters(mean, covariance, usual, (1 - kept) * variance), fit


def _hessian(xp: Namespace, curvatures: Array, axes: int) -> Array:
    """The matrix [..., A, A] of `curvatures` [..., M]."""
    if axes > MOST_COUPLED_AXES:
        return curvatures[..., None]
    flat = curvatures @ _constants(axes).places
    return flat.reshape((*curvatures.shape[:-1], axes, axes))

"""`features=differences`, for tasks whose moves add up. The shared network reads these.

Readings enter only as differences over running scales, so the sensor's gain and offset do not
matter. Every axis is treated alike, so the features permute with the axes.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.networks.shared import Inputs, direction, size_of
from rwojax.networks.trust_region import times
from rwojax.tasks import quadratics
from rwojax.tasks.features import FeatureMap, Tracker, squash

DIFFERENCES = "differences"

_SCALE_RATE = 0.15  # the share of each step in the running scales
_MEAN_KEPT = 0.8
_EXTREMES_KEPT = 0.998  # so that a lucky reading, or a peak that has drifted off, is forgotten
_POSITION_KEPT = 0.998  # keeps the position in the range that training saw, in any length of run
_TRAVEL_KEPT = 0.9
# the share of the way to each reading that the anchor moves
_ANCHOR_RATE, _ANCHOR_RATE_AT_BEST = 0.12, 0.6
_LEAST_REACH = 1e-5
# These bring the logarithms among the clues to about unit size.
_LOG_SCALES = np.array([1 / 3, 1 / 3, 1, *[1] * quadratics.COUNT], np.float32)
_LOG_SHIFTS = np.array([1, 1, 0, *[0] * quadratics.COUNT], np.float32)


class Places(NamedTuple):
    """Each field is [..., A]. `best` and `anchor` are relative to the last reading's place."""

    best: Array
    anchor: Array  # a running mean, at which the filters' quadratics stand
    travel: Array  # the anchor's recent moves
    position: Array  # the sum of the moves
    doubtful: Array  # the direction in which the slope is least known


class Levels(NamedTuple):
    """Each field is [...]. `best`, `worst` and `mean` are relative to the last reading."""

    best: Array
    worst: Array
    mean: Array
    usual_change: Array
    since_best: Array  # in steps


class Summary(NamedTuple):
    places: Places
    levels: Levels
    reach: Array  # [...]: the readings' usual distance from the anchor, as a root mean square
    usual_errors: Array  # [..., COUNT]: of each filter's predictions
    filters: quadratics.Filters


_identity = functools.cache(functools.partial(np.eye, dtype=np.float32))


def _initial(xp: Namespace, axes: int, batch: tuple[int, ...]) -> Summary:
    vector, number = xp.zeros((*batch, axes), xp.float32), xp.zeros(batch, xp.float32)
    errors = xp.zeros((*batch, quadratics.COUNT), xp.float32)
    filters = quadratics.initial(xp, axes, batch)
    return Summary(Places._make([vector] * 5), Levels._make([number] * 5), number, errors, filters)


def _running(xp: Namespace, usual: Array, value: Array, count: Array) -> Array:
    """Update a running mean: a plain mean of the first few values, then an exponential mean."""
    return usual + xp.maximum(1 / xp.maximum(count, 1.0), _SCALE_RATE) * (value - usual)


def _next_levels(xp: Namespace, before: Levels, change: Array, changes: Array) -> Levels:
    best = xp.maximum(_EXTREMES_KEPT * before.best - change, 0.0)
    return Levels(
        best=best,
        worst=xp.minimum(_EXTREMES_KEPT * before.worst - change, 0.0),
        mean=_MEAN_KEPT * before.mean - change,
        usual_change=_running(xp, before.usual_change, xp.abs(change), changes),
        since_best=xp.where(best > 0, before.since_best + 1, 0.0),
    )


def _most_doubtful(xp: Namespace, earlier: Array, way: Array, covariance: Array) -> Array:
    """Return the least known direction [..., A], by two power iterations on `covariance`.

    The iteration starts at right angles to the `way` that was just probed.
    """
    start = earlier + 0.3 * way**3
    start -= way * (start * way).sum(axis=-1, keepdims=True) / way.shape[-1]
    return direction(xp, times(xp, covariance, direction(xp, times(xp, covariance, start))))


def read(xp: Namespace, before: Summary, history: History) -> tuple[Summary, Inputs]:
    steps, axes = history.steps.astype(xp.float32), history.move.shape[-1]
    paired = steps > 1  # whether two readings have come
    change = xp.where(paired, history.reward - history.earlier_reward, 0.0)
    levels = _next_levels(xp, before.levels, change, steps - 1)
    is_best = (levels.since_best == 0)[..., None]

    move = history.move * paired[..., None]  # between two readings
    offset = move - before.places.anchor
    reach = _running(xp, before.reach, size_of(xp, offset), steps - 1) + _LEAST_REACH
    growth = xp.where(steps > 2, reach / xp.maximum(before.reach, _LEAST_REACH), 1.0)
    length = reach[..., None] * math.sqrt(axes)
    shift = xp.where(is_best, _ANCHOR_RATE_AT_BEST, _ANCHOR_RATE).astype(xp.float32) * offset
    is_first, lengths = (steps == 0).astype(xp.float32), (shift / length, (offset - shift) / length)
    reading = quadratics.Reading(is_first, growth, *lengths, change)
    filters, fit = quadratics.updated(xp, before.filters, reading)

    way = direction(xp, offset)
    places = Places(
        best=xp.where(is_best, 0.0, before.places.best - move),
        anchor=shift - offset,
        travel=_TRAVEL_KEPT * before.places.travel + shift,
        position=_POSITION_KEPT * before.places.position + history.move,
        doubtful=_most_doubtful(xp, before.places.doubtful, way, fit.covariance[..., 0, :, :]),
    )
    errors = _running(xp, before.usual_errors, xp.abs(fit.error), steps[..., None] - 1)
    now = Summary(places, levels, reach, errors, filters)
    return now, _inputs(xp, now, fit, history.move, steps, change)


def _limited(xp: Namespace, value: Array) -> Array:
    return xp.maximum(xp.minimum(value, 1e4), -1e4).astype(xp.float32)


def _side_by_side(xp: Namespace, numbers: list[Array]) -> Array:
    """`xp.stack` along a new last axis, in a third of NumPy's time."""
    return xp.concatenate([each[..., None] for each in numbers], axis=-1)


def _inputs(
    xp: Namespace, now: Summary, fit: quadratics.Fit, move: Array, steps: Array, change: Array
) -> Inputs:
    axes, places, levels = move.shape[-1], now.places, now.levels
    span = levels.best - levels.worst
    span = xp.where(span > 1e-25, span, 1.0)  # until two readings differ, every difference is 0
    unit = levels.usual_change + 1e-7 * span
    slope = _limited(xp, fit.slope / unit[..., None, None])
    hessian = _limited(xp, fit.hessian / unit[..., None, None, None])

    identity = _identity(axes)
    curvature = hessian[..., 0] if hessian.shape[-1] == 1 else (hessian * identity).sum(axis=-1)
    doubt = xp.log(xp.maximum((fit.covariance * identity).sum(axis=-1), 1e-6)) / 2
    mean_doubt = doubt.sum(axis=-1, keepdims=True) / axes
    by_axis = [
        xp.tanh(places.position / 6)[..., None, :] * 2,
        direction(xp, curvature),
        doubt - mean_doubt,
    ]

    changes = [change, -levels.mean, levels.best]
    signed = [
        _side_by_side(xp, changes) / unit[..., None],
        fit.error / unit[..., None],
        curvature.sum(axis=-1) / axes,
        (size_of(xp, places.travel) / now.reach)[..., None],
    ]
    sizes = [unit / span, now.reach + 1e-4, 1 + xp.minimum(levels.since_best, 100.0) / axes]
    sizes = [_side_by_side(xp, sizes), now.usual_errors / unit[..., None] + 0.02]
    stage = [1 / (1 + steps / (2 * axes)), steps == 0, steps == 1]
    common = [
        squash(xp, xp.concatenate(signed, axis=-1)),
        xp.log(xp.concatenate(sizes, axis=-1)) * _LOG_SCALES + _LOG_SHIFTS,
        _side_by_side(xp, [-levels.worst / span, 0 * steps + (2 / math.sqrt(axes) - 1), *stage]),
        mean_doubt[..., 0] / 2 + 0.5,
    ]
    return Inputs(
        move=move,
        to_best=places.best,
        to_anchor=places.anchor,
        doubtful=places.doubtful,
        travel=direction(xp, places.travel),
        slopes=slope,
        hessians=hessian,
        axis_clues=xp.concatenate(by_axis, axis=-2),
        reach=xp.where(steps > 1, now.reach, 0.0)[..., None],
        common_clues=xp.concatenate(common, axis=-1).astype(xp.float32),
    )


def _step(xp: Namespace, before: Summary, history: History) -> tuple[Summary, Array]:
    now, inputs = read(xp, before, history)
    return now, inputs.flat(xp)


FEATURE_MAP = FeatureMap(None, tracker=Tracker(_initial, _step))

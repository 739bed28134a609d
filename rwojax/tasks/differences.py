"""`features=differences`, for tasks whose moves add up. The shared network reads these.

Readings enter only as differences over running scales, so the sensor's gain and offset do not
matter. Every axis is treated alike, so the features permute with the axes.
"""

import math
from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.networks.shared import Inputs
from rwojax.tasks import slopes
from rwojax.tasks.features import FeatureMap, Tracker, squash

DIFFERENCES = "differences"

_SCALE_RATE = 0.15  # the share of each step in the running scales
_MEAN_KEPT = 0.8
_EXTREMES_KEPT = 0.998  # so that a lucky reading, or a peak that has drifted off, is forgotten


class Summary(NamedTuple):
    """Readings are counted from the last one."""

    position: Array  # [..., A]: the sum of the moves
    to_best: Array  # [..., A]: the way back to the best reading
    best: Array
    worst: Array
    mean: Array
    usual_change: Array
    usual_move: Array  # as a root mean square over the axes
    filters: slopes.Filters


def _initial(xp: Namespace, axes: int, batch: tuple[int, ...]) -> Summary:
    vector, number = xp.zeros((*batch, axes), xp.float32), xp.zeros(batch, xp.float32)
    return Summary._make([vector, vector, *[number] * 5, slopes.initial(xp, axes, batch)])


def _running(xp: Namespace, usual: Array, value: Array, count: Array) -> Array:
    """The plain mean of the first few values, and then one that forgets."""
    return usual + xp.maximum(1 / xp.maximum(count, 1.0), _SCALE_RATE) * (value - usual)


def _step(xp: Namespace, before: Summary, history: History) -> tuple[Summary, Array]:
    steps, move, axes = history.steps.astype(xp.float32), history.move, history.move.shape[-1]
    paired = steps > 1  # whether two readings have come
    change = xp.where(paired, history.reward - history.earlier_reward, 0.0)
    size = xp.sqrt(xp.mean(move**2, axis=-1) + 1e-8)
    usual_move = _running(xp, before.usual_move, size, steps)
    filters, found = slopes.updated(
        xp, before.filters, move * paired[..., None], usual_move * math.sqrt(axes), change
    )
    best = _EXTREMES_KEPT * before.best
    now = Summary(
        position=before.position + move,
        to_best=xp.where((change >= best)[..., None], 0.0, before.to_best - move),
        best=xp.maximum(best - change, 0.0),
        worst=xp.minimum(_EXTREMES_KEPT * before.worst - change, 0.0),
        mean=_MEAN_KEPT * before.mean - change,
        usual_change=_running(xp, before.usual_change, xp.abs(change), steps - 1),
        usual_move=usual_move,
        filters=filters,
    )
    return now, _inputs(xp, now, found, steps, move, size, change).flat(xp)


def _inputs(
    xp: Namespace,
    now: Summary,
    found: slopes.Estimates,
    steps: Array,
    move: Array,
    size: Array,
    change: Array,
) -> Inputs:
    axes, way, span = move.shape[-1], move / size[..., None], now.best - now.worst
    span = xp.where(span > 1e-30, span, 1.0)  # until two readings differ, every difference is 0
    unit = now.usual_change + 1e-4 * span
    slope = found.slope / unit[..., None, None]
    steepness = xp.sqrt(xp.sum(slope**2, axis=-1) + 0.01)

    rises = xp.stack([change / unit, -now.mean / unit, change / span / (size + 0.01)], axis=-1)
    rises = squash(xp, rises) * xp.asarray([1, 1, 0.5], xp.float32)
    places = xp.stack([now.position / 2, now.to_best / now.usual_move[..., None]], axis=-1)
    filtered = xp.concatenate([found.news, xp.log(found.doubt) / 2], axis=-2)
    by_axis = [
        squash(xp, places),
        rises[..., None, :] * way[..., None],
        xp.swapaxes(filtered, -1, -2),
    ]

    scalars = [
        squash(xp, now.best / unit),
        -now.worst / span,
        xp.log(unit / span) / 2 + 1,
        xp.log(size) / 2 + 1,
        xp.log(size / now.usual_move),
        1 / (1 + steps / axes / 2),
        (steps == 0).astype(xp.float32),
        (steps == 1).astype(xp.float32),
    ]
    fitted = xp.concatenate([found.curvature, found.surprise], axis=-1) / unit[..., None]
    common = [rises, xp.stack(scalars, axis=-1), xp.log(steepness), squash(xp, fitted)]
    return Inputs(
        move=move,
        to_best=now.to_best,
        way=way,
        uphill=xp.swapaxes(slope / steepness[..., None] * math.sqrt(axes), -1, -2),
        axis_clues=xp.concatenate(by_axis, axis=-1),
        common_clues=xp.concatenate(common, axis=-1),
    )


FEATURE_MAP = FeatureMap(None, tracker=Tracker(_initial, _step))

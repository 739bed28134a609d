"""Bending a path on a grid into a line that the car can follow. Lengths are in metres."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded

from envs_jax.car.track import MAX_TURN, SPACING
from rwojax_bridges.building.drive import UNIT

WAYPOINT_GAP = SPACING * UNIT

Field = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From points [N, 2] to their distances [N] from the walls, and the gradients [N, 2] of those."""

_ROOMY = 0.8  # walls further away than this exert no push
_BEND_LIMIT = 0.7 * MAX_TURN * WAYPOINT_GAP  # the rod stiffens steeply from here
_STIFFENING = 8
_ROOM_WEIGHT, _WALL_WEIGHT, _DAMPING = 0.03, 0.3, 0.02
_ROUNDS, _STEPS, _MAX_STEP, _SETTLED = 12, 4, 0.08, 0.004


def resample(points: np.ndarray) -> np.ndarray:
    """Points [M, 2] at the waypoint spacing along a curve through `points` [N, 2]."""
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))]
    gaps = round(along[-1] / WAYPOINT_GAP)
    return CubicSpline(along, points)(np.linspace(0, along[-1], gaps + 1))


def turns(points: np.ndarray) -> np.ndarray:
    """The change of heading [N - 2] at each inner one of `points` [N, 2]."""
    steps = np.diff(points @ [1, 1j])
    return np.angle(steps[1:] / steps[:-1])


def smooth(path: np.ndarray, field: Field, clearance: float) -> np.ndarray:
    """Waypoints [M, 2] near `path` [N, 2], centred between the walls and with gentle turns.

    This is a best effort: in a tight spot the result can break either limit.
    """
    points = resample(ndimage.gaussian_filter1d(path, 1.5, axis=0, mode="nearest"))
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            step = _relaxation(points, field, clearance)
            points = points + step * _MAX_STEP / max(_MAX_STEP, np.abs(step).max())
        points = resample(points)  # points crowd into corners, which hides how tight those are
        if np.abs(step).max() < _SETTLED:
            break
    return points


def _relaxation(points: np.ndarray, field: Field, clearance: float) -> np.ndarray:
    """A Gauss-Newton step [N, 2] for an elastic rod that walls repel. Its ends stay put."""
    room, away = field(points)
    cramped, touching = np.maximum(_ROOMY - room, 0), np.maximum(clearance + 0.15 - room, 0)
    force = (_ROOM_WEIGHT * cramped + _WALL_WEIGHT * touching)[:, None] * away
    hold = _DAMPING + _ROOM_WEIGHT * (cramped > 0) + _WALL_WEIGHT * (touching > 0)
    hold[[0, -1]] = 1e6

    bend = np.diff(points, 2, axis=0)
    tightness = np.minimum(np.linalg.norm(bend, axis=1) / _BEND_LIMIT, 2)
    stiffness = 1 + tightness**_STIFFENING
    force -= np.diff(np.pad(stiffness[:, None] * bend, ((2, 2), (0, 0))), 2, axis=0)
    curving = np.pad(1 + (_STIFFENING + 1) * tightness**_STIFFENING, 2)
    before, middle, after = curving[:-2], curving[1:-1], curving[2:]
    bands = [before, -2 * (before + middle), before + 4 * middle + after + hold]
    return solveh_banded(bands, force)

"""Tracks as tables of waypoints, and constant-time look-ups in them.

Angles follow Gymnasium: at angle `b`, forward is `(-sin b, cos b)` and right is `(cos b, sin b)`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from envs_jax.arrays import Array, Namespace

SPACING = 3.5  # between waypoints
HALF_WIDTH = 40 / 6
MAX_TURN = 0.31  # radians a waypoint, in the tightest corner


class Waypoint(NamedTuple):
    position: Array  # [..., 2]
    forward: Array  # [..., 2], unit length
    distance: Array  # [...], along the track from waypoint 0, earlier laps included


class Track(NamedTuple):
    """One track, or a bank of T tracks whose other fields are then [T].

    A bank shares one table, so that picking a track copies no waypoints.
    """

    table: Array  # [rows, 5]: x, y, forward x, forward y, distance from waypoint 0
    first: Array  # the row of waypoint 0
    size: Array  # the number of waypoints
    length: Array  # of one lap, or from end to end
    closed: Array

    def pick(self, index: Array) -> "Track":
        """One track of a bank."""
        return Track(self.table, *(field[index] for field in self[1:]))

    def waypoint(self, xp: Namespace, index: Array) -> Waypoint:
        """Waypoints at `index` [...], 0 to 2 million. Closed tracks repeat; open ones run on."""
        # A CPU divides floats many at a time, and integers singly. The half absorbs rounding.
        laps = (self.closed * ((index + 0.5) / self.size)).astype(xp.int32)
        within = xp.minimum(index - laps * self.size, self.size - 1)
        beyond = SPACING * (index - laps * self.size - within)
        row = self.table[(self.first + within).astype(xp.uint32)]  # unsigned: no wrap to check for
        return Waypoint(
            position=row[..., :2] + beyond[..., None] * row[..., 2:4],
            forward=row[..., 2:4],
            distance=row[..., 4] + laps * self.length + beyond,
        )

    @property
    def points(self) -> np.ndarray:
        """The positions [size, 2] of a single track, on the host."""
        return np.asarray(self.table[self.first : self.first + self.size, :2])

    @property
    def angles(self) -> np.ndarray:
        """The angles [size] of a single track, on the host."""
        forward = np.asarray(self.table[self.first : self.first + self.size, 2:4])
        return np.arctan2(-forward[:, 0], forward[:, 1])


def make_track(points: np.ndarray, closed: bool, angles: np.ndarray | None = None) -> Track:
    """A track through `points` [N, 2], which are already about `SPACING` apart.

    Without `angles` [N], each waypoint faces along the chord between its neighbours.
    """
    points = np.asarray(points, dtype=np.float64)
    if angles is not None:
        forward = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    elif closed:
        forward = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    else:
        forward = np.gradient(points, axis=0)
    forward = forward / np.linalg.norm(forward, axis=1, keepdims=True)
    gaps = np.linalg.norm(np.roll(points, -1, axis=0) - points, axis=1)
    distance = np.cumsum(gaps) - gaps
    return Track(
        table=np.column_stack([points, forward, distance]),
        first=np.int32(0),
        size=np.int32(len(points)),
        length=gaps.sum() if closed else distance[-1],
        closed=np.bool_(closed),
    )


def mirrored(track: Track) -> Track:
    """The track or bank reflected in the y axis, so that left turns become right turns."""
    return track._replace(table=track.table * np.array([-1, 1, -1, 1, 1], track.table.dtype))


def make_bank(tracks: Sequence[Track]) -> Track:
    """Join tracks from `make_track` into one float32 bank."""
    sizes = np.array([track.size for track in tracks], np.int32)
    return Track(
        table=np.concatenate([track.table for track in tracks], dtype=np.float32),
        first=(np.cumsum(sizes) - sizes).astype(np.int32),
        size=sizes,
        length=np.array([track.length for track in tracks], np.float32),
        closed=np.array([track.closed for track in tracks]),
    )

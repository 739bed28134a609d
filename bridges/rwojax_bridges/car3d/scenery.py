"""The road and the trees near a point of a track, as triangles by colour."""

import numpy as np
from scipy.spatial import KDTree

from envs_jax.car.track import HALF_WIDTH, Track
from envs_jax.render.road import DASH_WIDTH, EDGE_WIDTH, KERB_WIDTH, has_kerb
from rwojax_bridges.car3d.models import Model
from rwojax_bridges.car3d.shapes import ball, copies, lathe, quads

SIGHT = 450.0
COLOURS = ("road", "line", "kerb", "leaves", "foliage", "wood")
MAX_TRIANGLES = 3000  # of one colour

_MAX_SEGMENTS = 480  # each has up to 4 white triangles
_MAX_TREES = 100
_TREE_EVERY = 4  # waypoints
_TREE_CLEARANCE = HALF_WIDTH + 6
_RUN_OFF = 8  # waypoints of road beyond each end of an open track

_TRUNK = lathe([(0.5, 0), (0.4, 3)], 3)
_FIR = np.concatenate([lathe([(3, 1.8), (0, 7.5)], 5), lathe([(2.1, 5), (0, 10.5)], 5)])
_CROWN = ball(3, 5, 2) + np.array([0, 0, 5])


def _nearest(points: np.ndarray, centre: np.ndarray, limit: int) -> np.ndarray:
    """The indices of at most `limit` of `points` [N, 2] that are in sight of `centre` [2]."""
    distances = np.linalg.norm(points - centre, axis=1)
    seen = np.flatnonzero(distances < SIGHT)
    return seen[np.argsort(distances[seen])[:limit]]


class Scenery:
    """The road and trees along one track. They depend only on the track, and use no seed."""

    def __init__(self, track: Track) -> None:
        count = track.size + (1 if track.closed else _RUN_OFF)
        points, forward, _ = track.waypoint(np, np.arange(count))
        if not track.closed:
            lead_in = points[0] - np.arange(_RUN_OFF, 0, -1)[:, None] * (points[1] - points[0])
            points = np.vstack([lead_in, points])
            forward = np.vstack([np.tile(forward[0], (_RUN_OFF, 1)), forward])
        self._points, self._right = points, forward[:, ::-1] * [1, -1]
        self._corner = has_kerb(forward[:-1], forward[1:])

        rng = np.random.default_rng(0)
        spots, right = points[::_TREE_EVERY], self._right[::_TREE_EVERY]
        aside = rng.choice([-1, 1], len(spots)) * (_TREE_CLEARANCE + rng.gamma(2, 6, len(spots)))
        spots = spots + aside[:, None] * right
        self._trees = spots[KDTree(points).query(spots)[0] > _TREE_CLEARANCE]
        self._tree_sizes = rng.uniform(0.8, 1.4, len(self._trees))

    def around(self, centre: np.ndarray) -> Model:
        """Triangles for each of `COLOURS`, measured from `centre` [2]."""

        def strip(segments: np.ndarray, half_width: float, height: float) -> np.ndarray:
            def edge(index: np.ndarray, side: int) -> np.ndarray:
                flat = self._points[index] - centre + side * half_width * self._right[index]
                return np.column_stack([flat, np.full(len(index), height)])

            ends = segments + 1
            return quads(edge(segments, -1), edge(segments, 1), edge(ends, 1), edge(ends, -1))

        # Borders are wider strips under the road, so that crossings come out clean.
        near = _nearest(self._points[:-1], centre, _MAX_SEGMENTS)
        corner, even = self._corner[near], near % 2 == 0
        lines = [
            strip(near[~corner], HALF_WIDTH + EDGE_WIDTH, -0.04),
            strip(near[corner & ~even], HALF_WIDTH + KERB_WIDTH, -0.04),
            strip(near[even], DASH_WIDTH / 2, 0.015),
        ]

        trees = _nearest(self._trees, centre, _MAX_TREES)
        places = np.pad(self._trees[trees] - centre, ((0, 0), (0, 1)))
        sizes, fir = self._tree_sizes[trees], trees % 3 > 0
        return {
            "road": strip(near, HALF_WIDTH, 0.0),
            "line": np.concatenate(lines),
            "kerb": strip(near[corner & even], HALF_WIDTH + KERB_WIDTH, -0.02),
            "leaves": copies(_FIR, places[fir], sizes[fir]),
            "foliage": copies(_CROWN, places[~fir], sizes[~fir]),
            "wood": copies(_TRUNK, places, sizes),
        }

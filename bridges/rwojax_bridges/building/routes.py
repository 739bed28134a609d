"""Random routes through a plan's free space, as tracks for the car's rules."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from envs_jax.car.track import MAX_TURN, Track, make_track
from rwojax_bridges.building.drive import UNIT
from rwojax_bridges.building.plan import Plan
from rwojax_bridges.building.regions import infields
from rwojax_bridges.building.smoothing import WAYPOINT_GAP, smooth, turns

LENGTH = 20.0  # the default least length, in metres
CLEARANCE = 0.35  # the default least distance from a route to a wall

_LONGEST = 2.0  # times the least length
_TRIM = 3  # waypoints cut off each end, so that the robot's tail starts on checked ground
_SLACK = 0.02  # metres; a smooth line cannot follow the very middle of a gap cell by cell
_STARTS, _GOALS = 12, 4  # tries for a route, and for each start
_NODES = 100_000
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


class RouteFinder:
    """Draws routes of at least `length` metres that stay `clearance` metres from the walls.

    A route keeps to one region that is wide enough throughout, and never to a circuit's infield.
    `inset` says how far the plan's free space has already been shrunk, as a navmesh's has.
    """

    def __init__(self, plan: Plan, length: float, clearance: float, inset: float = 0.0) -> None:
        self.plan, self._length, self._clearance = plan, length, clearance
        self._path_length = length + (2 * _TRIM + 1) * WAYPOINT_GAP
        to_wall = ndimage.distance_transform_edt(np.pad(plan.free, 1))[1:-1, 1:-1]
        self._room = ((to_wall - 0.5) * plan.resolution + inset).astype(np.float32)
        self._regions = ndimage.label(
            plan.free & (self._room >= clearance - 1e-4), np.ones((3, 3))
        )[0]
        large = (
            np.bincount(self._regions.ravel(), minlength=1) * plan.resolution * 2**0.5
            >= self._path_length
        )
        large[0] = False
        large[infields(self._regions, np.flatnonzero(large), plan.resolution)] = False
        self._starts = np.flatnonzero(large[self._regions])

    def draw(self, rng: np.random.Generator) -> Track | None:
        """A route in track units, or None if a bounded search finds none."""
        for _ in range(_STARTS if len(self._starts) else 0):
            for path in self._paths(rng):
                points = smooth(path, self.room_at, self._clearance)[_TRIM:-_TRIM]
                if self._is_drivable(points):
                    return make_track(points / UNIT, closed=False)
        return None

    def room_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distance [N] from `points` [N, 2] to a wall, and its gradient [N, 2]."""
        place = points / self.plan.resolution - 0.5
        cell = np.clip(place.astype(int), 0, np.array(self._room.shape[::-1]) - 2)
        (u, v), (x, y), room = (place - cell).T, cell.T, self._room
        corner, east, north = room[y, x], room[y, x + 1], room[y + 1, x]
        twist = room[y + 1, x + 1] - east - north + corner
        slope = np.column_stack([east - corner + v * twist, north - corner + u * twist])
        return corner + u * slope[:, 0] + v * (north - corner), slope / self.plan.resolution

    def _is_drivable(self, points: np.ndarray) -> bool:
        if np.linalg.norm(np.diff(points, axis=0), axis=1).sum() < self._length:
            return False
        checked = np.concatenate([points, (points[1:] + points[:-1]) / 2])
        roomy = self.room_at(checked)[0].min() >= self._clearance - _SLACK
        return bool(roomy and np.abs(turns(points)).max() <= MAX_TURN)

    def _paths(self, rng: np.random.Generator) -> list[np.ndarray]:
        """A few paths [N, 2] from one random start, each long enough to make a route."""
        start = np.array(np.unravel_index(rng.choice(self._starts), self._room.shape))
        cells, graph = self._graph(start)
        points = (cells[:, ::-1] + 0.5) * self.plan.resolution
        parents, lengths = _tree(graph, points, np.abs(cells - start).sum(axis=1).argmin())
        if lengths.max() < 1.1 * self._path_length:
            # In a small building, only a start at one of its far ends leaves room for a route.
            parents, lengths = _tree(graph, points, lengths.argmax())
        # Smoothing shortens a path, so goals with some length to spare come first.
        least = max(self._path_length, min(1.08 * self._path_length, 0.98 * lengths.max()))
        goals = np.flatnonzero((lengths >= least) & (lengths <= _LONGEST * self._path_length))
        paths = []
        for goal in rng.choice(goals, min(_GOALS, len(goals)), replace=False):
            path = [goal]
            while parents[path[-1]] != path[-1]:
                path.append(parents[path[-1]])
            paths.append(points[path[:: rng.choice([-1, 1])]])
        return paths

    def _graph(self, start: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """The drivable cells [N, 2] within a route's reach of `start` [2], and the steps' costs."""
        reach = round(_LONGEST * self._path_length / self.plan.resolution)
        low = np.maximum(start - reach, 0)
        window = self._regions[low[0] : start[0] + reach, low[1] : start[1] + reach]
        drivable = window == self._regions[tuple(start)]
        # A vast hall is searched at every few cells, though never so few as to step over a wall.
        stride = int(np.sqrt(drivable.sum() / _NODES))
        stride = max(1, min(stride, int(self._clearance / self.plan.resolution)))
        skip = (start - low) % stride
        drivable = drivable[skip[0] :: stride, skip[1] :: stride]
        rows, columns = np.nonzero(drivable)
        cells = low + skip + stride * np.column_stack([rows, columns])
        index = np.full(np.add(drivable.shape, 1), -1, np.int32)  # column -1 is the spare one
        index[rows, columns] = np.arange(len(rows))
        # Shortest paths hug walls. This toll keeps them to the middle, and to the wider ways.
        toll = 1 + (0.7 / self._room[tuple(cells.T)]) ** 3
        edges = []
        for down, across in _NEIGHBOURS:
            beside = index[rows + down, columns + across]
            here = np.flatnonzero(beside >= 0)
            cost = np.hypot(down, across) * (toll[here] + toll[beside[here]])
            edges.append((cost, here, beside[here]))
        costs, tails, heads = map(np.concatenate, zip(*edges, strict=True))
        graph = sparse.csr_array((costs, (tails, heads)), shape=(len(rows),) * 2)
        return cells, graph


def _tree(graph: sparse.csr_array, points: np.ndarray, root: np.intp) -> tuple[np.ndarray, ...]:
    """Each node's parent [N] on its cheapest path to `root`, and that path's length [N]."""
    parents = dijkstra(graph, directed=False, indices=root, return_predecessors=True)[1]
    parents = np.where(parents < 0, np.arange(len(parents)), parents)
    lengths, above = np.linalg.norm(points - points[parents], axis=1), parents
    while (further := lengths[above]).any():  # each round doubles the steps that are summed
        lengths, above = lengths + further, above[above]
    return parents, lengths

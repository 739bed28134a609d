"""A STAND-IN for Habitat's `PathFinder`, on a grid. See `habitat_sim.py`."""

import os
import time

import numpy as np

_CELL = 0.05
_REACH = np.array([2, 4, 2])  # of the search for the nearest point


def xyz(point):
    return np.array([point[0], point[1], point[2]], float)


def _footprint(triangles, low, shape):
    """The cells [z, x] under upward `triangles` [N, 3, 3]."""
    grid = np.zeros(shape, bool)
    for corners in (triangles - low)[..., [2, 0]] / _CELL:
        first, last = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int) + 1
        z, x = np.ogrid[first[0] : last[0], first[1] : last[1]]
        inside = True
        for side in range(3):
            (z0, x0), (z1, x1) = corners[side - 1], corners[side]
            inside = inside & ((z1 - z0) * (x + 0.5 - x0) - (x1 - x0) * (z + 0.5 - z0) > -1e-6)
        grid[first[0] : last[0], first[1] : last[1]] |= inside
    return grid


def _outline(triangles, low, shape):
    """The cells [z, x] under the edges of upright `triangles` [N, 3, 3]."""
    grid = np.zeros(shape, bool)
    # A face that lies right between two cells blocks the one behind it.
    behind = -1e-3 * np.sign(_normals(triangles).round(9))[:, None]
    starts = ((triangles + behind - low)[..., [2, 0]] / _CELL).reshape(-1, 3, 2)
    ways = (np.roll(starts, 1, axis=1) - starts).reshape(-1, 2)
    counts = 1 + (2 * np.abs(ways).max(axis=1, initial=0)).astype(int)
    edge = np.repeat(np.arange(len(ways)), counts)
    share = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge] + 0.5) / counts[edge]
    grid[tuple((starts.reshape(-1, 2)[edge] + share[:, None] * ways[edge]).astype(int).T)] = True
    return grid


def _normals(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


class PathFinder:
    """A grid [z, x] for each height that has upward faces. `point` makes a version's points."""

    def __init__(self, point):
        self._point = point

    def build(self, triangles, settings):
        self._low, self._high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        shape = ((self._high - self._low)[[2, 0]] / _CELL).astype(int) + 2
        normals = _normals(triangles)
        upward, upright = triangles[normals[:, 1] > 1e-9], triangles[abs(normals[:, 1]) <= 1e-9]
        heights = upward[:, 0, 1].round(3)
        self.floors = {
            at: _footprint(upward[heights == at], self._low, shape) for at in np.unique(heights)
        }
        reach = round(settings.agent_radius / _CELL)
        span = np.ogrid[-reach : reach + 1, -reach : reach + 1]
        disc = np.argwhere(np.hypot(*span) <= reach + 0.4) - reach
        self._meshes = {}
        for at, grid in self.floors.items():
            for above, cover in self.floors.items():
                if settings.agent_max_climb < above - at < settings.agent_height:
                    grid = grid & ~cover
            bottoms, tops = upright[..., 1].min(axis=1), upright[..., 1].max(axis=1)
            blocks = (tops > at + settings.agent_max_climb) & (bottoms < at + settings.agent_height)
            grid = grid & ~_outline(upright[blocks], self._low, shape)
            # Recast puts the navmesh on top of the voxel that holds the floor.
            voxels = max(1, np.ceil((at - self._low[1]) / settings.cell_height))
            mesh = np.all([np.roll(grid, shift, (0, 1)) for shift in disc], axis=0)
            self._meshes[self._low[1] + voxels * settings.cell_height] = mesh
        self._centres = np.concatenate([self._centres_of(at) for at in self._meshes])
        self.navigable_area = len(self._centres) * _CELL**2

    def _centres_of(self, height):
        z, x = (np.argwhere(self._meshes[height]).T + 0.5) * _CELL
        return np.column_stack([self._low[0] + x, np.full(len(x), height), self._low[2] + z])

    def _cell(self, shape, x, z):
        row = np.clip((z - self._low[2]) // _CELL, -1, shape[0] - 1).astype(int)
        return row, np.clip((x - self._low[0]) // _CELL, -1, shape[1] - 1).astype(int)

    def holds(self, grid, x, z):
        return grid[self._cell(grid.shape, x, z)]

    def _nearest(self, point):
        for at, mesh in self._meshes.items():
            if abs(at - point[1]) < 0.1 and self.holds(mesh, point[0], point[2]):
                return np.array([point[0], at, point[2]])
        near = self._centres[(abs(self._centres - point) <= _REACH).all(axis=1)]
        return near[np.linalg.norm(near - point, axis=1).argmin()] if len(near) else None

    def _connected(self, start, end):
        mesh = self._meshes[start[1]]
        first, last = (tuple(map(int, self._cell(mesh.shape, x, z))) for x, _, z in (start, end))
        queue, seen = [first], {first}
        for z, x in queue if start[1] == end[1] else ():
            if (z, x) == last:
                return True
            beside = {(z - 1, x), (z + 1, x), (z, x - 1), (z, x + 1)} - seen
            queue += [cell for cell in beside if mesh[cell]]
            seen |= beside
        return False

    def seed(self, seed):
        self._rng = np.random.default_rng(seed)

    def get_bounds(self):
        return self._point(*self._low), self._point(*self._high)

    def get_random_navigable_point(self):
        return self._point(*self._centres[self._rng.integers(len(self._centres))])

    def get_topdown_view(self, meters_per_pixel, height):
        counts = ((self._high - self._low) / meters_per_pixel).astype(int)
        x, z = (self._low[i] + 1e-4 + meters_per_pixel * np.arange(counts[i]) for i in (0, 2))
        near = [mesh for at, mesh in self._meshes.items() if abs(at - height) <= 0.5]
        return self.holds(np.any(near, axis=0), x, z[:, None])

    def snap_point(self, point):
        nearest = self._nearest(xyz(point))
        return self._point(*([np.nan] * 3 if nearest is None else nearest))

    def try_step(self, start, end):
        """It slides along edges, and stays put if `end` is nearest to another island."""
        if os.environ.get("STAND_IN_FAULT") == "hang":
            time.sleep(600)
        here, goal = self._nearest(xyz(start)), self._nearest(xyz(end))
        if here is None or goal is None or not self._connected(here, goal):
            return start
        way = (xyz(end) - here) * [1, 0, 1]
        parts = 1 + int(abs(way).max() / _CELL)
        for _ in range(parts):
            for axes in ([1, 0, 1], [1, 0, 0], [0, 0, 1]):
                there = here + way * axes / parts
                if self.holds(self._meshes[here[1]], there[0], there[2]):
                    here = there
                    break
        return self._point(*here)

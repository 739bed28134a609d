"""Which parts of a scene's navmesh are the floors of rooms, and not its lawn, roof or tables."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy import ndimage

from rwojax_bridges.building.plan import Plan

_WALL_HEIGHTS = 1.5, 2.25  # metres. The first clears a parapet, and the second is above doorways.
_LOWEST_CEILING = 1.9
_LEAST_DIRECTIONS = 5.9  # of the 8, in which there is a wall. An inner corner of a facade has 5.
_SMOOTHING = 0.7  # metres, so that a hole in a scanned wall cuts no stripe through the room
_CEILING_HOLE, _LEAST_CEILING = 1.5, 2.0  # metres across; what is smaller is a lamp or a shelf
_LEAST_ROOFED, _LEAST_WALLED = 6.0, 1.0  # square metres of navmesh
_LARGEST_TABLE = 12.0
_MARGIN = 40  # cells round a plan, so that a wall on the scene's very edge is on the grid


class Level(NamedTuple):
    """The navmesh near one height. The plan's axes are the scene's."""

    height: float
    plan: Plan

    @property
    def area(self) -> float:
        return float(self.plan.free.sum()) * self.plan.resolution**2

    def within(self, mask: np.ndarray) -> "Level":
        """The part under `mask`, which has a `_MARGIN`."""
        plan, mask = self.plan, mask[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        return Level(self.height, Plan.from_free(plan.free & mask, plan.resolution, plan.origin))


def without_furniture(levels: Sequence[Level]) -> list[Level]:
    """A bed or a table is a small level that stands within a storey's height of a lower one."""

    def is_furniture(level: Level) -> bool:
        stands = any(0 < level.height - other.height < _LOWEST_CEILING for other in levels)
        return stands and level.area < _LARGEST_TABLE

    return [level for level in levels if not is_furniture(level)]


def indoors(levels: Sequence[Level], triangles: np.ndarray) -> list[Level] | None:
    """What of `levels` has walls round it and a ceiling, in the z-up `triangles` [N, 3, 3].

    Many models leave the ceilings off, and then the walls decide alone. None means that the scene
    has no indoors.
    """
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
    roofed, walled = [], []
    for level in levels:
        walls, ceiling = _walls(level, mesh), _ceiling(level, triangles)
        # Under its eaves, a garden's fence would otherwise pass for the walls of a room.
        under_ceiling = ndimage.maximum_filter(ceiling, round(1 / level.plan.resolution))
        roofed.append(level.within(ceiling & _surrounded(level, walls & under_ceiling)))
        walled.append(level.within(_surrounded(level, walls)))
    for found, least in ((roofed, _LEAST_ROOFED), (walled, _LEAST_WALLED)):
        if sum(level.area for level in found) >= least:
            return found
    return None


def _walls(level: Level, mesh: trimesh.Trimesh) -> np.ndarray:
    cuts = [
        trimesh.intersections.mesh_plane(mesh, (0, 0, 1), (0, 0, level.height + height))
        for height in _WALL_HEIGHTS
    ]
    return _drawn(level.plan, np.concatenate(cuts))


def _surrounded(level: Level, walls: np.ndarray) -> np.ndarray:
    directions = np.zeros(walls.shape, np.float32)
    for turns in range(4):
        for slant in (0, 1):
            directions += np.rot90(_behind(np.rot90(walls, turns), slant), -turns)
    smoothed = ndimage.uniform_filter(directions, round(_SMOOTHING / level.plan.resolution))
    return smoothed >= _LEAST_DIRECTIONS


def _behind(walls: np.ndarray, slant: int) -> np.ndarray:
    """The cells that `walls` shade from a light that goes down the rows, `slant` columns a row."""
    shaded = walls.copy()
    for row in range(1, len(shaded)):
        shaded[row, slant:] |= shaded[row - 1, : shaded.shape[1] - slant]
    return shaded


def _ceiling(level: Level, triangles: np.ndarray) -> np.ndarray:
    overhead = triangles[triangles[..., 2].min(axis=1) > level.height + _LOWEST_CEILING]
    hole, least = (round(size / level.plan.resolution) for size in (_CEILING_HOLE, _LEAST_CEILING))
    covered = ndimage.grey_closing(_drawn(level.plan, overhead), hole)
    return ndimage.grey_opening(covered, least)


def _drawn(plan: Plan, shapes: np.ndarray) -> np.ndarray:
    """The cells under segments [N, 2, 3] or triangles [N, 3, 3], on a grid with a `_MARGIN`."""
    rows, columns = np.add(plan.cells.shape, 2 * _MARGIN).tolist()
    picture = Image.new("1", (columns, rows))
    pen = ImageDraw.Draw(picture)
    cells = (shapes[..., :2] - plan.origin[:2]) / plan.resolution + _MARGIN
    outlines: Iterable[list[float]] = cells.reshape(len(cells), 2 * shapes.shape[1]).tolist()
    for outline in outlines:
        pen.polygon(outline, fill=1)
    # Thin slanted lines would let a slanted ray through.
    return ndimage.maximum_filter(np.asarray(picture), 2)

"""Which parts of a scene's navmesh are the floors of rooms, and not its lawn, roof or tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy import ndimage

from rwojax_bridges.building.plan import Plan

_LOW_CUT, _HIGH_CUT = 1.5, 2.25  # metres: above a parapet, and above a doorway or a fence
_LOWEST_CEILING = 1.9
_WALLED_DIRECTIONS = 5.9  # of the 8, in which a room has a wall. An inner corner of a facade has 5.
_SOLID_DIRECTIONS = 7  # in which the inside of a solid has the back of a surface
_SMOOTHING = 0.7  # metres, so that a hole in a scanned wall cuts no stripe through the room
_CEILING_HOLE, _LEAST_CEILING = 1.5, 2.0  # metres across; what is smaller is a lamp or a shelf
_LEAST_ROOFED_SHARE = 0.2  # of the walled area. With less, the model has left its ceilings off.
_LEAST_INDOORS, _LARGEST_TABLE = 1.0, 12.0  # square metres of navmesh
_MARGIN = 40  # cells round a plan, so that a wall on the scene's very edge is on the grid
_FRONT, _BACK = 1, 2  # the sides of a wall's surface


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


def floors(levels: Sequence[Level], triangles: np.ndarray) -> list[Level]:
    """`levels`, less the tops of furniture and the insides of solids, in `triangles` [N, 3, 3].

    Habitat takes a closed box as hollow, and so gives it a navmesh inside.
    """
    mesh, kept = _mesh(triangles), []
    for level in levels:
        backs = _directions(_walls(level, mesh, _LOW_CUT), _BACK)
        floor = level.within(backs < _SOLID_DIRECTIONS)
        is_raised = any(0 < level.height - other.height < _LOWEST_CEILING for other in levels)
        kept.append(_without_tables(floor) if is_raised else floor)
    return kept


def _without_tables(level: Level) -> Level:
    islands = ndimage.label(np.pad(level.plan.free, _MARGIN))[0]
    areas = np.bincount(islands.ravel()) * level.plan.resolution**2
    return level.within(areas[islands] >= _LARGEST_TABLE)


def indoors(levels: Sequence[Level], triangles: np.ndarray) -> list[Level] | None:
    """What of `levels` has walls round it and a ceiling, in the z-up `triangles` [N, 3, 3].

    Many models leave the ceilings off, and then the walls decide alone. Walls as low as a fence
    count only if there are no others. None means that the scene has no indoors.
    """
    mesh = _mesh(triangles)
    rooms, fenced = [], []
    for level in levels:
        low, high = (_walls(level, mesh, cut) > 0 for cut in (_LOW_CUT, _HIGH_CUT))
        ceiling = _ceiling(level, triangles)
        # Under its eaves, a garden's fence would otherwise pass for the walls of a room.
        under_ceiling = ndimage.maximum_filter(ceiling, round(1 / level.plan.resolution))
        roofed = level.within(ceiling & _surrounded(level, (low | high) & under_ceiling))
        walled = level.within(_surrounded(level, high))
        rooms.append(roofed if roofed.area >= _LEAST_ROOFED_SHARE * walled.area else walled)
        fenced.append(level.within(_surrounded(level, low)))
    for found in (rooms, fenced):
        if sum(level.area for level in found) >= _LEAST_INDOORS:
            return found
    return None


def _mesh(triangles: np.ndarray) -> trimesh.Trimesh:
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)


def _walls(level: Level, mesh: trimesh.Trimesh, cut: float) -> np.ndarray:
    """A section at `cut` metres above `level`. A surface has a `_FRONT` line and a `_BACK` one."""
    plane = (0, 0, 1), (0, 0, level.height + cut)
    segments, faces = trimesh.intersections.mesh_plane(mesh, *plane, return_faces=True)
    outwards = trimesh.unitize(mesh.face_normals[faces] * (1, 1, 0))[:, None]
    front, back = (_drawn(level.plan, segments + side * 0.06 * outwards) for side in (1, -1))
    return np.where(front, np.uint8(_FRONT), np.uint8(_BACK) * back)


def _surrounded(level: Level, walls: np.ndarray) -> np.ndarray:
    size = round(_SMOOTHING / level.plan.resolution)
    return ndimage.uniform_filter(_directions(walls, 1), size) >= _WALLED_DIRECTIONS


def _directions(walls: np.ndarray, kind: int) -> np.ndarray:
    """For each cell, in how many of 8 directions the nearest of `walls` is of that `kind`."""
    count = np.zeros(walls.shape, np.float32)
    for turns in range(4):
        for slant in (0, 1):
            count += np.rot90(_last_passed(np.rot90(walls, turns), slant) == kind, -turns)
    return count


def _last_passed(walls: np.ndarray, slant: int) -> np.ndarray:
    """The last wall that a ray has passed, as it goes down the rows and `slant` columns a row."""
    passed, width = walls.copy(), walls.shape[1]
    for row in range(1, len(passed)):
        here = passed[row, slant:]
        np.copyto(here, passed[row - 1, : width - slant], where=here == 0)
    return passed


def _ceiling(level: Level, triangles: np.ndarray) -> np.ndarray:
    overhead = triangles[triangles[..., 2].min(axis=1) > level.height + _LOWEST_CEILING]
    hole, least = (round(size / level.plan.resolution) for size in (_CEILING_HOLE, _LEAST_CEILING))
    covered = ndimage.grey_closing(_drawn(level.plan, overhead), hole)
    patches = ndimage.label(covered)[0]  # a patch with one wide part counts with its narrow ones
    return covered & np.isin(patches, np.unique(patches[ndimage.minimum_filter(covered, least)]))


def _drawn(plan: Plan, shapes: np.ndarray) -> np.ndarray:
    """The cells under segments [N, 2, 3] or triangles [N, 3, 3], on a grid with a `_MARGIN`."""
    rows, columns = np.add(plan.cells.shape, 2 * _MARGIN).tolist()
    picture = Image.new("1", (columns, rows))
    pen = ImageDraw.Draw(picture)
    cells = (shapes[..., :2] - plan.origin[:2]) / plan.resolution + _MARGIN
    for outline in cells.reshape(len(cells), 2 * shapes.shape[1]).tolist():
        pen.polygon(outline, fill=1)
    # Thin slanted lines would let a slanted ray through.
    return ndimage.maximum_filter(np.asarray(picture), 2)

"""One floor of a building as a grid of cells.

Routes and physics work in the plan's own frame: metres from the outer corner of cell [0, 0], with
x along the columns and y along the rows. `Plan.to_map` leads from there to the user's frame.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Cell(IntEnum):
    """What fills a cell. The kinds before `WALL` are floors."""

    TILES = 0
    CARPET = 1
    BOARDS = 2
    WALL = 3
    SHELF = 4
    CABINET = 5
    SOFA = 6
    PLANTER = 7


HEIGHTS = {Cell.WALL: 2.5, Cell.SHELF: 1.8, Cell.CABINET: 0.9, Cell.SOFA: 0.5, Cell.PLANTER: 0.7}


class Pose(NamedTuple):
    """Metres, and radians anticlockwise from the x axis, as in ROS."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def moved(self, ahead: float, left: float = 0.0, turn: float = 0.0) -> "Pose":
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        x, y = self.x + cos * ahead - sin * left, self.y + sin * ahead + cos * left
        return Pose(x, y, self.yaw + turn)


class Plan(NamedTuple):
    cells: np.ndarray  # [rows, columns] of `Cell`, uint8
    resolution: float  # metres a cell
    origin: Pose = Pose()  # of the plan's frame in the map's

    @classmethod
    def from_free(cls, free: np.ndarray, resolution: float, origin: Pose) -> "Plan":
        """A plan with walls wherever `free` [rows, columns] is false."""
        return cls(np.where(free, np.uint8(Cell.TILES), np.uint8(Cell.WALL)), resolution, origin)

    @property
    def free(self) -> np.ndarray:
        return self.cells < Cell.WALL

    def to_map(self, pose: Pose) -> Pose:
        return self.origin.moved(*pose)

    def around(self, points: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """The cells in a box `margin` wider than `points` [N, 2], and its lower corner [2]."""
        low = np.maximum((points.min(axis=0) - margin) // self.resolution, 0).astype(int)
        high = ((points.max(axis=0) + margin) // self.resolution).astype(int) + 1
        return self.cells[low[1] : high[1], low[0] : high[0]], low * self.resolution


def runs(mask: np.ndarray) -> np.ndarray:
    """The stretches [N, 3] of true cells in `mask`: row, first column, column past the last."""
    rows, columns = np.nonzero(np.diff(mask, axis=1, prepend=False, append=False))
    return np.column_stack([rows[::2], columns[::2], columns[1::2]])


def rectangles(mask: np.ndarray) -> np.ndarray:
    """Rectangles [N, 4] that tile the true cells of `mask`: x0, y0, x1, y1, in cells."""
    found = runs(mask)
    row, first, last = found[np.lexsort(found.T)].T
    opens = np.ones(len(row), bool)
    opens[1:] = (np.diff(row) != 1) | (np.diff(first) != 0) | (np.diff(last) != 0)
    return np.column_stack([first[opens], row[opens], last[opens], row[np.roll(opens, -1)] + 1])

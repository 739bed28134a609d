"""A plan as textured triangles, for MuJoCo and for GLB files. The light is painted in."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from rwojax_bridges.building.plan import HEIGHTS, Cell, rectangles, runs

_SHADES, _LEVELS = 32, 128  # an upright texture's columns (facing) and rows (height)
_CAP_LEVELS = 16  # its top rows, which colour the top faces
_MAX_TEXTURE = 2048
# Where the corner of one rectangle meets the side of another, a rasteriser leaves pinholes. So they
# overlap by this many metres.
_FLOOR_OVERLAP, _CAP_OVERLAP = 0.02, 0.003
TAPE_WIDTH = 0.1  # of that which marks a route for the head camera
WALL_TOP = (74, 80, 92)
_CEILING = (226, 226, 222)
_FLOORS = {Cell.TILES: (188, 186, 178), Cell.CARPET: (112, 136, 160), Cell.BOARDS: (190, 150, 104)}
_BOOKS = [(0.02, (92, 62, 40)), (0.13, (168, 72, 58)), (0.02, (92, 62, 40)), (0.13, (70, 110, 138))]
_UPRIGHTS = {  # the top's colour, then bands from the floor up: thickness and colour
    Cell.WALL: (
        WALL_TOP,
        [
            (0.04, (96, 84, 76)),
            (0.32, (206, 216, 208)),
            (0.02, (150, 160, 156)),
            (0.62, (244, 240, 230)),
        ],
    ),
    Cell.SHELF: ((126, 88, 56), 3 * _BOOKS),
    Cell.CABINET: ((226, 214, 192), 3 * [(0.04, (90, 66, 44)), (0.3, (170, 128, 84))]),
    Cell.SOFA: ((214, 112, 72), [(0.2, (60, 50, 46)), (0.8, (192, 92, 58))]),
    Cell.PLANTER: ((84, 150, 78), [(0.55, (222, 220, 214)), (0.45, (62, 126, 62))]),
}


class Surface(NamedTuple):
    """Quads whose corners run anticlockwise as seen from the front."""

    corners: np.ndarray  # [N, 4, 3], in metres, z up
    uv: np.ndarray  # [N, 4, 2]: across the texture's columns, then down its rows
    texture: np.ndarray  # [rows, columns, 3], uint8

    @property
    def faces(self) -> np.ndarray:
        """Triangles [2 N, 3] over the flattened corners."""
        first = 4 * np.arange(len(self.corners))
        return (first[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]])).reshape(-1, 3)


def floor(cells: np.ndarray, resolution: float, *, under_walls: bool) -> Surface:
    """The floor. A navmesh needs it to stop at the walls, but one quad is faster to draw."""
    size = np.array(cells.shape[::-1])
    if under_walls:
        corners = _level(np.array([[0, 0, *size]]) * resolution, 0.0)
    else:
        corners = _level(rectangles(cells < Cell.WALL) * resolution, 0.0, _FLOOR_OVERLAP)
    return Surface(corners, corners[..., :2] / (size * resolution), _flooring(cells, resolution))


def ceiling(cells: np.ndarray, resolution: float) -> Surface:
    corners = _level(np.array([[0, 0, *cells.shape[::-1]]]) * resolution, HEIGHTS[Cell.WALL])
    return Surface(corners[:, ::-1], np.zeros((1, 4, 2)), np.full((4, 4, 3), _CEILING, np.uint8))


def uprights(cells: np.ndarray, resolution: float, cut: float = np.inf) -> list[Surface]:
    """The walls and each kind of furniture, sawn off at the height `cut`."""
    surfaces = []
    for kind, height in HEIGHTS.items():
        solid, top = cells == kind, min(height, cut)
        if not solid.any():
            continue
        ends, facing = _outline(solid)
        corners = np.dstack([ends[:, [0, 1, 1, 0]] * resolution, np.zeros((len(ends), 4))])
        corners[:, 2:, 2] = top
        across = (0.5 + (_SHADES - 1) * (facing / (2 * np.pi) + 0.5)) / _SHADES
        down = 1 - (1 + (_LEVELS - _CAP_LEVELS - 8) * corners[..., 2] / height) / _LEVELS
        uv = np.dstack([across[:, None].repeat(4, axis=1), down])
        if top < HEIGHTS[Cell.WALL]:
            caps = _level(rectangles(solid) * resolution, top, _CAP_OVERLAP)
            corners = np.concatenate([corners, caps])
            uv = np.concatenate([uv, np.full((len(caps), 4, 2), _CAP_LEVELS / _LEVELS / 2)])
        if len(corners):
            surfaces.append(Surface(corners, uv, _upright_texture(kind)))
    return surfaces


def tape(route: np.ndarray, width: float, colour: tuple[int, int, int]) -> Surface:
    """A stripe on the floor along `route` [N, 2]."""
    along = np.gradient(route, axis=0)
    left = along[:, ::-1] * [-1, 1] * width / 2 / np.linalg.norm(along, axis=1, keepdims=True)
    edges = [(route - left)[:-1], (route - left)[1:], (route + left)[1:], (route + left)[:-1]]
    corners = np.dstack([np.stack(edges, axis=1), np.full((len(route) - 1, 4), 0.004)])
    return Surface(corners, np.zeros_like(corners[..., :2]), np.full((4, 4, 3), colour, np.uint8))


def _level(boxes: np.ndarray, height: float, overlap: float = 0.0) -> np.ndarray:
    """Upward quads [N, 4, 3] from `boxes` [N, 4], each wider by `overlap` on every side."""
    boxes = boxes + overlap * np.array([-1, -1, 1, 1])
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    return np.dstack([corners, np.full((len(boxes), 4), height)])


def _outline(solid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The straight edges [N, 2, 2] of `solid`, in cells, and the direction [N] that each faces."""
    edges = []
    for grid, axes in ((solid, [0, 1]), (solid.T, [1, 0])):
        for sign in (1, -1):
            row, first, last = runs(np.diff(grid.astype(np.int8), axis=0) == sign).T
            ends = np.array([[first, row + 1], [last, row + 1]]).transpose(2, 0, 1)
            edges.append(ends[:, :: sign if grid is solid else -sign][..., axes])
    ends = np.concatenate(edges).astype(float)
    along = ends[:, 1] - ends[:, 0]
    length = np.abs(along).sum(axis=1)
    # A slanted wall is a staircase of short edges. Shading them by the trend hides the steps.
    middles = ends.mean(axis=1).T[::-1] - 0.5
    trend = [
        -ndimage.map_coordinates(
            ndimage.gaussian_filter(solid.astype(np.float32), 2.5, order), middles, order=1
        )
        for order in ((0, 1), (1, 0))
    ]
    weight = np.where(length > 4, 1, 0.003) / length
    return ends, np.arctan2(trend[1] - weight * along[:, 0], trend[0] + weight * along[:, 1])


def _upright_texture(kind: Cell) -> np.ndarray:
    top, bands = _UPRIGHTS[kind]
    limits = np.cumsum([thickness for thickness, _ in bands])
    level = np.linspace(1, 0, _LEVELS - _CAP_LEVELS)
    colours = np.array([colour for _, colour in bands])[np.searchsorted(limits / limits[-1], level)]
    light = 0.84 + 0.16 * np.cos(np.linspace(-np.pi, np.pi, _SHADES) - 0.45)
    sides = colours[:, None] * (light * (0.88 + 0.12 * np.sqrt(level))[:, None])[..., None]
    return np.concatenate([np.full((_CAP_LEVELS, _SHADES, 3), top), sides]).astype(np.uint8)


def _flooring(cells: np.ndarray, resolution: float) -> np.ndarray:
    """Tiles, carpet and boards, darker near the walls."""
    zoom = min(resolution / 0.033, _MAX_TEXTURE / max(cells.shape))
    rows, columns = ((np.arange(round(side * zoom)) + 0.5) / zoom for side in cells.shape)
    pick = np.ix_(*(np.minimum(rows, len(cells) - 1).astype(int), columns.astype(int)))
    y, x = rows[:, None] * resolution, columns * resolution
    # Under a wall, the floor beside it carries on, so that no other colour bleeds out.
    kinds = ndimage.minimum_filter(cells, 3)
    kinds = np.where(cells < Cell.WALL, cells, np.where(kinds < Cell.WALL, kinds, 0))[pick]
    checks = (x // 0.5 + y // 0.5) % 2
    grain = np.sin(37 * (y // 0.2) + 11 * ((x + 0.7 * (y // 0.2)) // 1.6))
    pattern = np.choose(kinds, [1 - 0.08 * checks, 1 - 0.03 * checks, 1 + 0.05 * grain])
    openness = ndimage.gaussian_filter((cells < Cell.WALL).astype(np.float32), 0.2 / resolution)
    openness = ndimage.uniform_filter(openness[pick], 3)
    light = pattern * (0.5 + 0.5 * openness)
    return (np.array(list(_FLOORS.values()), np.uint8)[kinds] * light[..., None]).astype(np.uint8)

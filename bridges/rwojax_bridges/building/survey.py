"""What a scene's triangles tell before anything is built: its units, and which way is up.

Errors are clauses, which follow the scene's name in a message.
"""

from typing import NamedTuple

import numpy as np

AXES = {"z": (0, 0, 1), "y": (0, 1, 0), "x": (1, 0, 0)}
AXES |= {f"-{name}": (-x, -y, -z) for name, (x, y, z) in AXES.items()}

MAX_SIDE = 250.0  # metres. A navmesh's memory grows with the area.
_MAX_HEIGHT = 60.0  # of the scene's thinnest side. A single room in inches is already past this.
_LEAST_SIDE = 1.5
_USUAL_HEIGHTS = 2.0, 25.0
_UNITS = {"centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}

_LEVEL = 0.97  # the cosine of the most that a level surface tilts
_SLAB = 0.04  # metres; a floor lies within three of these
_FURNITURE, _HEADROOM = (0.2, 1.2), (1.3, 2.1)  # heights above the floor
_USUAL_AXES = ("z", "y")  # Habitat's and glTF's
# The rest are differences of logarithms: the leads that the likelier of those two must have.
_LEAD_OVER_USUAL, _LEAD_OVER_OTHERS = 0.3, 0.0
_LEAD_OVER_UPSIDE_DOWN = -0.5  # a modelled floor and a table have undersides as large as their tops
_FURNISHED, _DECISIVE_AREA_LEAD = 0.15, 1.1
_HIGHEST_ROOM = 4.3  # metres


class SceneError(ValueError):
    """A scene cannot be used. The message is a clause that says why."""


def check_size(triangles: np.ndarray, scale: float = 1.0) -> None:
    """Refuse `triangles` [N, 3, 3] that are no building in metres. They already have `scale`."""
    sides = np.ptp(triangles, axis=(0, 1))
    if sides.max() < _LEAST_SIDE:
        raise SceneError(
            f"it measures only {_size(sides)}, so its unit cannot be metres. "
            "Set scene_scale to the length of its unit in metres"
        )
    if sides.max() <= MAX_SIDE and sides.min() <= _MAX_HEIGHT:
        return
    # A low building in centimetres is as large as a tall one in inches, so each unit is named.
    advice = [
        f"If its unit is {name}, set scene_scale={unit:g}, to get {_size(sides * unit / scale)}"
        for name, unit in _UNITS.items()
        if _USUAL_HEIGHTS[0] <= sides.min() * unit / scale <= _USUAL_HEIGHTS[1]
    ]
    limits = f"the limits are {MAX_SIDE:g} m across and {_MAX_HEIGHT:g} m high"
    advice = advice or ["Crop it, or set scene_scale if its unit is not metres"]
    raise SceneError(". ".join([f"it measures {_size(sides)}, and {limits}", *advice]))


def _size(sides: np.ndarray) -> str:
    return " × ".join(f"{side:,.{0 if side >= 100 else 1}f}" for side in sides) + " m"


class _Cues(NamedTuple):
    """How much a scene looks like a building that stands one way up. Two are logarithms."""

    area: float  # of the level surfaces that face up
    furniture: float  # seats and tables stand on a floor, and the space above them is clear
    height: float  # of the whole scene, in metres


def likely_ups(triangles: np.ndarray) -> list[str]:
    """The names in `AXES` that may point up in `triangles` [N, 3, 3], the likeliest first.

    There is one name if the scene makes it clear.
    """
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    centres, areas = triangles.mean(axis=1), np.linalg.norm(normals, axis=1)
    cues = {name: _cues(centres @ axis, normals @ axis, areas) for name, axis in AXES.items()}
    scores = {name: each.area + each.furniture for name, each in cues.items()}
    usual, other = sorted(_USUAL_AXES, key=scores.__getitem__, reverse=True)
    leads = dict.fromkeys(_USUAL_AXES, _LEAD_OVER_USUAL) | {f"-{usual}": _LEAD_OVER_UPSIDE_DOWN}
    if not _is_convincing(cues[usual], cues[other]):
        leads[other] = np.inf
    rivals = [
        name for name in AXES if scores[usual] - scores[name] < leads.get(name, _LEAD_OVER_OTHERS)
    ]
    return sorted(rivals, key=scores.__getitem__, reverse=True)


def _is_convincing(best: _Cues, other: _Cues) -> bool:
    """A corridor's wall is larger than its floor, so a modest lead in area needs more evidence."""
    only_room = best.furniture > _FURNISHED and best.height <= _HIGHEST_ROOM < other.height
    leads = best.furniture - other.furniture > _FURNISHED
    return only_room or leads or best.area - other.area > _DECISIVE_AREA_LEAD


def _cues(heights: np.ndarray, upward_areas: np.ndarray, areas: np.ndarray) -> _Cues:
    """From the height [N] of each triangle, its area as seen from above, and its whole area."""
    is_level = np.abs(upward_areas) > _LEVEL * areas
    slabs = ((heights - heights.min()) / _SLAB).astype(int)
    level, tops = (np.bincount(slabs, areas * is_level * each) for each in (1, upward_areas > 0))
    planes = np.convolve(tops, np.ones(3), "full")[: len(tops)]
    # A roof or an upper storey may be a little larger than the ground floor.
    floor_area, lowest = planes.max() + 1e-3, np.argmax(planes >= 0.7 * planes.max())
    above = (np.arange(len(level)) - lowest) * _SLAB

    def between(bounds: tuple[float, float], by_slab: np.ndarray) -> float:
        chosen = (bounds[0] < above) & (above < bounds[1])
        return by_slab[chosen].sum() + 0.03 * floor_area  # so that an empty room is no evidence

    is_wall = level > floor_area / 2  # no table is that large
    ratio = between(_FURNITURE, level * ~is_wall) / between(_HEADROOM, level)
    storeys = tops[tops > floor_area / 2].sum()
    return _Cues(float(np.log(max(floor_area, storeys))), float(np.log(ratio) / 2), np.ptp(heights))


def rotation(up: np.ndarray, front: np.ndarray) -> np.ndarray:
    """The matrix [3, 3] that turns `up` [3] to z, and `front` [3] to y."""
    rows = np.array([np.cross(front, up), front, up], float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def upright(up: str) -> np.ndarray:
    """The rotation [3, 3] from a file in which the axis `up` points up. It keeps x if it can."""
    axis = np.array(AXES[up])
    return rotation(axis, np.cross(axis, AXES["y" if up.endswith("x") else "x"]))

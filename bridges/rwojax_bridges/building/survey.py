"""What a scene's triangles tell before anything is built: its units, and which way is up.

Errors are clauses, which follow the scene's name in a message.
"""

import numpy as np

AXES = {"z": (0, 0, 1), "y": (0, 1, 0), "x": (1, 0, 0)}
AXES |= {f"-{name}": (-x, -y, -z) for name, (x, y, z) in AXES.items()}

MAX_SIDE = 250.0  # metres. A navmesh's memory grows with the area.
_MAX_HEIGHT = 60.0  # of the scene's thinnest side. A single room in inches is already past this.
_LEAST_SIDE = 1.5
_USUAL_HEIGHT = 3.0
_UNITS = {"centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}

_LEVEL = 0.97  # the cosine of the most that a level surface tilts
_SLAB = 0.04  # metres; a floor lies within three of these
_FURNITURE, _HEADROOM = (0.2, 1.2), (1.3, 2.1)  # heights above the floor
_USUAL_AXES = ("z", "y")  # Habitat's and glTF's
# The leads in `_upness`, which is a logarithm, that the likelier of those must have over the rest.
_LEAD_OVER_USUAL, _LEAD_OVER_OTHERS = 0.3, 0.0
_LEAD_OVER_UPSIDE_DOWN = -0.5  # a modelled floor and a table have undersides as large as their tops


class SceneError(ValueError):
    """A scene cannot be used. The message is a clause that says why."""


def check_size(triangles: np.ndarray, setting: str) -> None:
    """Refuse `triangles` [N, 3, 3] that are no building in metres. `setting` would scale them."""
    sides = np.ptp(triangles, axis=(0, 1))
    size = " × ".join(f"{side:.4g}" for side in sides)
    if sides.max() < _LEAST_SIDE:
        raise SceneError(
            f"it measures only {size} m, so its unit cannot be metres. "
            f"Set {setting} to the length of its unit in metres"
        )
    if sides.max() <= MAX_SIDE and sides.min() <= _MAX_HEIGHT:
        return
    limits = f"it measures {size} m, and the limits are {MAX_SIDE:g} m across"
    limits += f" and {_MAX_HEIGHT:g} m high"
    if sides.min() <= _MAX_HEIGHT:
        raise SceneError(f"{limits}. Crop it, or set {setting} if its unit is not metres")
    unit = min(_UNITS, key=lambda name: abs(np.log(sides.min() * _UNITS[name] / _USUAL_HEIGHT)))
    raise SceneError(f"{limits}. If its unit is {unit}, set {setting}={_UNITS[unit]:g}")


def likely_ups(triangles: np.ndarray) -> list[str]:
    """The names in `AXES` that may point up in `triangles` [N, 3, 3], the likeliest first.

    There is one name if the scene makes it clear.
    """
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    centres, areas = triangles.mean(axis=1), np.linalg.norm(normals, axis=1)
    scores = {name: _upness(centres @ axis, normals @ axis, areas) for name, axis in AXES.items()}
    usual = max(_USUAL_AXES, key=scores.__getitem__)
    leads = dict.fromkeys(_USUAL_AXES, _LEAD_OVER_USUAL) | {f"-{usual}": _LEAD_OVER_UPSIDE_DOWN}
    rivals = [
        name for name in AXES if scores[usual] - scores[name] < leads.get(name, _LEAD_OVER_OTHERS)
    ]
    return sorted(rivals, key=scores.__getitem__, reverse=True)


def _upness(heights: np.ndarray, upward_areas: np.ndarray, areas: np.ndarray) -> float:
    """How much the triangles [N] look like a building that stands this way up.

    A floor is large and level. Seats and tables stand on it, and the space above those is clear.
    A wall can be as large as the floor, so its area alone does not tell.
    """
    is_level = np.abs(upward_areas) > _LEVEL * areas
    faces_up = is_level & (upward_areas > 0)
    slabs = ((heights - heights.min()) / _SLAB).astype(int)
    by_height = np.convolve(np.bincount(slabs, areas * faces_up), np.ones(3))
    # A roof or an upper storey may be a little larger than the ground floor.
    lowest = np.argmax(by_height >= 0.7 * by_height.max())
    floor_area, above = by_height.max() + 1e-3, (slabs - lowest) * _SLAB

    def level_area(between: tuple[float, float]) -> float:
        chosen = is_level & (between[0] < above) & (above < between[1])
        return areas[chosen].sum() + 0.03 * floor_area  # so that an empty room is no evidence

    return float(np.log(floor_area) + np.log(level_area(_FURNITURE) / level_area(_HEADROOM)) / 2)


def rotation(up: np.ndarray, front: np.ndarray) -> np.ndarray:
    """The matrix [3, 3] that turns `up` [3] to z, and `front` [3] to y."""
    rows = np.array([np.cross(front, up), front, up], float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def upright(up: str) -> np.ndarray:
    """The rotation [3, 3] from a file in which the axis `up` points up. It keeps x if it can."""
    axis = np.array(AXES[up])
    return rotation(axis, np.cross(axis, AXES["y" if up.endswith("x") else "x"]))

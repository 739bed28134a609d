"""Low-polygon shapes as triangles [N, 3, 3], anticlockwise seen from outside. z is up."""

from collections.abc import Sequence

import numpy as np


def quads(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    """Quadrilaterals with corners [..., 3] in anticlockwise order."""
    return np.stack([a, b, c, a, c, d], axis=-2).reshape(-1, 3, 3)


def skin(rings: np.ndarray) -> np.ndarray:
    """The surface through `rings` [R, K, 3], each anticlockwise seen from the next."""
    beside = np.roll(rings, -1, axis=1)
    triangles = quads(rings[:-1], beside[:-1], beside[1:], rings[1:])
    # A ring that has shrunk to a point leaves triangles with no area.
    return triangles[np.linalg.norm(normals(triangles), axis=1) > 0.5]


def normals(triangles: np.ndarray) -> np.ndarray:
    """Unit normals [N, 3], or zeros where there is no area."""
    cross = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return cross / (np.linalg.norm(cross, axis=1, keepdims=True) + 1e-9)


def lathe(profile: Sequence[tuple[float, float]], sides: int) -> np.ndarray:
    """A rising `profile` of (radius, z), turned about the z axis."""
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles), np.zeros(sides)], axis=1)
    return skin(np.array([radius * circle + [0, 0, z] for radius, z in profile]))


def ball(radius: float, sides: int, rings: int) -> np.ndarray:
    angles = np.linspace(0, np.pi, rings + 2)
    return radius * lathe([(np.sin(angle).round(9), -np.cos(angle)) for angle in angles], sides)


def hull(*sections: tuple[float, float, float, float]) -> np.ndarray:
    """A closed body through rectangular sections (y, half-width, bottom, top), by rising y."""
    rings = np.array(
        [
            [(-half, y, bottom), (-half, y, top), (half, y, top), (half, y, bottom)]
            for y, half, bottom, top in sections
        ]
    )
    return np.concatenate([skin(rings), quads(*rings[0, ::-1]), quads(*rings[-1])])


def block(half_width: float, back: float, front: float, bottom: float, top: float) -> np.ndarray:
    return hull((back, half_width, bottom, top), (front, half_width, bottom, top))


def copies(shape: np.ndarray, places: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """`shape` at each of `places` [M, 3], enlarged by `scales` [M] or [M, 3]."""
    scales = scales[:, None] if scales.ndim == 1 else scales
    return (shape * scales[:, None, None] + places[:, None, None]).reshape(-1, 3, 3)


def yaw(angle: float) -> np.ndarray:
    """The matrix [3, 3] that turns anticlockwise about z."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def pitch(angle: float) -> np.ndarray:
    """The matrix [3, 3] that turns y towards z."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])

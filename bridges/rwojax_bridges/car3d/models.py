"""The things that never change shape, each as triangles by colour. The car faces along y."""

import numpy as np

from envs_jax.car.dynamics import WHEEL_RADIUS
from envs_jax.car.track import HALF_WIDTH
from rwojax_bridges.car3d.shapes import ball, block, copies, hull, lathe, quads

Model = dict[str, np.ndarray]

SKYLINE_RADIUS = 900.0


def _pair(shape: np.ndarray, right: float) -> np.ndarray:
    return copies(shape, np.array([[-right, 0, 0], [right, 0, 0]]), np.ones(2))


def _join(**parts: list[np.ndarray]) -> Model:
    return {colour: np.concatenate(shapes) for colour, shapes in parts.items()}


def car_body() -> Model:
    """An open-wheeled racer, without its wheels."""
    pod = hull((-1.05, 0.16, 0.2, 0.55), (-0.3, 0.33, 0.2, 0.78), (0.7, 0.28, 0.2, 0.7))
    outline = [(-2.45, 1.05), (-1.9, 1.5), (2.0, 1.45), (2.75, 1.25)]
    return _join(
        car=[
            hull((-2.2, 0.35, 0.3, 0.7), (-1, 0.5, 0.2, 0.92), (0.9, 0.44, 0.2, 0.92)),
            hull((0.9, 0.44, 0.2, 0.92), (2.6, 0.16, 0.26, 0.44)),
            hull((-1.9, 0.1, 0.7, 0.85), (-0.6, 0.24, 0.7, 1.45), (-0.35, 0.24, 0.7, 1.4)),
            _pair(pod, 0.7),
            _pair(block(0.04, -2.6, -1.95, 0.9, 1.55), 1.0),
            block(1.25, 2.25, 2.65, 0.16, 0.26),
        ],
        trim=[
            hull((-2.55, 1.0, 1.36, 1.48), (-2.0, 1.0, 1.3, 1.36)),
            hull((0.9, 0.1, 0.9, 0.93), (2.6, 0.05, 0.42, 0.45)),
            _pair(block(0.04, 2.2, 2.7, 0.14, 0.44), 1.25),
            ball(0.27, 6, 2) + np.array([0, 0, 1.12]),
        ],
        tyre=[
            block(1.0, 1.55, 1.65, 0.48, 0.54),
            block(1.0, -1.72, -1.56, 0.46, 0.56),
            block(0.08, -2.35, -2.1, 0.5, 1.34),
            block(0.55, -2.3, -2.0, 0.16, 0.42),
            block(0.3, -0.35, 0.6, 0.9, 0.94),
        ],
        shadow=[hull(*((y, half, 0.03, 0.04) for y, half in outline))],
    )


def wheel() -> Model:
    """A wheel about the x axis. The hub has five sides, so that its spin shows."""
    radius = WHEEL_RADIUS
    tyre = lathe([(0, -0.32), (radius, -0.32), (radius, 0.32), (0, 0.32)], 10)
    hub = lathe([(0, -0.36), (0.3, -0.33), (0.3, 0.33), (0, 0.36)], 5)
    return {"tyre": np.roll(tyre, 1, axis=-1), "line": np.roll(hub, 1, axis=-1)}


def finish() -> Model:
    """A chequered line across the road, under a chequered gantry."""
    square = HALF_WIDTH / 5
    tile = square * quads(*np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.0]]))
    cells = np.array([(column, row, 0) for column in range(-5, 5) for row in (-1, 0)])

    def chequers(parity: int) -> list[np.ndarray]:
        places = square * cells[cells.sum(axis=1) % 2 == parity]
        flat = copies(tile, places, np.ones(len(places)))
        upright = flat[..., [0, 2, 1]] * [1, 1, 0.7] + [0, -0.32, 9]
        return [flat + np.array([0, 0, 0.03]), upright, upright * [-1, -1, 1]]

    beam = block(HALF_WIDTH + 3.3, -0.3, 0.3, 7.8, 10.2)
    posts = _pair(block(0.3, -0.3, 0.3, 0, 7.8), HALF_WIDTH + 3)
    return _join(line=chequers(0), tyre=chequers(1), kerb=[beam, posts])


def skyline() -> Model:
    """Hills and clouds, so far away that they travel with the camera."""
    rng = np.random.default_rng(0)

    def ring(count: int, radius: float, heights: np.ndarray) -> np.ndarray:
        bearings = 2 * np.pi * (np.arange(count) + rng.random(count)) / count
        return np.stack([radius * np.cos(bearings), radius * np.sin(bearings), heights], axis=1)

    hill = lathe([(1, 0), (0.4, 0.7), (0, 1)], 5)
    sizes = rng.uniform([170, 170, 35], [260, 260, 115], (22, 3))
    centres = ring(9, SKYLINE_RADIUS, rng.uniform(170, 340, 9))
    puffs = np.repeat(centres, 2, axis=0) + rng.uniform(-1, 1, (18, 3)) * [55, 55, 12]
    return {
        "hills": copies(hill, ring(22, SKYLINE_RADIUS, np.zeros(22)), sizes),
        "cloud": copies(ball(1, 5, 2), puffs, rng.uniform([55, 55, 14], [95, 95, 26], (18, 3))),
    }

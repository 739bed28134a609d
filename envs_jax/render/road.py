"""How a road is marked, in 2D and in 3D. This module imports no JAX."""

from envs_jax.arrays import Array
from envs_jax.car.rules import leftward

KERB_WIDTH = 1.5
EDGE_WIDTH = 0.4
DASH_WIDTH = 0.36
_KERB_TURN = 0.035  # radians a waypoint


def has_kerb(forward: Array, next_forward: Array) -> Array:
    """Whether the road between two waypoints that face these ways [..., 2] is a corner."""
    return abs(leftward(forward, next_forward)) > _KERB_TURN

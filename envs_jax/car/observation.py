"""The car's state as a state-based policy sees it: relative to the track, in track units."""

import numpy as np

from envs_jax.arrays import Array, Namespace
from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from envs_jax.car.rules import Standing, leftward
from envs_jax.car.track import Track

FIELDS = (
    "along",  # ahead of the next waypoint, so at most 0
    "offset",  # to its right
    "heading",  # the car's angle less the waypoint's
    "speed",
    "side_speed",
    "yaw_rate",
    "steer",
    "gas",
    "wheel_slip",  # of the driven wheels
    "lead",  # on the pace, up to `MAX_LEAD`
)
LOOK_AHEAD = np.array([1, 2, 3, 5, 8, 12], np.int32)  # waypoints past the next one
SIZE = len(FIELDS) + 2 * len(LOOK_AHEAD)
MAX_LEAD = 30.0


def observe(xp: Namespace, track: Track, car: Car, standing: Standing) -> Array:
    """[SIZE]: `FIELDS`, then how far ahead of the car each `LOOK_AHEAD` point is, then right."""
    return xp.concatenate(parts(xp, track, car, standing)).astype(xp.float32)


def parts(xp: Namespace, track: Track, car: Car, standing: Standing) -> list[Array]:
    """The three vectors that `observe` joins."""
    forward, right = dynamics.axes(xp, car.angle)
    target = track.waypoint(xp, standing.next_index)
    coming = track.waypoint(xp, standing.next_index + LOOK_AHEAD).position - car.position
    speed = xp.sum(car.velocity * forward)
    fields = [
        standing.distance - target.distance,
        standing.offset,
        xp.arctan2(leftward(target.forward, forward), xp.sum(target.forward * forward)),
        speed,
        xp.sum(car.velocity * right),
        car.yaw_rate,
        car.steer,
        car.gas,
        xp.mean(car.spin[2:]) * dynamics.WHEEL_RADIUS - speed,
        xp.minimum(standing.lead, MAX_LEAD),
    ]
    return [xp.stack(fields), xp.sum(coming * forward, axis=1), xp.sum(coming * right, axis=1)]

"""Gymnasium's CarRacing car: its four-wheel tyre model on one rigid body.

The functions take one car; `vmap` batches them.
"""

from typing import NamedTuple

import numpy as np

from envs_jax.arrays import Array, Namespace
from envs_jax.variation import NOMINAL, Factors

DT = 0.02
ACTION_LOW = np.array([-1, 0, 0], np.float32)  # steer (right is positive), gas, brake
ACTION_HIGH = np.array([1, 1, 1], np.float32)

MASS = 7.302
INERTIA = 19.14
CENTRE_BEHIND = 0.080  # the centre of mass, behind the hull's origin
WHEEL_RIGHT = np.array([-1.1, 1.1, -1.1, 1.1], np.float32)  # front pair, then rear pair
WHEEL_AHEAD = np.array([1.6, 1.6, -1.64, -1.64], np.float32)
WHEEL_RADIUS = 0.54
WHEEL_HALF_WIDTH = 0.28
GAS_RISE = 0.1

_IS_FRONT = np.array([1, 1, 0, 0], np.float32)
_WHEEL_INERTIA = 1.6
_ENGINE_POWER = 40_000.0
_BRAKE_SPIN = 15.0
_BRAKE_LOCK = 0.9
_TYRE_STIFFNESS = 82.0
_ROAD_GRIP, _GRASS_GRIP = 400.0, 240.0
_STEER_STEP = 0.06
_STEER_LIMIT = 0.4
_STEER_SLOP = 0.0349  # Box2D lets a joint rest 2 degrees past its limit
_MAX_SPEED = 100.0  # Box2D moves a body at most 2 units a step


class Car(NamedTuple):
    position: Array  # [2], of the hull's origin
    angle: Array
    velocity: Array  # [2], of the centre of mass
    yaw_rate: Array
    steer: Array  # the front wheels' angle; left is positive
    gas: Array
    spin: Array  # [4], radians a second


def parked(xp: Namespace, position: Array, angle: Array) -> Car:
    """A car at rest."""
    zero = xp.zeros_like(angle)
    return Car(position, angle, xp.zeros_like(position), zero, zero, zero, xp.full(4, zero))


def axes(xp: Namespace, angle: Array) -> tuple[Array, Array]:
    """The unit vectors forward [2] and right [2] at `angle`."""
    cos, sin = xp.cos(angle), xp.sin(angle)
    return xp.stack([-sin, cos]), xp.stack([cos, sin])


def wheel_positions(xp: Namespace, car: Car) -> Array:
    """The wheels' centres [4, 2] in the world."""
    forward, right = axes(xp, car.angle)
    return car.position + WHEEL_AHEAD[:, None] * forward + WHEEL_RIGHT[:, None] * right


def _drive_and_brake(xp: Namespace, spin: Array, gas: Array, brake: Array) -> Array:
    spin = spin + (1 - _IS_FRONT) * DT * _ENGINE_POWER * gas / _WHEEL_INERTIA / (xp.abs(spin) + 5)
    slowed = spin - xp.clip(spin, -_BRAKE_SPIN * brake, _BRAKE_SPIN * brake)
    return xp.where(brake >= _BRAKE_LOCK, 0.0, slowed)


def _turn_wheels(xp: Namespace, steer: Array, target: Array) -> Array:
    # The joint's limit acts only once it has been crossed, so full lock rests a little past it.
    move = xp.clip(target - steer, -_STEER_STEP, _STEER_STEP)
    move = xp.where((xp.abs(steer) >= _STEER_LIMIT) & (move * steer > 0), 0.0, move)
    return xp.clip(steer + move, -_STEER_LIMIT - _STEER_SLOP, _STEER_LIMIT + _STEER_SLOP)


def advance(
    xp: Namespace, car: Car, action: Array, on_road: Array, factors: Factors = NOMINAL
) -> Car:
    """Move the car by `DT` under `action` [3]. `on_road` [4] says which wheels have full grip."""
    steer, gas, brake = xp.clip(action, ACTION_LOW, ACTION_HIGH)
    gas = xp.minimum(gas, car.gas + GAS_RISE)
    spin = _drive_and_brake(xp, car.spin, factors.motor * gas, brake)

    # Each wheel's velocity, first in the hull's frame and then in its own.
    forward, right = axes(xp, car.angle)
    arm_ahead = WHEEL_AHEAD + CENTRE_BEHIND
    hull_ahead = xp.sum(car.velocity * forward) + car.yaw_rate * WHEEL_RIGHT
    hull_right = xp.sum(car.velocity * right) - car.yaw_rate * arm_ahead
    cos, sin = 1 + _IS_FRONT * (xp.cos(car.steer) - 1), _IS_FRONT * xp.sin(car.steer)
    rolling = _TYRE_STIFFNESS * (spin * WHEEL_RADIUS - (cos * hull_ahead - sin * hull_right))
    sliding = -_TYRE_STIFFNESS * (sin * hull_ahead + cos * hull_right)

    # Taking the maximum inside the root keeps the gradient finite at zero slip.
    grip = factors.grip * xp.where(on_road, _ROAD_GRIP, _GRASS_GRIP)
    share = grip / xp.sqrt(xp.maximum(rolling**2 + sliding**2, grip**2))
    rolling, sliding = share * rolling, share * sliding
    spin = spin - DT * rolling * WHEEL_RADIUS / _WHEEL_INERTIA

    push_ahead, push_right = cos * rolling + sin * sliding, cos * sliding - sin * rolling
    force = xp.sum(push_ahead) * forward + xp.sum(push_right) * right
    torque = xp.sum(WHEEL_RIGHT * push_ahead - arm_ahead * push_right)
    velocity = car.velocity + DT * force / (MASS * factors.mass)
    velocity = velocity * _MAX_SPEED / xp.sqrt(xp.maximum(xp.sum(velocity**2), _MAX_SPEED**2))
    yaw_rate = car.yaw_rate + DT * torque / (INERTIA * factors.mass)
    angle = car.angle + DT * yaw_rate
    position = car.position + DT * velocity + CENTRE_BEHIND * (axes(xp, angle)[0] - forward)
    return Car(position, angle, velocity, yaw_rate, _turn_wheels(xp, car.steer, -steer), gas, spin)

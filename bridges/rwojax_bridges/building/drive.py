"""From the car's actions to a Stretch's wheel speeds, and from its pose back to a car's."""

import math

import numpy as np

from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from rwojax_bridges.building.plan import Pose

# Together these make 25 units/s into 0.25 m/s, so change one only with the other.
UNIT = 0.05  # metres a track unit
STEP = 0.1  # seconds a step

WHEEL_RADIUS = 0.0508
WHEEL_SEPARATION = 0.3153
TOP_SPEED = 0.3  # of each wheel's rim
TOP_ACCELERATION = 0.3
RADIUS = 0.17
HEIGHT = 1.41

_SLOWER = STEP / dynamics.DT  # robot seconds a car second
TOP_CAR_SPEED = TOP_SPEED * _SLOWER / UNIT  # units a car second
_HULL_AHEAD = -float(dynamics.WHEEL_AHEAD[2])  # of the rear axle, in track units
_ON_ROAD = np.ones(4, bool)


def body_speeds(wheels: np.ndarray) -> tuple[float, float]:
    """The forward speed and yaw rate that the rim speeds `wheels` [2], left first, give."""
    left, right = wheels.tolist()
    return (left + right) / 2, (right - left) / WHEEL_SEPARATION


def start_pose(point: np.ndarray, angle: float) -> Pose:
    """Where the axle stands when the car is at `point` [2] in track units, at `angle`."""
    return Pose(UNIT * point[0], UNIT * point[1], angle + math.pi / 2).moved(-UNIT * _HULL_AHEAD)


class Drive:
    """Runs the car's model in its own frame, and has the wheels follow it within their limits."""

    def __init__(self) -> None:
        self._model = dynamics.parked(np, np.zeros(2), np.float64(0))
        self._wheels = np.zeros(2)

    def command(self, action: np.ndarray, parts: int) -> np.ndarray:
        """The rim speeds [parts, 2] in m/s, left first, over the next step's equal parts."""
        model = dynamics.advance(np, self._model, action, _ON_ROAD)
        forward, right = dynamics.axes(np, model.angle)
        speed, side_speed = model.velocity @ forward, model.velocity @ right
        turn = model.yaw_rate * WHEEL_SEPARATION / 2
        wanted = np.array([UNIT * speed - turn, UNIT * speed + turn]) / _SLOWER
        # Slowing both wheels alike keeps the curve that the car would take.
        share = TOP_SPEED / max(TOP_SPEED, *abs(wanted))
        reach = TOP_ACCELERATION * STEP / parts * np.arange(1, parts + 1)[:, None]
        ramp = self._wheels + np.clip(share * wanted - self._wheels, -reach, reach)
        self._wheels = ramp[-1]

        # The model goes on from what the wheels can do, or it would run away from the robot.
        held_speed, held_yaw_rate = body_speeds(self._wheels * _SLOWER)
        self._model = model._replace(
            position=np.zeros(2),
            angle=np.float64(0),
            velocity=np.array([side_speed, held_speed / UNIT]),
            yaw_rate=held_yaw_rate,
            spin=share * model.spin,
        )
        return ramp

    def as_car(self, pose: Pose, speed: float, yaw_rate: float) -> Car:
        """The car whose rear axle moves as the robot's does, in track units and car seconds."""
        hull, angle = pose.moved(UNIT * _HULL_AHEAD), np.float64(pose.yaw - math.pi / 2)
        forward, right = dynamics.axes(np, angle)
        swing = yaw_rate * (_HULL_AHEAD - dynamics.CENTRE_BEHIND)
        return self._model._replace(
            position=np.array([hull.x, hull.y]) / UNIT,
            angle=angle,
            velocity=_SLOWER * (speed / UNIT * forward - swing * right),
            yaw_rate=_SLOWER * yaw_rate,
        )

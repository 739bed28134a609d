"""Gymnasium's own CarRacing-v3, under our reward and rules."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.box2d.car_racing import STATE_H, STATE_W, CarRacing

from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from envs_jax.car.track import Track, make_track
from envs_jax.variation import Factors
from rwojax_bridges.driving import DrivingTarget

_LEAST_GRIP = 0.6


class _Simulator(CarRacing):
    """CarRacing that draws only when asked, and can reflect its track."""

    mirror = False
    road: Any

    def _render(self, mode: str) -> None:
        """Do nothing. CarRacing calls this at every step, to draw 1000×800 pixels."""

    def draw(self, mode: str) -> np.ndarray:
        return super()._render(mode)

    def _create_track(self) -> bool:
        built = super()._create_track()
        if built and self.mirror:
            self._reflect()
        return built

    def _reflect(self) -> None:
        def flip(points: list) -> list:
            return [(-x, y) for x, y in reversed(points)]

        self.track = [(bearing, -angle, -x, y) for bearing, angle, x, y in self.track]
        self.road_poly: list = [(flip(corners), colour) for corners, colour in self.road_poly]
        for tile in self.road:
            old = tile.fixtures[0]
            self.fd_tile.shape.vertices = flip(old.shape.vertices)
            tile.DestroyFixture(old)
            tile.CreateFixture(self.fd_tile).sensor = True

    def vary(self, factors: Factors) -> None:
        """Scale the mass, the road's grip and the engine of the car that `reset` has just built."""
        car: Any = self.car
        for tile in self.road:
            tile.road_friction = factors.grip
        if factors.mass != 1:
            for body in (car.hull, *car.wheels):
                for fixture in body.fixtures:
                    fixture.density *= factors.mass
                body.ResetMassData()

        def scaled_gas(gas: float) -> None:
            for wheel in car.wheels[2:]:
                wheel.gas = min(factors.motor * gas, wheel.gas + factors.motor * dynamics.GAS_RISE)

        if factors.motor != 1:
            car.gas = scaled_gas


class Box2DCar(DrivingTarget):
    """Observations are Gymnasium's 96×96 pictures. `mirror` makes the tracks run clockwise."""

    def __init__(self, *, mirror: bool = False, **settings: Any) -> None:
        super().__init__(gym.spaces.Box(0, 255, (STATE_H, STATE_W, 3), np.uint8), **settings)
        if self.variation.grip_scale * (1 - self.variation.grip_spread) < _LEAST_GRIP:
            raise ValueError(
                f"Box2D never grips less than its grass does, so keep grip_scale × "
                f"(1 - grip_spread) at {_LEAST_GRIP} or more."
            )
        self.simulator = _Simulator()
        self.simulator.mirror = mirror

    def _start(self) -> tuple[Track, Car]:
        self.simulator.np_random = self.np_random
        self.simulator.reset()
        self.simulator.vary(self.factors)
        rows = np.array(self.simulator.track)
        return make_track(rows[:, 2:], closed=True, angles=rows[:, 1]), self._read_car()

    def _move(self, action: np.ndarray) -> Car:
        # Gymnasium's reward and termination are set aside: laps are judged by our rules.
        self.simulator.step(action)
        return self._read_car()

    def _read_car(self) -> Car:
        car: Any = self.simulator.car
        return Car(
            position=np.array(tuple(car.hull.position)),
            angle=np.float64(car.hull.angle),
            velocity=np.array(tuple(car.hull.linearVelocity)),
            yaw_rate=car.hull.angularVelocity,
            steer=car.wheels[0].joint.angle,
            gas=car.wheels[2].gas / self.factors.motor,
            spin=np.array([wheel.omega for wheel in car.wheels]),
        )

    def _picture(self) -> np.ndarray:
        return self.simulator.draw("state_pixels")

    def render(self) -> Any:
        return self.simulator.draw("rgb_array") if self.render_mode else None

    def close(self) -> None:
        self.simulator.close()

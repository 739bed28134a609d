"""The 3D racing target."""

from typing import Any

import numpy as np

from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from envs_jax.car.track import Track
from envs_jax.render.palettes import colours
from rwojax_bridges.car2d import CarPixels
from rwojax_bridges.car3d.stage import CAMERAS, Stage


class Car3D(CarPixels):
    """The same car and tracks as `CarPixels`, seen from a chase or an onboard camera."""

    def __init__(self, *, camera: str = "chase", **settings: Any) -> None:
        if camera not in tuple(CAMERAS):
            raise ValueError(f"Unknown camera {camera!r}. Choose from: {', '.join(CAMERAS)}.")
        super().__init__(**settings)
        self.camera = camera
        self._stage: Stage | None = None

    def _start(self) -> tuple[Track, Car]:
        self._rolled = np.zeros(4)
        return super()._start()

    def _move(self, action: np.ndarray) -> Car:
        car = super()._move(action)
        self._rolled += dynamics.DT * car.spin
        return car

    def _draw(self, size: int) -> np.ndarray:
        if self._stage is None:
            self._stage = Stage(colours(self.palette), self.camera)
        return self._stage.picture(self.track, self.car, self._rolled, size)

    def close(self) -> None:
        if self._stage is not None:
            self._stage.close()

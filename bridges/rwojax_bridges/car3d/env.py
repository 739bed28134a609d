"""The 3D racing target."""

from pathlib import Path

import numpy as np

from envs_jax.car import dynamics, rules
from envs_jax.car.dynamics import Car
from envs_jax.car.track import Track
from envs_jax.render.palettes import colours
from rwojax_bridges.car3d.stage import CAMERAS, Stage
from rwojax_bridges.source_pixels import CarPixels


class Car3D(CarPixels):
    """The same car and tracks as `CarPixels`, seen from a chase or an onboard camera."""

    def __init__(
        self,
        *,
        camera: str = "chase",
        observe: str = "pixels",
        render_mode: str | None = None,
        palette: str = "original",
        size: int = 64,
        track: str | Path | None = None,
        track_scale: float = 1.0,
        mirror: bool = False,
        lap: bool = False,
        pace: float = rules.PACE,
        mass_scale: float = 1.0,
        grip_scale: float = 1.0,
        motor_scale: float = 1.0,
        mass_spread: float = 0.0,
        grip_spread: float = 0.0,
        motor_spread: float = 0.0,
    ) -> None:
        if camera not in tuple(CAMERAS):
            raise ValueError(f"Unknown camera {camera!r}. Choose from: {', '.join(CAMERAS)}.")
        super().__init__(
            observe=observe,
            render_mode=render_mode,
            palette=palette,
            size=size,
            track=track,
            track_scale=track_scale,
            mirror=mirror,
            lap=lap,
            pace=pace,
            mass_scale=mass_scale,
            grip_scale=grip_scale,
            motor_scale=motor_scale,
            mass_spread=mass_spread,
            grip_spread=grip_spread,
            motor_spread=motor_spread,
        )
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

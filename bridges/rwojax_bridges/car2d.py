"""The source's car on the host, seen from above. JAX is imported only to draw."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from envs_jax.car import dynamics, rules
from envs_jax.car.dynamics import Car
from envs_jax.car.generator import circuits
from envs_jax.car.track import Track, mirrored
from envs_jax.car.track_file import load_track
from envs_jax.render.palettes import colours
from rwojax_bridges.checks import VIDEO_SIZE, picture_space
from rwojax_bridges.driving import DrivingTarget


@functools.cache
def _compiled_car_picture() -> Callable:
    import jax

    from envs_jax.render import car

    return jax.jit(car.draw, static_argnums=(3, 4))


class CarPixels(DrivingTarget):
    """The source's car, run in NumPy and pictured from above.

    Each reset draws a new circuit, unless `track` names a CSV file. `mirror` reflects either.
    """

    def __init__(
        self,
        *,
        observe: str = "pixels",
        render_mode: str | None = None,
        palette: str = "original",
        size: int = 64,
        track: str | Path | None = None,
        track_scale: float = 1.0,
        mirror: bool = False,
        lap: bool = False,
        pace: float = rules.PACE,
        **variation: float,
    ) -> None:
        super().__init__(
            picture_space(palette, size),
            observe=observe,
            render_mode=render_mode,
            lap=lap,
            pace=pace,
            **variation,
        )
        if track is None and track_scale != 1:
            raise ValueError("track_scale applies to a track file. Give one, or leave it at 1.")
        self.palette, self.size, self.mirror = palette, size, mirror
        self._own_track = None if track is None else load_track(track, track_scale)

    def _start(self) -> tuple[Track, Car]:
        track = self._own_track or circuits([self.np_random])[0]
        track = mirrored(track) if self.mirror else track
        self._drawn_track: Track | None = None
        return track, rules.start(np, track, self.pace)[0]

    def _move(self, action: np.ndarray) -> Car:
        on_road = rules.wheels_on_road(np, self.track, self.standing.next_index, self.car)
        return dynamics.advance(np, self.car, action, on_road, self.factors)

    def _draw(self, size: int) -> np.ndarray:
        import jax

        if self._drawn_track is None:
            # Tables of one shape share one compilation.
            rows = int(self.track.size)
            table = np.pad(self.track.table, ((0, -rows % 1024), (0, 0)))
            self._drawn_track = jax.device_put(self.track._replace(table=table))
        paint, index = _compiled_car_picture(), self.standing.next_index
        return np.array(paint(self.car, self._drawn_track, index, colours(self.palette), size))

    def _picture(self) -> np.ndarray:
        return self._draw(self.size)

    def render(self) -> Any:
        return self._draw(VIDEO_SIZE) if self.render_mode else None

"""The JAX sources as Gymnasium environments, seen through their own 2D pictures.

JAX is imported on first use, so that targets built on these classes start without it.
"""

import functools
import math
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from envs_jax.car import dynamics, rules
from envs_jax.car.dynamics import Car
from envs_jax.car.generator import circuits
from envs_jax.car.track import Track, mirrored
from envs_jax.car.track_file import load_track
from envs_jax.render import check_size, draw
from envs_jax.render.palettes import colours
from envs_jax.variation import Variation
from rwojax_bridges.driving import DrivingTarget

VIDEO_SIZE = 480


def picture_space(palette: str, size: int, render_mode: str | None) -> gym.spaces.Box:
    """The space of pictures, after checking their settings."""
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
    colours(palette)
    check_size(size)
    return gym.spaces.Box(0, 255, (size, size, 3), np.uint8)


def checked_variation(**settings: float) -> Variation:
    """A variation whose factors all stay above 0."""
    for name, value in settings.items():
        number = value if isinstance(value, Real) else math.nan
        if name.endswith("scale") and not 0 < number < math.inf:
            raise ValueError(f"{name} must be a number above 0, not {value!r}.")
        if name.endswith("spread") and not 0 <= number < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")
    return Variation(**{name: float(value) for name, value in settings.items()})


class ControlTarget(gym.Env):
    """What Pointmass and Cartpole targets share. Subclasses simulate and draw."""

    def __init__(
        self,
        state_size: int,
        action_size: int,
        observe: str,
        render_mode: str | None,
        palette: str,
        size: int,
    ) -> None:
        if observe not in ("pixels", "state"):
            raise ValueError(f"observe must be 'pixels' or 'state', not {observe!r}.")
        self.observe, self.render_mode = observe, render_mode
        self.palette, self.size = palette, size
        pictures = picture_space(palette, size, render_mode)
        states = gym.spaces.Box(-np.inf, np.inf, (state_size,), np.float32)
        self.observation_space = pictures if observe == "pixels" else states
        self.action_space = gym.spaces.Box(-1.0, 1.0, (action_size,), np.float32)

    def _start(self) -> Any:
        """Draw a start from `self.np_random`, and return its state vector."""
        raise NotImplementedError

    def _move(self, action: np.ndarray) -> tuple[Any, Any, Any]:
        """Take a clipped `action`. Return the state vector, the reward and whether time is up."""
        raise NotImplementedError

    def _picture(self, video: bool) -> np.ndarray:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self._report(self._start())

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        action = np.asarray(action, np.float64)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            shape = self.action_space.shape
            raise ValueError(f"An action is finite numbers of shape {shape}, not {action}.")
        state, reward, truncated = self._move(np.clip(action, -1.0, 1.0))
        seen, info = self._report(state)
        return seen, float(reward), False, bool(truncated), info

    def _report(self, state: Any) -> tuple[np.ndarray, dict]:
        state = np.array(state, np.float32)
        seen = self._picture(video=False) if self.observe == "pixels" else state.copy()
        return seen, {"state": state}

    def render(self) -> Any:
        return self._picture(video=True) if self.render_mode else None


@functools.cache
def _compiled(source_type: type, *args: Any) -> tuple[Callable, Callable, Callable]:
    """A source's reset, step and draw, compiled once for all the environments that use it."""
    import jax

    source = source_type(*args)

    def reset(seed: Any, params: Any) -> tuple:
        return source.reset_env(jax.random.key(seed), params)

    def step(state: Any, action: Any, params: Any) -> tuple:
        # These sources are deterministic after their reset, so any key will do.
        vector, state, reward, _, _ = source.step_env(jax.random.key(0), state, action, params)
        return state, (vector, reward, source.is_truncated(state, params))

    return jax.jit(reset), jax.jit(step), jax.jit(draw, static_argnums=(2, 3))


class _SourcePixels(ControlTarget):
    def _use(self, params: Any, source_type: type, *args: Any) -> None:
        self._params, self._source = params, (source_type, *args)

    def _start(self) -> Any:
        reset, _, _ = _compiled(*self._source)
        vector, self._state = reset(self.np_random.integers(2**32, dtype=np.uint32), self._params)
        return vector

    def _move(self, action: np.ndarray) -> tuple[Any, Any, Any]:
        _, step, _ = _compiled(*self._source)
        self._state, outcome = step(self._state, action.astype(np.float32), self._params)
        return outcome

    def _picture(self, video: bool) -> np.ndarray:
        _, _, paint = _compiled(*self._source)
        size = VIDEO_SIZE if video else self.size
        return np.array(paint(self._state, self._params, self.palette, size))


class PointmassPixels(_SourcePixels):
    """Pointmass, pictured on its first two axes. Its steps have no duration; videos show 10/s."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self,
        *,
        dimensions: int = 2,
        observe: str = "pixels",
        render_mode: str | None = None,
        palette: str = "original",
        size: int = 64,
        motor_scale: float = 1.0,
        motor_spread: float = 0.0,
    ) -> None:
        from envs_jax.pointmass import Pointmass, PointmassParams

        if not isinstance(dimensions, Integral) or dimensions < 1:
            raise ValueError(f"dimensions must be a whole number from 1, not {dimensions!r}.")
        super().__init__(dimensions, dimensions, observe, render_mode, palette, size)
        variation = checked_variation(motor_scale=motor_scale, motor_spread=motor_spread)
        self._use(PointmassParams(variation=variation), Pointmass, dimensions)


class CartpolePixels(_SourcePixels):
    """Cartpole balance, or swing-up, pictured from the side."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 100}  # noqa: RUF012

    def __init__(
        self,
        *,
        swingup: bool = False,
        observe: str = "pixels",
        render_mode: str | None = None,
        palette: str = "original",
        size: int = 64,
        mass_scale: float = 1.0,
        motor_scale: float = 1.0,
        mass_spread: float = 0.0,
        motor_spread: float = 0.0,
    ) -> None:
        from envs_jax.cartpole import Cartpole, CartpoleParams, CartpoleSwingup

        super().__init__(5, 1, observe, render_mode, palette, size)
        variation = checked_variation(
            mass_scale=mass_scale,
            motor_scale=motor_scale,
            mass_spread=mass_spread,
            motor_spread=motor_spread,
        )
        self._use(CartpoleParams(variation=variation), CartpoleSwingup if swingup else Cartpole)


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
        mass_scale: float = 1.0,
        grip_scale: float = 1.0,
        motor_scale: float = 1.0,
        mass_spread: float = 0.0,
        grip_spread: float = 0.0,
        motor_spread: float = 0.0,
    ) -> None:
        variation = checked_variation(
            mass_scale=mass_scale,
            grip_scale=grip_scale,
            motor_scale=motor_scale,
            mass_spread=mass_spread,
            grip_spread=grip_spread,
            motor_spread=motor_spread,
        )
        super().__init__(
            picture_space(palette, size, render_mode),
            observe=observe,
            render_mode=render_mode,
            lap=lap,
            pace=pace,
            **variation._asdict(),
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

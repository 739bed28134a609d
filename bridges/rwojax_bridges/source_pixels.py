"""The JAX Pointmass and Cartpole as Gymnasium environments, seen through their 2D pictures."""

import functools
from collections.abc import Callable
from numbers import Integral
from typing import Any

import jax
import numpy as np

from envs_jax.cartpole import Cartpole, CartpoleParams, CartpoleSwingup
from envs_jax.pointmass import Pointmass, PointmassParams
from envs_jax.render import draw
from rwojax_bridges.checks import VIDEO_SIZE, checked_variation
from rwojax_bridges.control import ControlTarget


@functools.cache
def _compiled(source_type: type, *args: Any) -> tuple[Callable, Callable, Callable]:
    """A source's reset, step and draw, compiled once for all the environments that use it."""
    source = source_type(*args)

    def reset(seed: Any, params: Any) -> tuple:
        # The generator is named, so that a seed gives one start whatever JAX's default is.
        return source.reset_env(jax.random.key(seed, impl="threefry2x32"), params)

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
        super().__init__(5, 1, observe, render_mode, palette, size)
        variation = checked_variation(
            mass_scale=mass_scale,
            motor_scale=motor_scale,
            mass_spread=mass_spread,
            motor_spread=motor_spread,
        )
        self._use(CartpoleParams(variation=variation), CartpoleSwingup if swingup else Cartpole)

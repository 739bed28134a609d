"""Pictures of the environments, as pure functions to `jit` and `vmap`.

Importing this package imports no JAX, so that host simulators can share its palettes.
"""

from numbers import Integral
from typing import Any

from envs_jax.arrays import Array
from envs_jax.render.palettes import PALETTES, colours

__all__ = ["PALETTES", "check_size", "draw"]

MIN_SIZE, MAX_SIZE = 8, 2048


def check_size(size: Any) -> None:
    """Raise `ValueError` unless a picture can be `size` pixels wide."""
    if not isinstance(size, Integral) or not MIN_SIZE <= int(size) <= MAX_SIZE:
        raise ValueError(
            f"size must be a whole number from {MIN_SIZE} to {MAX_SIZE}, not {size!r}."
        )


def draw(state: Any, params: Any, palette: str = "original", size: int = 64) -> Array:
    """Draw one state of Pointmass, Cartpole or the car. The function works under `jit` and `vmap`.

    Args:
        state: The state of one environment, without a batch axis.
        params: The environment's parameters. Only the car reads them, for its tracks.
        palette: `"original"` or `"swapped"`. It must be static under `jit`.
        size: The picture's width and height in pixels, 8 to 2048. It must be static under `jit`.

    Returns:
        The RGB picture, as uint8 [size, size, 3].

    Raises:
        ValueError: If the palette is unknown, or the size is not a whole number in range.
        TypeError: If the state belongs to any other environment.
    """
    from envs_jax.render.states import draw_state

    check_size(size)
    return draw_state(state, params, colours(palette), size)

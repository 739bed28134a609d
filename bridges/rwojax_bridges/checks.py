"""Checks of the settings that targets share."""

import math
from numbers import Real

import gymnasium as gym
import numpy as np

from envs_jax.render import check_size
from envs_jax.render.palettes import colours
from envs_jax.variation import Variation

VIDEO_SIZE = 480


def check_modes(observe: str, render_mode: str | None) -> None:
    if observe not in ("pixels", "state"):
        raise ValueError(f"observe must be 'pixels' or 'state', not {observe!r}.")
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")


def picture_space(palette: str, size: int) -> gym.spaces.Box:
    """The space of pictures, after checking their settings."""
    colours(palette)
    check_size(size)
    return gym.spaces.Box(0, 255, (size, size, 3), np.uint8)


def checked_variation(**settings: float) -> Variation:
    """A variation whose factors all stay above 0."""
    for name, value in settings.items():
        if name not in Variation._fields:
            raise TypeError(f"This target has no setting {name!r}.")
        number = value if isinstance(value, Real) else math.nan
        if name.endswith("scale") and not 0 < number < math.inf:
            raise ValueError(f"{name} must be a number above 0, not {value!r}.")
        if name.endswith("spread") and not 0 <= number < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")
    return Variation(**{name: float(value) for name, value in settings.items()})

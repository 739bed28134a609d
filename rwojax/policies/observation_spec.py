"""Turning a target's observation into one uint8 picture and one vector, either possibly empty."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.errors import InputError
from rwojax.networks.vision import TILE, tiled

MAX_SIDE = 128
MAX_CHANNELS = 16
MAX_VECTOR = 4096


class Part(NamedTuple):
    key: str  # in a dict observation; empty if the observation is a plain array
    shape: tuple[int, ...]
    span: tuple[float, float] | None  # the values that a picture's 0 and 255 stand for


def _channels_last(picture: np.ndarray) -> np.ndarray:
    if picture.ndim == 2:
        return picture[..., None]
    return np.moveaxis(picture, 0, -1) if picture.shape[0] < picture.shape[2] / 2 else picture


def _as_picture(value: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """uint8 [H, W, C], shrunk by averaging to at most `MAX_SIDE`, and cropped about its middle."""
    value = _channels_last(value)
    factor = math.ceil(max(value.shape[:2]) / MAX_SIDE)
    height, width = (side // (factor * TILE) * TILE for side in value.shape[:2])
    top, left = (value.shape[0] - factor * height) // 2, (value.shape[1] - factor * width) // 2
    value = value[top : top + factor * height, left : left + factor * width]
    if factor > 1:
        value = value.reshape(height, factor, width, factor, value.shape[-1]).mean(axis=(1, 3))
    if value.dtype == np.uint8 and span == (0, 255):
        return value
    levels = (value.astype(np.float32) - span[0]) * (255 / (span[1] - span[0]))
    return np.rint(levels.clip(0, 255)).astype(np.uint8)


def _part(key: str, space: Any) -> Part:
    name = f"The observation {key!r}" if key else "The observation"
    if not hasattr(space, "low"):
        raise InputError(f"{name} is {space}, but only a Box, or a Dict of them, can be read.")
    if len(space.shape) not in (2, 3) or sorted(space.shape)[-2] < TILE:
        return Part(key, space.shape, None)
    span = float(space.low.min()), float(space.high.max())
    if not 0 < span[1] - span[0] < math.inf:
        raise InputError(f"{name} is a picture, so its Box needs finite bounds, not {span}.")
    return Part(key, space.shape, span)


@dataclasses.dataclass(frozen=True)
class ObservationSpec:
    """The layout of an observation. Its pictures are stacked as channels, and the rest joined."""

    parts: tuple[Part, ...]

    @staticmethod
    def of(space: Any) -> "ObservationSpec":
        """For a Gymnasium observation space."""
        spaces = dict(space) if isinstance(space, Mapping) else {"": space}
        observation_spec = ObservationSpec(tuple(_part(key, spaces[key]) for key in sorted(spaces)))
        try:
            picture, vector = observation_spec.initial()
        except ValueError as error:
            raise InputError(f"The pictures in {space} must all have one size.") from error
        if picture.shape[-1] > 16 * MAX_CHANNELS or not picture.size + vector.size:
            raise InputError(f"{space} must hold a vector, or 1 to {MAX_CHANNELS} channels.")
        if vector.size > MAX_VECTOR:
            raise InputError(f"{space} has {vector.size:,} numbers; the limit is {MAX_VECTOR:,}.")
        return observation_spec

    @staticmethod
    def from_json(parts: list) -> "ObservationSpec":
        return ObservationSpec(
            tuple(Part(key, tuple(shape), span and tuple(span)) for key, shape, span in parts)
        )

    def __str__(self) -> str:
        return " and ".join(f"{part.key or 'an array'} {part.shape}" for part in self.parts)

    def initial(self) -> tuple[np.ndarray, np.ndarray]:
        return self._joined([np.zeros(part.shape, np.uint8) for part in self.parts])

    def read(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        """The `tiled` picture and the vector [V], as new arrays."""
        try:
            values = [
                np.asarray(observation[key] if key else observation) for key, *_ in self.parts
            ]
            fits = all(
                value.shape == part.shape and (value.dtype == np.uint8 or np.isfinite(value).all())
                for part, value in zip(self.parts, values, strict=True)
            )
        except (LookupError, TypeError, ValueError):
            fits = False
        if not fits:
            raise InputError(f"The observation must be {self}, with finite values.")
        return self._joined(values)

    def _joined(self, values: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        pairs = list(zip(self.parts, values, strict=True))
        pictures = [_as_picture(value, part.span) for part, value in pairs if part.span]
        vectors = [value.ravel() for part, value in pairs if not part.span]
        return (
            tiled(np.concatenate(pictures or [np.zeros((0, 0, 0), np.uint8)], axis=-1)),
            np.concatenate([np.zeros(0), *vectors], dtype=np.float32),
        )

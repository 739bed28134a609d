"""Turning a target's observation into one uint8 picture and one vector, either possibly empty."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.errors import InputError
from rwojax.networks.vision import TILE, tiled
from rwojax.policies import pictures
from rwojax.policies.pictures import BYTES, MAX_SIDE, Span

MAX_CHANNELS = 16
MAX_VECTOR = 4096
NO_BOUND = float(np.finfo(np.float32).max)  # stands for infinity, which JSON lacks


class Part(NamedTuple):
    key: str  # in a dict observation; empty if the observation is a plain array
    shape: tuple[int, ...]
    bounds: tuple[float, float] | None  # of a picture's space; None for a vector
    measured: Span | None = None  # the measured range, if the bounds are open or far too wide

    @property
    def name(self) -> str:
        return f"The observation {self.key!r}" if self.key else "The observation"

    @property
    def holds_bytes(self) -> bool:
        return self.bounds == BYTES and not self.measured

    def __str__(self) -> str:
        values = " from {:g} to {:g}".format(*self.bounds) if self.bounds else ""
        return f"{self.key or 'an array'} {self.shape}{values}"

    def fits(self, value: np.ndarray) -> bool:
        """Whether `value` is valid. A depth camera gives NaN or infinity where it sees nothing."""
        if value.shape != self.shape or value.dtype.kind not in "buif":
            return False
        may_have_holes = self.bounds is not None and not self.holds_bytes
        return may_have_holes or value.dtype == np.uint8 or bool(np.isfinite(value).all())

    def picture(self, value: np.ndarray) -> np.ndarray:
        """Return `value` as a uint8 picture [H, W, C].

        Values in other units than those of training would look blank, so they give an error or a
        warning.
        """
        assert self.bounds is not None
        if self.holds_bytes and value.dtype.kind == "f" and 0 < np.abs(value).max() <= 1:
            raise InputError(
                f"{self.name} must run from 0 to 255, but these floats go no further than 1 and "
                "would look black. Multiply them by 255."
            )
        if value.dtype == np.uint8 and not self.measured and self.bounds[1] <= 1 < value.max():
            raise InputError(
                f"{self.name} must run from {self.bounds[0]:g} to {self.bounds[1]:g}, but these "
                f"bytes reach {value.max()} and would look white. Scale them to that range."
            )
        picture = pictures.as_bytes(value, self.measured or self.bounds, bool(self.measured))
        if self.measured and np.isin(picture, (0, 255)).all() and np.isfinite(value).any():
            low, high = min(self.measured[0]), max(self.measured[1])
            warnings.warn(
                f"{self.name} lies wholly outside {low:.4g} to {high:.4g}, the range that was "
                "measured when learning began, and so looks blank.",
                stacklevel=1,
            )
        return picture


def _finite(bounds: Any) -> tuple[float, float]:
    low, high = (min(max(float(end), -NO_BOUND), NO_BOUND) for end in bounds)
    return low, high


def _part(key: str, space: Any) -> Part:
    part = Part(key, getattr(space, "shape", ()), None)
    if not hasattr(space, "low"):
        raise InputError(f"{part.name} is {space}, but only a Box, or a Dict of them, can be read.")
    if not pictures.is_picture(space.shape):
        return part
    return part._replace(bounds=_finite((space.low.min(), space.high.max())))


def _parts(space: Any) -> tuple[Part, ...]:
    spaces = dict(space) if isinstance(space, Mapping) else {"": space}
    return tuple(_part(key, spaces[key]) for key in sorted(spaces))


def _refuse_narrow(part: Part) -> None:
    (height, width), factor = pictures.sides(part.shape), pictures.shrinking(part.shape)
    if min(height, width) < factor * TILE:
        raise InputError(
            f"{part.name} is a picture of {height}×{width}, which is too narrow: shrunk to "
            f"{MAX_SIDE} pixels or fewer along its length, it has under {TILE} across. Give it a "
            f"short side of at least {factor * TILE}, or a long one of at most {MAX_SIDE}, as "
            "with gymnasium.wrappers.ResizeObservation."
        )


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value


@dataclasses.dataclass(frozen=True)
class ObservationSpec:
    """The layout of an observation. Its pictures are stacked as channels, and the rest joined."""

    parts: tuple[Part, ...]

    @staticmethod
    def of(space: Any) -> "ObservationSpec":
        """Return the spec of a Gymnasium space. `picture_ranges` later fixes unusable bounds."""
        observation_spec = ObservationSpec(_parts(space))
        for part in observation_spec.parts:
            if part.bounds:
                _refuse_narrow(part)
        try:
            picture, vector = observation_spec.initial()
        except ValueError as error:
            raise InputError(f"The pictures in {space} must all have one size.") from error
        if (channels := picture.shape[-1] // 16) > MAX_CHANNELS:
            raise InputError(
                f"{space} has {channels} channels, counting each frame of a stack; the limit is "
                f"{MAX_CHANNELS}."
            )
        if not picture.size + vector.size:
            raise InputError(f"{space} is empty. It must hold a picture or a vector.")
        if vector.size > MAX_VECTOR:
            raise InputError(
                f"{space} has {vector.size:,} numbers outside pictures; the limit is "
                f"{MAX_VECTOR:,}. A picture needs a height and a width of at least {TILE}."
            )
        return observation_spec

    @staticmethod
    def from_json(parts: list) -> "ObservationSpec":
        return ObservationSpec(tuple(Part(*_tuples(part)) for part in parts))

    def to_json(self) -> list:
        return list(self.parts)

    def __str__(self) -> str:
        return " and ".join(map(str, self.parts))

    def check_fits(self, space: Any, target: str) -> None:
        """Refuse a `space` of other shapes, or whose pictures have other bounds."""
        theirs = ObservationSpec(_parts(space))
        if len(theirs.parts) != len(self.parts) or not all(
            ours[:2] == given[:2] and (not ours.bounds or _finite(ours.bounds) == given.bounds)
            for ours, given in zip(self.parts, theirs.parts, strict=True)
        ):
            raise InputError(f"The network learned to read {self}, but {target} gives {theirs}.")

    def initial(self) -> tuple[np.ndarray, np.ndarray]:
        """Zeros in the shapes that `read` gives."""
        plain = (Part(*part[:2], part.bounds and BYTES) for part in self.parts)
        return _joined([(part, np.zeros(part.shape, np.uint8)) for part in plain])

    def values(self, observation: Any) -> list[np.ndarray]:
        """The array of each part."""
        try:
            values = [
                np.asarray(observation[key] if key else observation) for key, *_ in self.parts
            ]
            fits = all(map(Part.fits, self.parts, values))
        except (LookupError, TypeError, ValueError):
            fits = False
        if not fits:
            raise InputError(f"The observation must be {self}, with finite values.")
        return values

    def read(self, observation: Any) -> tuple[np.ndarray, np.ndarray]:
        """The `tiled` picture and the vector [V], as new arrays."""
        return _joined(list(zip(self.parts, self.values(observation), strict=True)))


def _joined(pairs: list[tuple[Part, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    layers = [part.picture(value) for part, value in pairs if part.bounds]
    vectors = [value.ravel() for part, value in pairs if not part.bounds]
    return (
        tiled(np.concatenate(layers or [np.zeros((0, 0, 0), np.uint8)], axis=-1)),
        np.concatenate([np.zeros(0), *vectors], dtype=np.float32),
    )

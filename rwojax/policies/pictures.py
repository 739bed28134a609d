"""Bringing a picture of any layout and range to uint8 [H, W, C]."""

import math
from typing import TypeAlias

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.vision import TILE

MAX_SIDE = 128
BYTES = (0.0, 255.0)

# The values that 0 and 255 stand for: two numbers, or a number a channel on each side.
Span: TypeAlias = tuple


def _row_axis(shape: tuple[int, ...]) -> int:
    """Return the axis of the rows. Rows and columns are the two longest neighbouring axes."""

    def size(axis: int) -> tuple[int, int]:
        return min(shape[axis : axis + 2]), max(shape[axis : axis + 2])

    channels_last = max(len(shape) - 3, 0)  # first, so that it wins a tie
    return max([channels_last, *range(len(shape) - 1)], key=size)


def sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The height and the width."""
    return shape[_row_axis(shape) :][:2]


def is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and min(sides(shape)) >= TILE


def shrinking(shape: tuple[int, ...]) -> int:
    return math.ceil(max(sides(shape)) / MAX_SIDE)


def channels_last(picture: np.ndarray) -> np.ndarray:
    """[H, W, C], in which all other axes, such as a stack's frames, have become channels."""
    rows = _row_axis(picture.shape)
    others = [axis for axis in range(picture.ndim) if axis not in (rows, rows + 1)]
    moved = picture.transpose(rows, rows + 1, *others)
    return moved.reshape(*moved.shape[:2], -1)


def _cropped(value: Array) -> Array:
    factor, value = shrinking(value.shape), channels_last(value)
    height, width = (side // (factor * TILE) * factor * TILE for side in value.shape[:2])
    top, left = (value.shape[0] - height) // 2, (value.shape[1] - width) // 2
    return value[top : top + height, left : left + width]


def _shrunk(value: Array, factor: int) -> Array:
    height, width, channels = value.shape
    blocks = value.reshape(height // factor, factor, width // factor, factor, channels)
    return blocks.mean(axis=(1, 3)) if factor > 1 else value


def as_bytes(value: np.ndarray, span: Span, measured: bool) -> np.ndarray:
    """Return `value` as uint8 [H, W, C], shrunk to at most `MAX_SIDE` and cropped about its middle.

    Shrinking averages the pixels. An infinite pixel becomes the nearer end of `span`. NaN becomes
    the low end, as does the 0 that integer depth cameras give for no reading. A `measured` span has
    bounds for each channel. Values beyond those bounds are clipped first, so that they cannot spoil
    an average.
    """
    factor, value = shrinking(value.shape), _cropped(value)
    low, high = (np.array(end, np.float32) for end in span) if measured else span
    if value.dtype != np.uint8 and (measured or not np.isfinite(value).all()):
        value = np.fmin(np.fmax(value.astype(np.float64), low), high)
    value = _shrunk(value, factor)
    if value.dtype == np.uint8 and span == BYTES:
        return value
    levels = (value.astype(np.float32) - low) * (255 / (high - low))
    return np.rint(levels.clip(0, 255)).astype(np.uint8)


def as_levels(xp: Namespace, value: Array, span: Span, measured: bool) -> Array:
    """`as_bytes` in float32 throughout, and with no branch on the values, so that it traces."""
    factor, value = shrinking(value.shape), _cropped(value)
    low, high = (np.array(end, np.float32) for end in span)
    clipped = xp.clip(xp.where(xp.isnan(value), low, value), low, high)
    has_holes = xp.isnan(xp.sum(value - value))
    value = _shrunk(clipped if measured else xp.where(has_holes, clipped, value), factor)
    return xp.round(xp.clip((value - low) * (255 / (high - low)), 0.0, 255.0))

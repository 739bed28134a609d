"""The CNN in front of the LSTM, for training in JAX and inference in NumPy alike."""

from collections.abc import Callable
from typing import NamedTuple

from envs_jax.arrays import Array, Namespace

# Each kernel is as wide as its stride. A convolution is then one matrix product, which a CPU runs
# several times faster than an overlapping one, and which needs nothing but NumPy.
CONVOLUTIONS = {"conv1": (4, 32), "conv2": (2, 48), "conv3": (2, 64)}  # stride, channels

Dense = Callable[[str, Array], Array]  # applies the layer of that name


class Sight(NamedTuple):
    """All that a pixel policy is given at one step. It holds no reward."""

    picture: Array  # uint8 [..., H, W, C]
    earlier_picture: Array  # the same picture at the start of an episode
    vector: Array  # [..., V]
    earlier_vector: Array
    move: Array  # [..., A], executed between the two


def _patches(image: Array, stride: int) -> Array:
    """`image` [..., H, W, C] as [..., H / stride, W / stride, stride² × C]."""
    *batch, height, width, channels = image.shape
    rows, columns = height // stride, width // stride
    tiles = image.reshape(-1, stride, columns, stride * channels).swapaxes(1, 2)
    return tiles.reshape(*batch, rows, columns, stride * stride * channels)


def see(xp: Namespace, dense: Dense, backdrop: Array, sight: Sight) -> Array:
    """The LSTM's input [..., E + A]. `backdrop` [H, W, C] is a typical picture, in float32."""
    batch, change = sight.move.shape[:-1], sight.vector - sight.earlier_vector
    # Vectors come in unknown units, so each is squashed on two scales.
    found = [xp.arcsinh(sight.vector), xp.arcsinh(30 * sight.vector) / 2, xp.arcsinh(30 * change)]
    if backdrop.size:
        (first, (stride, _)), *later = CONVOLUTIONS.items()
        now, before = (_patches(picture, stride).astype(xp.float32) for picture in sight[:2])
        # Motion is small from one step to the next, so the difference is given outright.
        channels = [(now - _patches(backdrop, stride)) / 64, (now - before) / 16]
        image = xp.maximum(dense(first, xp.concatenate(channels, axis=-1)), 0.0)
        for layer, (stride, _) in later:
            image = xp.maximum(dense(layer, _patches(image, stride)), 0.0)
        found.append(image.reshape(*batch, -1))
    encoded = xp.maximum(dense("encoder", xp.concatenate(found, axis=-1)), 0.0)
    return xp.concatenate([encoded, 2 * sight.move], axis=-1)

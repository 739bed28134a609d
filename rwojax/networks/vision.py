"""The CNN in front of the LSTM, for training in JAX and inference in NumPy alike."""

from collections.abc import Callable
from typing import NamedTuple

from envs_jax.arrays import Array, Namespace

# Each kernel is as wide as its stride. A convolution is then one matrix product, which a CPU runs
# several times faster than an overlapping one, and which needs nothing but NumPy.
CONVOLUTIONS = {"conv1": 16, "conv2": 48, "conv3": 64}  # channels; the kernels are 4, 2 and 2 wide
TILE = 16

Dense = Callable[[str, Array], Array]  # applies the layer of that name


class Sight(NamedTuple):
    """All that a pixel policy is given at one step. It holds no reward."""

    picture: Array  # uint8 [..., P, 16·C], as `tiled` lays it out
    earlier_picture: Array  # the same picture at the start of an episode
    vector: Array  # [..., V]
    earlier_vector: Array
    move: Array  # [..., A], executed between the two


def tiled(picture: Array) -> Array:
    """`picture` [H, W, C], whose sides are multiples of `TILE`, as [H·W / 16, 16·C].

    Each row is a 4×4 patch. Four rows in a run are a 2×2 block of patches, and four blocks a tile,
    so every convolution finds its inputs side by side and nothing is transposed in training.
    """
    height, width, channels = picture.shape
    nested = picture.reshape(height // TILE, 2, 2, 4, width // TILE, 2, 2, 4 * channels)
    return nested.transpose(0, 4, 1, 5, 2, 6, 3, 7).reshape(height * width // 16, 16 * channels)


def see(xp: Namespace, dense: Dense, backdrop: Array, sight: Sight) -> Array:
    """The LSTM's input [..., E + A]. `backdrop` [P, 16·C] is a typical picture, in float32."""
    batch, change = sight.move.shape[:-1], sight.vector - sight.earlier_vector
    # Vectors come in unknown units, so each is squashed on two scales.
    found = [xp.arcsinh(sight.vector), xp.arcsinh(30 * sight.vector) / 2, xp.arcsinh(30 * change)]
    if backdrop.size:
        now, before = (picture.astype(xp.float32) for picture in sight[:2])
        # Motion is small from one step to the next, so the difference is given outright.
        image = xp.concatenate([(now - backdrop) / 64, (now - before) / 16], axis=-1)
        for depth, layer in enumerate(CONVOLUTIONS):
            blocks = image.reshape(-1, image.shape[-1] * (4 if depth else 1))
            image = xp.maximum(dense(layer, blocks), 0.0)
        found.append(image.reshape(*batch, -1))
    encoded = xp.maximum(dense("encoder", xp.concatenate(found, axis=-1)), 0.0)
    return xp.concatenate([encoded, 2 * sight.move], axis=-1)

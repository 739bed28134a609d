"""The CNN in front of the memory, for training in JAX and inference in NumPy alike."""

from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.layers import Dense, Layer

# Each kernel is as wide as its stride. A convolution is then one matrix product, which a CPU runs
# several times faster than an overlapping one, and which needs nothing but NumPy.
CONVOLUTIONS = {"conv1": 16, "conv2": 48, "conv3": 64}  # channels; the kernels are 4, 2 and 2 wide
TILE = 16


class VisionInput(NamedTuple):
    """All that a pixel policy is given at one step. It holds no reward."""

    picture: Array  # uint8 [..., P, 16·C], as `tiled` lays it out
    earlier_picture: Array  # the previous picture; equal to `picture` at an episode's start
    vector: Array  # [..., V]
    earlier_vector: Array
    move: Array  # [..., A], the move executed between the two pictures


def tiled(picture: Array) -> Array:
    """Rearrange `picture` [H, W, C], whose sides are multiples of `TILE`, to [H·W / 16, 16·C].

    Each row is a 4×4 patch. Four consecutive rows are a 2×2 block of patches, and four consecutive
    blocks are a tile. So every convolution finds its inputs side by side, and training transposes
    nothing.
    """
    height, width, channels = picture.shape
    nested = picture.reshape(height // TILE, 2, 2, 4, width // TILE, 2, 2, 4 * channels)
    return nested.transpose(0, 4, 1, 5, 2, 6, 3, 7).reshape(height * width // 16, 16 * channels)


def layers(example: VisionInput, size: int) -> dict[str, Layer]:
    """The layers that `encode` applies, the last of which has `size` outputs."""
    (patches, width), found = example.picture.shape[-2:], {}
    inputs = 2 * width
    for name, channels in CONVOLUTIONS.items() if patches else ():
        found[name], inputs = Layer(inputs, channels, gain=2), 4 * channels
    joined = 3 * example.vector.shape[-1] + patches // 16 * CONVOLUTIONS["conv3"]
    return found | {"encoder": Layer(joined, size)}


def encode(xp: Namespace, dense: Dense, backdrop: Array, seen: VisionInput) -> Array:
    """The memory's input [..., E + A]. `backdrop` [P, 16·C] is a typical picture, in float32."""
    batch, change = seen.move.shape[:-1], seen.vector - seen.earlier_vector
    # Vectors come in unknown units, so each is squashed on two scales.
    found = [
        xp.arcsinh(seen.vector),
        xp.arcsinh(30 * seen.vector) / 2,
        xp.arcsinh(30 * change),
    ]
    if backdrop.size:
        now, before = (picture.astype(xp.float32) for picture in seen[:2])
        # Motion between two steps is small, so the difference of the pictures is its own input.
        image = xp.concatenate([(now - backdrop) / 64, (now - before) / 16], axis=-1)
        for depth, layer in enumerate(CONVOLUTIONS):
            blocks = image.reshape(-1, image.shape[-1] * (4 if depth else 1))
            image = xp.maximum(dense(layer, blocks), 0.0)
        found.append(image.reshape(*batch, -1))
    encoded = xp.maximum(dense("encoder", xp.concatenate(found, axis=-1)), 0.0)
    return xp.concatenate([encoded, 2 * seen.move], axis=-1)

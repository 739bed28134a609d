"""Anti-aliased painting. A shape is its signed distance [size, size], negative inside."""

import jax
import jax.numpy as jnp

from envs_jax.arrays import Array
from envs_jax.render.palettes import Colour


class Canvas:
    """A square picture `span` units wide. `x` runs right and `y` up, from its middle."""

    def __init__(self, size: int, span: float, background: Colour) -> None:
        self.pixel = span / size
        ticks = (jnp.arange(size) - (size - 1) / 2) * self.pixel
        self.x, self.y = jnp.meshgrid(ticks, -ticks)
        # Separate planes vectorise along rows, which three interleaved channels do not.
        self._planes = [jnp.full((size, size), float(level)) for level in background]

    def paint(self, shape: jax.Array, colour: Colour, opacity: Array = 1.0) -> None:
        """Cover `shape`, and each pixel on its edge in proportion."""
        cover = opacity * jnp.clip(0.5 - shape / self.pixel, 0.0, 1.0)
        self._planes = [
            plane + cover * (level - plane)
            for plane, level in zip(self._planes, colour, strict=True)
        ]

    def stroke(self, line: jax.Array, width: float, colour: Colour, opacity: Array = 1.0) -> None:
        """Trace the zeros of `line`. A stroke thinner than a pixel fades instead of flickering."""
        drawn = max(width, self.pixel)
        self.paint(jnp.abs(line) - drawn / 2, colour, opacity * width / drawn)

    def pixels(self) -> jax.Array:
        """The uint8 picture [size, size, 3]."""
        # Packed into one word, the planes share one pass over the shapes. Stacking them is 4 times
        # slower on a CPU.
        red, green, blue = ((plane + 0.5).astype(jnp.uint32) for plane in self._planes)
        return jax.lax.bitcast_convert_type(red | green << 8 | blue << 16, jnp.uint8)[..., :3]


def disc(x: Array, y: Array, radius: float) -> jax.Array:
    return jnp.sqrt(x**2 + y**2) - radius


def box(x: Array, y: Array, half_width: Array, half_height: Array, rounding: float) -> jax.Array:
    x, y = jnp.abs(x) - half_width + rounding, jnp.abs(y) - half_height + rounding
    inside = jnp.minimum(jnp.maximum(x, y), 0)
    return inside + disc(jnp.maximum(x, 0), jnp.maximum(y, 0), rounding)


def stripes(x: Array, width: float) -> jax.Array:
    """Bands `width` wide and as far apart, one of which starts at 0."""
    x = x - width / 2
    return jnp.abs(x - 2 * width * jnp.round(x / (2 * width))) - width / 2


def chequers(x: Array, y: Array, width: float) -> jax.Array:
    columns, rows = stripes(x, width), stripes(y, width)
    return jnp.minimum(jnp.maximum(columns, rows), jnp.maximum(-columns, -rows))


def turned(x: Array, y: Array, angle: Array) -> tuple[jax.Array, jax.Array]:
    """Coordinates in which a shape appears turned anticlockwise by `angle`."""
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    return cos * x + sin * y, cos * y - sin * x

"""Pointmass on its first two axes, with the goal in the middle."""

import jax
import jax.numpy as jnp

from envs_jax.render.canvas import Canvas, disc, stripes
from envs_jax.render.palettes import Palette

_SPAN = 5.0
_RADIUS = 0.2


def draw(offset: jax.Array, palette: Palette, size: int) -> jax.Array:
    """The uint8 picture [size, size, 3] of `offset` [D]. A point out of view stays at the edge."""
    canvas = Canvas(size, _SPAN, palette.backdrop)
    x, y = canvas.x, canvas.y
    if len(offset) == 1:
        offset = jnp.append(offset, 0.0)
        canvas.stroke(y, 0.04, palette.ink, 0.5)
        canvas.stroke(stripes(x, 1.0), 0.03, palette.ink, 0.5 * (jnp.abs(y) < 0.16))
    else:
        canvas.stroke(stripes(x, 1.0), 0.025, palette.ink, 0.25)
        canvas.stroke(stripes(y, 1.0), 0.025, palette.ink, 0.25)

    # The ring is wider than the point, so that it still shows when the point is on the goal.
    canvas.paint(disc(x, y, 0.36), palette.accent, 0.25)
    canvas.stroke(disc(x, y, 0.36), 0.08, palette.accent)
    canvas.paint(disc(x, y, 0.08), palette.accent)
    point = jnp.clip(offset[:2], -_SPAN / 2, _SPAN / 2)
    canvas.paint(disc(x - point[0], y - point[1], _RADIUS), palette.body)
    return canvas.pixels()

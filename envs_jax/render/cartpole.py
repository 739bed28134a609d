"""Cartpole from the side, with the whole rail in view."""

import jax
import jax.numpy as jnp

from envs_jax.cartpole import POLE_HALF_LENGTH, RAIL_END
from envs_jax.render.canvas import Canvas, box, disc, turned
from envs_jax.render.palettes import Palette

_SPAN = 4.6
_CART_HALF_WIDTH = 0.24
_FLOOR = -1.3


def draw(physics: jax.Array, palette: Palette, size: int) -> jax.Array:
    """The uint8 picture [size, size, 3] of `physics` [4]."""
    canvas = Canvas(size, _SPAN, palette.backdrop)
    x, y = canvas.x, canvas.y
    posts = RAIL_END + _CART_HALF_WIDTH + 0.04
    canvas.paint(y - _FLOOR, palette.ink, 0.14)
    canvas.paint(box(jnp.abs(x) - posts, y + 0.58, 0.04, 0.74, 0.03), palette.ink, 0.6)
    canvas.stroke(y, 0.04, palette.ink, 0.6 * (jnp.abs(x) < posts - 0.04))
    canvas.stroke(x, 0.025, palette.ink, 0.6 * (jnp.abs(y + 0.26) < 0.06))

    x = x - physics[0]
    canvas.paint(box(x, y - _FLOOR + 0.16, 0.3, 0.04, 0.04), palette.ink, 0.12)
    canvas.paint(box(x, y, _CART_HALF_WIDTH, 0.13, 0.05), palette.body)
    across, along = turned(x, y, -physics[1])
    pole = box(across, along - POLE_HALF_LENGTH, 0.06, POLE_HALF_LENGTH + 0.06, 0.06)
    canvas.paint(pole, palette.accent)
    canvas.paint(disc(x, y, 0.03), palette.ink)
    return canvas.pixels()

"""The car from above, facing up the picture. The cost does not depend on the track's length."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from envs_jax.arrays import Array
from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from envs_jax.car.track import HALF_WIDTH, SPACING, Track
from envs_jax.render.canvas import Canvas, box, chequers, disc, stripes, turned
from envs_jax.render.palettes import Palette
from envs_jax.render.road import DASH_WIDTH, EDGE_WIDTH, KERB_WIDTH, has_kerb

_SPAN = 56.0
_LOOK_AHEAD = 14.0  # from the car to the middle of the picture
_WINDOW = 512  # segments around the car that may be in view: more than a generated circuit has
_DRAWN = 64  # the nearest of those
_GRASS_TILE = 8.0
_NOWHERE = 1e4

_Pair = tuple[jax.Array, jax.Array]


class _Segments(NamedTuple):
    """Pieces of centre line between waypoints, in the car's frame. Every array is [pieces]."""

    start: _Pair
    extent: _Pair
    entry: _Pair  # the way that the first waypoint faces
    exit: _Pair
    parity: jax.Array
    kerb: jax.Array


def draw(car: Car, track: Track, next_index: Array, palette: Palette, size: int) -> jax.Array:
    """The uint8 picture [size, size, 3] of one car on one track."""
    canvas = Canvas(size, _SPAN, palette.grass)
    x, y = canvas.x, canvas.y + _LOOK_AHEAD  # right of the car, and ahead of it

    east, north = turned(x, y, -car.angle)
    origin = car.position % (2 * _GRASS_TILE)
    canvas.paint(chequers(east + origin[0], north + origin[1], _GRASS_TILE), palette.line, 0.08)

    gap, station, kerb = _nearest(x, y, _segments(car, track, next_index))
    bands = SPACING * stripes(station, 1.0)
    verge = gap - HALF_WIDTH - jnp.where(kerb, KERB_WIDTH, 0.0)
    canvas.paint(verge, palette.line, kerb)
    canvas.paint(jnp.maximum(verge, bands), palette.kerb, kerb)
    canvas.stroke(gap - HALF_WIDTH - EDGE_WIDTH / 2, EDGE_WIDTH, palette.line, ~kerb)
    canvas.paint(gap - HALF_WIDTH, palette.road)
    canvas.stroke(gap, DASH_WIDTH, palette.line, jnp.clip(0.5 - bands / canvas.pixel, 0, 0.9))

    last = track.waypoint(jnp, jnp.where(track.closed, 0, track.size - 1))
    finish = last.position - car.position
    across, along = turned(
        east - finish[0], north - finish[1], jnp.arctan2(-last.forward[0], last.forward[1])
    )
    square = HALF_WIDTH / 5
    flag = box(across, along, HALF_WIDTH, square, 0.0)
    canvas.paint(flag, palette.line)
    canvas.paint(jnp.maximum(flag, chequers(across, along, square)), palette.tyre)

    _paint_car(canvas, x, y, car.steer, palette)
    return canvas.pixels()


def _segments(car: Car, track: Track, next_index: Array) -> _Segments:
    """The `_DRAWN` pieces of centre line that are nearest the view."""
    steps = jnp.arange(_WINDOW) - _WINDOW // 2
    index = jnp.where(track.closed, (next_index + steps) % track.size, next_index + steps)
    once = (2 * steps >= -track.size) & (2 * steps < track.size)
    real = jnp.where(track.closed, once, (index >= 0) & (index < track.size - 1))
    index = jnp.maximum(index, 0)
    start, end = track.waypoint(jnp, index), track.waypoint(jnp, index + 1)

    def seen(vectors: jax.Array) -> _Pair:
        return turned(vectors[:, 0], vectors[:, 1], car.angle)

    x, y = seen(start.position - car.position)
    x = jnp.where(real, x, _NOWHERE)
    segments = _Segments(
        start=(x, y),
        extent=seen(end.position - start.position),
        entry=seen(start.forward),
        exit=seen(end.forward),
        parity=index % 2,
        kerb=has_kerb(start.forward, end.forward),
    )
    _, chosen = jax.lax.top_k(-disc(x, y - _LOOK_AHEAD, 0.0), _DRAWN)
    return jax.tree.map(lambda field: field[chosen], segments)


def _nearest(x: jax.Array, y: jax.Array, segments: _Segments) -> tuple[jax.Array, ...]:
    """Return each pixel's distance from the centre line, phase in [0, 2] along it, and kerb."""

    def distance_squared(start: _Pair, extent: _Pair) -> jax.Array:
        (run, rise), right, up = extent, x - start[0], y - start[1]
        along = jnp.clip((right * run + up * rise) * (1 / (run**2 + rise**2 + 1e-9)), 0.0, 1.0)
        return (right - along * run) ** 2 + (up - along * rise) ** 2

    def closer(best: jax.Array, piece: tuple) -> tuple[jax.Array, None]:
        # With the index in the low bits of the distance, one minimum finds both.
        index, start, extent = piece
        rank = (256 * jnp.minimum(distance_squared(start, extent), _NOWHERE)).astype(jnp.int32)
        return jnp.minimum(best, rank * _DRAWN + index), None

    # A scan keeps the memory at one picture's worth, however large the batch.
    pieces = jnp.arange(_DRAWN, dtype=jnp.int32), segments.start, segments.extent
    best, _ = jax.lax.scan(closer, jnp.full(x.shape, 2**31 - 1, jnp.int32), pieces, unroll=4)
    own = jax.tree.map(lambda field: field[best % _DRAWN], segments)

    # Measured between the two waypoints' normals, stripes fan out round a corner.
    right, up = x - own.start[0], y - own.start[1]
    past = right * own.entry[0] + up * own.entry[1]
    short = (own.extent[0] - right) * own.exit[0] + (own.extent[1] - up) * own.exit[1]
    station = own.parity + past / jnp.maximum(past + short, 1e-3)
    return jnp.sqrt(distance_squared(own.start, own.extent)), station, own.kerb


def _paint_car(canvas: Canvas, x: jax.Array, y: jax.Array, steer: Array, palette: Palette) -> None:
    canvas.paint(box(x - 0.25, y + 0.25, 1.2, 2.4, 0.6), palette.tyre, 0.25)
    for right, ahead in zip(dynamics.WHEEL_RIGHT, dynamics.WHEEL_AHEAD, strict=True):
        wheel = turned(x - right, y - ahead, steer if ahead > 0 else 0.0)
        canvas.paint(box(*wheel, 0.32, dynamics.WHEEL_RADIUS, 0.12), palette.tyre)
    canvas.paint(box(x, y, 0.4, 2.4, 0.3), palette.car)
    canvas.paint(box(x, y + 0.3, 1.0, 1.1, 0.5), palette.car)
    canvas.paint(box(x, y - 2.42, 1.2, 0.2, 0.1), palette.car)
    canvas.paint(box(x, y + 2.36, 1.05, 0.26, 0.08), palette.trim)
    canvas.paint(box(x, y - 0.1, 0.33, 0.62, 0.3), palette.tyre)
    canvas.paint(disc(x, y + 0.05, 0.25), palette.trim)

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs_jax.car.env import CarRacing
from envs_jax.car.track import HALF_WIDTH, SPACING, make_bank, make_track, mirrored
from envs_jax.cartpole import CartpoleState
from envs_jax.pointmass import PointmassState
from envs_jax.render import PALETTES, draw
from envs_jax.render.palettes import colours
from envs_jax.variation import NOMINAL

ORIGINAL = colours("original")
paint = jax.jit(draw, static_argnums=(2, 3))


def point(*offset):
    return PointmassState(time=0, offset=np.array(offset, np.float32), factors=NOMINAL)


def centre(picture, colour):
    """Where the pixels of exactly this colour are, right of and above the middle, in widths."""
    rows, columns = np.nonzero((np.asarray(picture) == colour).all(axis=-1))
    middle = (len(picture) - 1) / 2
    return np.array([columns.mean() - middle, middle - rows.mean()]) / len(picture)


@pytest.mark.parametrize(
    ("offset", "expected"),
    [((1.5,), (0.3, 0)), ((-1, 2), (-0.2, 0.4)), ((1, -1, 2, 0, -2, 1), (0.2, -0.2))],
)
def test_pointmass_shows_its_first_two_axes(offset, expected):
    picture = paint(point(*offset), None, "original", 64)
    assert picture.shape == (64, 64, 3) and picture.dtype == np.uint8
    assert centre(picture, ORIGINAL.body) == pytest.approx(expected, abs=0.01)


def test_a_point_out_of_view_stays_at_the_edge():
    picture = paint(point(50, 0), None, "original", 64)
    assert centre(picture, ORIGINAL.body) == pytest.approx((0.48, 0), abs=0.02)


def test_edges_are_smooth_enough_to_show_a_tenth_of_a_pixel():
    before, after = (paint(point(1 + shift, 1), None, "original", 64) for shift in (0, 0.008))
    assert 0 < np.abs(np.asarray(before, int) - np.asarray(after)).max() < 40


def test_the_pole_leans_as_in_dm_control_and_the_palette_swaps_its_colour():
    state = CartpoleState(time=0, physics=np.array([-1, np.pi / 2, 0, 0], "f"), factors=NOMINAL)
    original, swapped = (paint(state, None, palette, 101) for palette in PALETTES)
    assert original.shape == (101, 101, 3)
    assert centre(original, ORIGINAL.accent) == pytest.approx((-0.5 / 4.6, 0), abs=0.015)
    assert (centre(swapped, ORIGINAL.body) == centre(original, ORIGINAL.accent)).all()


def test_each_car_of_a_batch_sees_its_own_track_however_long():
    angles = np.linspace(0, 2 * np.pi, 54, endpoint=False)
    left = make_track(30 * np.stack([np.cos(angles), np.sin(angles)], axis=1), closed=True)
    straight = make_track(np.arange(0, 100_000, SPACING)[:, None] * [0.6, 0.8], closed=False)
    env = CarRacing(make_bank([left, mirrored(left), straight]))
    params = env.default_params

    def picture(track_index, index):
        _, state = env.reset_env(jax.random.key(0), params)
        position, forward, _ = params.tracks.pick(track_index).waypoint(jnp, index)
        car = state.car._replace(position=position, angle=jnp.arctan2(-forward[0], forward[1]))
        standing = state.standing._replace(next_index=index + 1)
        return draw(state.replace(track_index=track_index, car=car, standing=standing), params)

    # The second car is on its third lap, and the last is 98,000 units along.
    pictures = jax.jit(jax.vmap(picture))(np.array([0, 1, 2, 2]), np.array([9, 117, 100, 28_000]))
    left, right, near, far = (centre(picture, ORIGINAL.road)[0] for picture in pictures)
    assert left < -0.05 and right == pytest.approx(-left, abs=0.01)
    assert (near, far) == pytest.approx((0, 0), abs=0.005)
    for picture in np.asarray(pictures[2:]):
        road = np.flatnonzero((picture[0] == ORIGINAL.road).all(axis=-1))
        assert np.ptp(road) + 1 == pytest.approx(2 * HALF_WIDTH * 64 / 56, abs=2)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"'neon'.*original, swapped"):
        draw(point(0), None, "neon")
    with pytest.raises(ValueError, match="size must be"):
        draw(point(0), None, size=0)
    with pytest.raises(TypeError, match="dict"):
        draw({}, None)

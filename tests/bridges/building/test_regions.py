import numpy as np
import pytest
from PIL import Image, ImageDraw

from rwojax_bridges.building.drive import UNIT
from rwojax_bridges.building.floors import Floors
from rwojax_bridges.building.maps import load_map
from rwojax_bridges.building.plan import Plan, Pose

WHITE, GREY = 255, 205


def picture(draw):
    """20 m square at 0.1 m a pixel, and white but for what is drawn."""
    image = Image.new("L", (200, 200), WHITE)
    draw(ImageDraw.Draw(image))
    return np.array(image)


def circuit(pen):
    """Lines of one pixel, 6 and 8 m from the middle."""
    pen.ellipse((20, 20, 179, 179), outline=0)
    pen.ellipse((40, 40, 159, 159), outline=0)


def changed(pixels, where, shade):
    pixels = pixels.copy()
    pixels[where] = shade
    return pixels


def route_points(write_map, pixels, routes=5, length=8):
    """The points [N, 2] of a few routes, in metres from the middle of the image."""
    origin = [-0.05 * pixels.shape[1], -0.05 * pixels.shape[0], 0]
    plan = load_map(write_map(pixels, origin=origin))
    floors = Floors("The map", [plan], length, 0.35)
    tracks = [floors.draw(np.random.default_rng(seed))[1] for seed in range(routes)]
    return np.array([plan.to_map(Pose(*UNIT * at))[:2] for track in tracks for at in track.points])


LINES = picture(circuit)
RADII = np.hypot(*np.ogrid[-99.5:100, -99.5:100]) / 10
CIRCUITS = {
    "lines on white": LINES,
    "cropped to the outer line": LINES[20:180, 20:180],
    "in a frame": np.pad(LINES, 2),
    "unexplored outside": changed(LINES, RADII > 8, GREY),
    "unexplored infield": changed(LINES, RADII < 5.9, GREY),
    "breaks of 50 cm in both lines": changed(LINES, np.s_[98:103], WHITE),
    "a finish line": changed(LINES, np.s_[100, 20:41], 0),
}


@pytest.mark.parametrize("form", CIRCUITS)
def test_routes_keep_to_a_circuit_with_thin_walls(write_map, form):
    radii = np.linalg.norm(route_points(write_map, CIRCUITS[form]), axis=1)
    assert radii.min() > 6.2 and radii.max() < 7.8


def test_routes_keep_inside_a_room_that_is_drawn_on_white(write_map):
    room = picture(lambda pen: pen.rectangle((50, 50, 149, 149), outline=0))
    assert np.abs(route_points(write_map, room)).max() < 5


def test_a_corridor_along_the_outer_wall_is_not_taken_for_the_outside(write_map):
    block = picture(lambda pen: pen.rectangle((20, 20, 179, 179), outline=0))
    assert np.abs(route_points(write_map, np.pad(block, 1))).max(axis=1).min() > 8


def test_a_map_cut_off_at_its_edge_keeps_its_open_space_beside_a_closed_room(write_map):
    pixels = picture(lambda pen: pen.rectangle((20, 20, 49, 49), outline=0))
    pixels[100:, 40::40] = 0
    assert load_map(write_map(pixels)).free.sum() == (pixels == WHITE).sum()


def test_both_wings_of_a_building_have_routes(write_map):
    wings = np.pad(changed(np.full((60, 201), WHITE, np.uint8), np.s_[:, 100], 0), 1)
    assert set(np.sign(route_points(write_map, wings, length=5)[:, 0])) == {-1, 1}


def test_a_house_in_a_yard_is_no_infield():
    free = picture(lambda pen: pen.rectangle((20, 20, 179, 179), outline=0)) == WHITE
    free[20:160, 60:180:40] = False
    floors = Floors("The scene", [Plan.from_free(np.pad(free, 1), 0.1, Pose())], 8, 0.35)
    starts = [UNIT * floors.draw(np.random.default_rng(seed))[1].points[0] for seed in range(4)]
    assert np.abs(np.array(starts) - 10).max(axis=1).min() < 8

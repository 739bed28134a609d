import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from rwojax_bridges.building import occupancy
from rwojax_bridges.building.maps import load_map, read_map
from rwojax_bridges.building.plan import Pose, rectangles

GREYS = np.array([[0, 10, 100, 205, 206, 254]], np.uint8)
repeatable = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@repeatable
@given(arrays(np.uint8, (5, 7)), st.booleans(), st.sampled_from(["map.pgm", "map.png"]))
def test_cells_follow_map_server(write_map, pixels, negate, image):
    plan = read_map(write_map(pixels, negate=int(negate), image=image))
    darkness = pixels / 255 if negate else (255 - pixels) / 255
    assert np.array_equal(plan.free, darkness[::-1] <= 0.196)


@pytest.mark.parametrize(
    ("changes", "free"),
    [
        ({}, [0, 0, 0, 0, 1, 1]),
        ({"negate": "true"}, [1, 1, 0, 0, 0, 0]),
        ({"mode": "Scale", "free_thresh": "6.2e-1"}, [0, 0, 1, 1, 1, 1]),
        ({"mode": "raw"}, [1, 1, 0, 0, 0, 0]),
        ({"mode": "raw", "free_thresh": 0.1}, [1, 0, 0, 0, 0, 0]),
    ],
)
def test_modes_and_thresholds(write_map, changes, free):
    assert read_map(write_map(GREYS, **changes)).free[0].tolist() == free


@pytest.mark.parametrize("name", ["room.yaml", "room-rgba.yaml"])
def test_a_map_is_the_same_after_an_editor_has_saved_it(name):
    assert read_map(Path(__file__).with_name("cases") / name).free.sum() == 14_000


@pytest.mark.parametrize("mode", ["trinary", "scale"])
@pytest.mark.parametrize("colours", ["RGBA", "LA"])
def test_any_transparency_is_unknown_and_alpha_lightens_nothing(write_map, mode, colours):
    image = Image.fromarray(np.uint8([[[255, 255], [255, 254], [255, 0], [195, 255]]]))
    path = write_map(np.asarray(image.convert(colours)), image="map.png", mode=mode)
    assert read_map(path).free[0].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(("colours", "key"), [("L", 254), ("P", 254), ("I;16", 254 * 257)])
def test_a_transparent_shade_is_unknown(write_map, colours, key):
    path, deep = write_map(None, image="map.png"), colours == "I;16"
    image = Image.fromarray(GREYS * np.uint16(257) if deep else GREYS).convert(colours)
    image.save(path.with_suffix(".png"), transparency=key)
    assert read_map(path).free[0].tolist() == [0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("palette", [False, True])
def test_colours_become_the_grey_that_graphicsmagick_gives(write_map, palette):
    # GraphicsMagick 1.3.40 makes these 225, 178, 195 and 205. Pillow makes the last 206.
    image = Image.fromarray(
        np.uint8([[[255, 255, 0], [0, 255, 255], [255, 153, 255], [206, 206, 205]]])
    )
    path = write_map(None, image="map.png")
    (image.quantize(4) if palette else image).save(path.with_suffix(".png"))
    assert read_map(path).free[0].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("changes", "pixels"),
    [
        ({"free_thresh": 0}, [255, 254]),
        ({"free_thresh": 0.2}, [204, 203]),
        ({"free_thresh": 0.2, "negate": 1}, [51, 52]),
        ({"free_thresh": 0.2, "occupied_thresh": 1, "mode": "scale"}, [203, 202]),
    ],
)
def test_the_last_free_grey(write_map, changes, pixels):
    assert read_map(write_map(np.uint8([pixels]), **changes)).free[0].tolist() == [1, 0]


def test_a_map_may_be_named_from_the_home_folder(corridor, monkeypatch):
    monkeypatch.setenv("HOME", str(corridor.parent))
    assert read_map("~/map.yaml").cells.shape == (60, 60)


@pytest.mark.parametrize("image", ["map.pgm", "map.png"])
def test_sixteen_bit_images(write_map, image):
    path = write_map(np.uint16([[0, 255, 206 * 257 - 1, 206 * 257, 65535]]), image=image)
    assert read_map(path).free[0].tolist() == [0, 0, 0, 1, 1]


def test_unexplored_grey_is_not_free_under_nav2_s_default_threshold(write_map):
    free = read_map(write_map(np.uint8([[0, 200, 205, 254]]), free_thresh=0.25)).free
    assert free[0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# saved by a tool\n---\n{text}robot: stretch\n---\n".encode(),
        lambda text: text.replace("0.1\n", '"1e-1"  # metres\n').encode(),
        lambda text: text.replace(" [1, 2, 0.5]", "\n- 1\n- 2\n- 0.5").encode(),
    ],
)
def test_yaml_as_people_save_it(write_map, resave):
    path = write_map(GREYS, origin=[1, 2, 0.5])
    path.write_bytes(resave(path.read_text()))
    plan = read_map(path)
    assert (plan.resolution, plan.origin, plan.free.sum()) == (0.1, (1, 2, 0.5), 2)


@pytest.mark.parametrize("resolution", [0.01, 0.03, 0.05, 0.1, 0.25])
def test_loading_keeps_the_free_space_where_the_origin_puts_it(write_map, resolution):
    metre = round(1 / resolution)
    pixels = np.zeros((6 * metre, 8 * metre), np.uint8)
    pixels[metre : 3 * metre, 4 * metre : 7 * metre] = 254  # centred 5.5 m along and 4 m up
    plan = load_map(write_map(pixels, resolution=resolution, origin=[10, 20, np.pi / 2]))
    y, x = (np.argwhere(plan.free).mean(axis=0) + 0.5) * plan.resolution
    assert 0.05 <= plan.resolution <= 0.1
    assert plan.to_map(Pose(x, y))[:2] == pytest.approx((10 - 4, 20 + 5.5), abs=0.06)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"origin": "[0, 0"}, "malformed YAML on line 4"),
        ({"origin": "\t[0, 0, 0]"}, "malformed YAML on line 3: found character '.t'"),
        ({"origin": [0, 0]}, "line 3: origin must be three numbers"),
        ({"origin": "[0, 0, nan]"}, "origin must be three numbers.*'nan'"),
        ({"resolution": "0,05"}, "line 2: resolution .* decimal point, not '0,05'"),
        ({"resolution": 0}, "resolution must be"),
        ({"resolution": None, "negate": None}, "lacks resolution, negate"),
        ({"negate": "0\nnegate: 1"}, "negate is set again on line 5"),
        ({"negate": "maybe"}, "negate must be"),
        ({"free_thresh": 19.6}, "free_thresh must be 0 to 1"),
        ({"free_thresh": 0.7}, "at most occupied_thresh"),
        ({"mode": "binary"}, "mode must be"),
        ({"note": "x" * 70_000}, "at most 64 KiB"),
        ({"negate": 1}, "no free space"),
        ({"resolution": 10}, "300 m across, and the limit is 250 m"),
    ],
)
def test_a_bad_map_is_refused_with_its_cause(write_map, changes, cause):
    with pytest.raises(ValueError, match=rf"map\.yaml.*{cause}"):
        load_map(write_map(np.full((30, 30), 254, np.uint8), **changes))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "map.pgm is missing"),
        (b"not a picture", "cannot read its image"),
        (b"P5\n30 30\n255\n\xfe\xfe", "cannot read its image"),
        (b"P5\n9000 9000\n255\n", f"over {occupancy.MAX_PIXELS:,} pixels"),
        (b"P5\n90000 90000\n255\n", f"over {occupancy.MAX_PIXELS:,} pixels"),
    ],
)
def test_a_bad_image_is_refused_with_its_cause(write_map, content, cause):
    path = write_map(None)
    if content:
        path.with_suffix(".pgm").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_map(path)


def test_other_files_are_not_taken_for_maps(tmp_path):
    Image.fromarray(GREYS).save(tmp_path / "map.png")
    for name, cause in (("map.png", "not its image"), ("none.yaml", "No such"), (".", "directory")):
        with pytest.raises(ValueError, match=cause):
            load_map(tmp_path / name)


@settings(repeatable, max_examples=100)
@given(st.integers(0, 110), st.integers(0, 8), st.text("[]{}:,-&*!?|\"'%\\\n\0 0e.é"))
def test_damaged_yaml_gives_a_plan_or_a_value_error(corridor, start, cut, insert):
    text, path = corridor.read_text(), corridor.with_name("damaged.yaml")
    path.write_text(text[:start] + insert + text[start + cut :], encoding="utf-8")
    with contextlib.suppress(ValueError):
        plan = read_map(path)
        assert plan.cells.shape == (60, 60) and np.isfinite([plan.resolution, *plan.origin]).all()


@repeatable
@given(arrays(bool, (6, 9)))
def test_rectangles_tile_a_mask(mask):
    cover = np.zeros(mask.shape, int)
    for x0, y0, x1, y1 in rectangles(mask):
        cover[y0:y1, x0:x1] += 1
    assert np.array_equal(cover, mask)

"""Scenes as users bring them: turned, in other units, with a roof and a lawn, or one room."""

import json
import os

import numpy as np
import pytest
import trimesh

from rwojax_bridges.building import scene_file, survey
from rwojax_bridges.building.client import Worker
from rwojax_bridges.building.habitat import Habitat
from rwojax_bridges.building.insets import ROUTE_COLOUR
from rwojax_bridges.building.plan import Pose
from rwojax_bridges.building.stretch import Stretch

needs_real = pytest.mark.skipif(
    not os.environ.get("RWO_HABITAT_PYTHON"), reason="RWO_HABITAT_PYTHON is not set"
)


def box(low, high):
    return trimesh.creation.box(bounds=[low, high])


def room():
    """5 by 3.2 m and 3.4 m high, seen from inside as a scan is. A wall is larger than the floor."""
    shell = box((0, 0, 0), (5, 3.2, 3.4))
    shell.invert()
    sofa, desk = box((0.5, 0, 0), (2.5, 0.8, 0.45)), box((3.6, 2.6, 0.7), (5, 3.2, 0.75))
    return joined(shell, sofa, desk)


def house(roof=True, fence=False, lawn=True):
    """Indoors is within 3 m of the origin in x, and 2 m in y. The door stands open."""
    parts = [
        box((-7, -6, -0.1), (7, 6, 0)) if lawn else box((-3.1, -2.1, -0.7), (3.1, 2.1, 0)),
        box((-3.1, -2.1, 0), (3.1, -2, 2.6)),
        box((-3.1, 2, 0), (3.1, 2.1, 2.6)),
        box((-3.1, -2, 0), (-3, 2, 2.6)),
        box((3, -2, 0), (3.1, 0.5, 2.6)),
        box((3, 0.5, 2.1), (3.1, 2, 2.6)),
    ]
    parts += [box((-4.6, -3.6, 2.6), (4.6, 3.6, 2.8))] * roof  # with wide eaves
    for side in (-1, 1) * fence:
        parts.append(box((7 * side - 0.05, -6, 0), (7 * side + 0.05, 6, 1.8)))
        parts.append(box((-7, 6 * side - 0.05, 0), (7, 6 * side + 0.05, 1.8)))
    return trimesh.util.concatenate(parts)


def joined(*meshes):
    return trimesh.util.concatenate(list(meshes))


def saved(mesh, path, up="z", unit=1.0):
    """It has a material, which spares the real simulator its light maps."""
    looks = trimesh.visual.TextureVisuals(material=trimesh.visual.material.PBRMaterial())
    points = mesh.vertices @ survey.upright(up) / unit
    trimesh.Trimesh(points, mesh.faces, visual=looks, process=False).export(path)
    return path


def routes_of(count=3, **settings):
    """Each is [N, 3], in the scene's z-up frame."""
    with Habitat(observe="state", **settings) as env:
        return [
            np.array([env._in_scene(Pose(*point)) for point in env.route])
            for seed in range(count)
            if env.reset(seed=seed)
        ]


@pytest.mark.parametrize(
    ("name", "up", "unit", "settings"),
    [
        ("room.glb", "y", 1, {}),
        ("room.ply", "z", 1, {}),
        ("room.glb", "-y", 0.01, {"up": "-y", "scene_scale": 0.01}),
    ],
)
def test_a_turned_or_scaled_scene_has_the_routes_of_its_twin(
    habitat, tmp_path, name, up, unit, settings
):
    twin = routes_of(scene=saved(room(), tmp_path / "twin.glb"), route_length=3)
    other = routes_of(scene=saved(room(), tmp_path / name, up, unit), route_length=3, **settings)
    assert abs(twin[0][:, 2]).max() < 0.1
    np.testing.assert_allclose(np.concatenate(other), np.concatenate(twin), atol=0.02)


def test_a_stage_config_is_followed_unless_it_lays_the_scene_on_its_side(habitat, tmp_path):
    scene = saved(room(), tmp_path / "room.glb", "y")
    config, stage = tmp_path / "room.stage_config.json", {"render_asset": "room.glb"}
    config.write_text(json.dumps(stage | {"up": [0, 0, 1], "front": [0, 1, 0]}))
    with pytest.raises(ValueError, match=r"seems to stand along y.*stage config.*up=config"):
        Habitat(scene=scene, route_length=3)
    with pytest.raises(ValueError, match="up and scene_scale do not apply"):
        Habitat(scene=scene, up="y")
    config.write_text(json.dumps(stage | {"up": [0, 1, 0], "front": [0, 0, -1]}))
    points = np.concatenate(routes_of(scene=scene, route_length=3))
    assert (points > (0, 0, -0.1)).all() and (points < (5, 3.2, 0.1)).all()


@pytest.mark.parametrize("up", survey.AXES)
def test_no_way_up_is_mistaken_for_another(up):
    for mesh in (room(), house()):
        likely = survey.likely_ups(mesh.triangles @ survey.upright(up))
        assert likely == [up] if up in "yz" else up in likely or likely == [up[1:]]


@pytest.mark.parametrize("name", ["house", "bookstore", "scan_living_room", "scan_meeting_room"])
def test_real_rooms_tell_which_way_is_up_however_they_face(scenes, name):
    triangles = scene_file.read_triangles(scenes / f"{name}.glb")
    for yaw in np.radians([0, 30, 90, 180, 270]):
        faced = triangles @ trimesh.transformations.rotation_matrix(yaw, (0, 0, 1))[:3, :3]
        for up in ("z", "y"):
            assert survey.likely_ups(faced @ survey.upright(up)) == [up]


@pytest.mark.parametrize(
    "sides", [(30, 2.4, 3.3), (30, 1.1, 2.5), (20, 3, 4.2), (12, 5, 8.4), (10, 8, 8.4)], ids=str
)
def test_a_wall_that_is_larger_than_the_floor_is_not_taken_for_it(sides):
    shell = box((0, 0, 0), sides)
    shell.invert()
    storeys = [box((0, 0, z - 0.2), (*sides[:2], z)) for z in np.arange(2.8, sides[2] - 2, 2.8)]
    for up in ("z", "y"):
        assert up in survey.likely_ups(joined(shell, *storeys).triangles @ survey.upright(up))


@pytest.mark.parametrize("placement", ["mirrored", "far"])
def test_a_mirrored_or_distant_room_is_driven_on_its_floor(habitat, tmp_path, placement):
    scene = trimesh.load_scene(saved(room(), tmp_path / "room.glb"))
    far = trimesh.transformations.translation_matrix((5e5, 4e6, 0))
    scene.apply_transform(np.diag([-1.0, 1, 1, 1]) if placement == "mirrored" else far)
    scene.export(tmp_path / "placed.glb")
    points = np.concatenate(routes_of(scene=tmp_path / "placed.glb", route_length=3))
    assert (abs(points) < (5, 3.2, 0.1)).all()


def test_a_mesh_with_no_material_keeps_the_light_that_it_needs(habitat, monkeypatch, tmp_path):
    monkeypatch.setenv("STAND_IN_COSTS", str(costs := tmp_path / "costs"))
    room().export(tmp_path / "room.glb")
    with Habitat(scene=tmp_path / "room.glb", route_length=3) as env:
        assert env.reset(seed=0)[0]["rgb"].mean() > 20
    assert not costs.exists() or "light maps" in costs.read_text()  # only the stand-in tells


def test_files_with_no_triangles_are_refused(tmp_path):
    trimesh.PointCloud(room().vertices).export(tmp_path / "points.ply")
    (tmp_path / "cut.glb").write_bytes(room().export(file_type="glb")[:100])
    for name, cause in (("points.ply", "no triangles. Point clouds"), ("cut.glb", "cut short")):
        with pytest.raises(ValueError, match=cause):
            scene_file.stand_up(tmp_path / name, "auto", 1.0, tmp_path)


def test_an_empty_cube_is_refused_until_it_is_told(stand_in, tmp_path):
    cube = box((0, 0, 0), (5, 5, 5))
    cube.invert()
    scene = saved(cube, tmp_path / "cube.glb")
    with pytest.raises(ValueError, match=r"does not tell which way is up. Set up=z or up=y"):
        Habitat(scene=scene)
    assert routes_of(1, scene=scene, up="z", route_length=3)


@pytest.mark.parametrize(
    ("unit", "advice"),
    [
        (0.01, "500 × 320 × 340 m.*centimetres, set scene_scale=0.01, to get 5.0 × 3.2 × 3.4 m"),
        (0.001, "millimetres, set scene_scale=0.001"),
        (0.0254, "inches, set scene_scale=0.0254"),
        (5.0, "only 1.0 × 0.6 × 0.7 m.*Set scene_scale"),
    ],
)
def test_other_units_are_refused_before_anything_is_built(
    habitat, monkeypatch, tmp_path, unit, advice
):
    calls, call = [], Worker.call
    monkeypatch.setattr(Worker, "call", lambda *given: calls.append(given[1]) or call(*given))
    scene = saved(room(), tmp_path / "room.glb", unit=unit)
    with pytest.raises(ValueError, match=advice):
        Habitat(scene=scene)
    scene.with_suffix(".stage_config.json").write_text('{"render_asset": "room.glb"}')
    with pytest.raises(ValueError, match=f"{advice}.*move away any .stage_config.json"):
        Habitat(scene=scene)
    assert calls == ["hello", "hello"]


HOUSES = {
    "roofed": house,
    "unroofed": lambda: house(roof=False),
    "fenced": lambda: house(fence=True),
    "unroofed and fenced": lambda: house(roof=False, fence=True),
    "beside a solid block": lambda: joined(house(roof=False), box((-6.5, 3, -0.05), (1, 5.9, 3))),
    "above a large lawn": lambda: joined(house(lawn=False), box((-14, -14, -0.8), (14, 14, -0.7))),
}


@pytest.mark.parametrize("kind", HOUSES)
def test_routes_keep_indoors(habitat, tmp_path, kind):
    scene = saved(HOUSES[kind](), tmp_path / "house.glb")
    points = np.concatenate(routes_of(8, scene=scene, up="z", route_length=3))
    assert (abs(points) < (3.2, 2, 0.1)).all()


def test_routes_go_outdoors_on_request_or_if_there_is_nothing_else(habitat, tmp_path):
    scene = saved(house(), tmp_path / "house.glb")
    with pytest.raises(ValueError, match=r"no drivable route of 10 m.*outdoors=true"):
        Habitat(scene=scene, route_length=10)
    assert abs(np.concatenate(routes_of(scene=scene, route_length=10, outdoors=True))).max() > 4
    assert routes_of(1, scene=saved(box((0, 0, 0), (9, 9, 0.1)), scene), route_length=5)


def test_long_tables_are_no_floor_but_a_platform_is(habitat, tmp_path):
    tables = [box((1, y, 0.7), (8, y + 1.4, 0.8)) for y in (1, 4, 7)]
    hall = joined(box((0, 0, -0.1), (16, 10, 0)), *tables, box((10, 0, 1.3), (16, 5, 1.4)))
    found = routes_of(10, scene=saved(hall, tmp_path / "hall.glb"), route_length=3)
    assert {round(float(route[0, 2]), 1) for route in found} == {0, 1.4}


def test_a_room_gets_shorter_routes_and_says_so(habitat, tmp_path, pursue):
    scene = saved(room(), tmp_path / "room.glb")
    with pytest.warns(UserWarning, match="no route of 20 m, so route_length is [34] m"):
        env = Habitat(scene=scene, observe="state")
    with env:
        last = pursue(env, seed=0)[-1]
    assert last["completed"] and 3 <= env.route_length <= last["route_metres"]


def test_a_small_map_gets_shorter_routes_only_if_that_is_allowed(corridor):
    for settings in ({}, {"route_length": 12, "shorten_routes": True}):
        with pytest.warns(UserWarning, match="so route_length is 6 m"):
            assert Stretch(map=corridor, **settings).route_length == 6
    with pytest.raises(ValueError, match="no drivable route of 20 m"):
        Stretch(map=corridor, route_length=20)


def test_new_plans_share_a_simulator_that_filters_no_light_maps(stand_in, tmp_path):
    stand_in.setenv("STAND_IN_COSTS", str(costs := tmp_path / "costs"))
    routes_of(1, route_length=4)
    assert costs.read_text().splitlines() == ["simulator", "navmesh", "navmesh"]


@needs_real
def test_real_plans_skip_the_light_maps_and_depend_on_their_seed_alone(monkeypatch):
    monkeypatch.setenv("HABITAT_SIM_LOG", "warning")
    with Habitat(route_length=4, mark_route=True) as env:
        first, other, again = (env.reset(seed=seed)[0]["rgb"] for seed in (0, 1, 0))
        log = os.pread(env._loader.worker._log.fileno(), 1 << 20, 0).decode()
    assert "`none` not found in resource file or on disk, so skipping load" in log
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def tape_pixels(picture):
    return np.argwhere(abs(picture - np.array(ROUTE_COLOUR)).max(axis=-1) < 8)


def test_the_head_camera_sees_tape_on_the_route_only_if_it_is_marked(habitat, corridor):
    with Habitat(map=corridor, route_length=6, render_mode="rgb_array") as env:
        assert not len(tape_pixels(env.reset(seed=0)[0]["rgb"]))
        assert len(tape_pixels(env.render()[120:]))  # a video always shows it
    with Habitat(map=corridor, route_length=6, mark_route=True) as env:
        for seed in range(3):
            rows, columns = tape_pixels(env.reset(seed=seed)[0]["rgb"]).T
            right, down = np.tan(np.radians(35)) * (np.array([columns, rows]) + 0.5 - 32) / 32
            cos, sin = np.cos(np.radians(25)), np.sin(np.radians(25))
            reach = 1.28 / (sin + down * cos)
            ways = zip(0.045 + reach * (cos - down * sin), -reach * right, strict=True)
            seen = np.array([env.pose.moved(*way)[:2] for way in ways])
            apart = np.linalg.norm(seen[:, None] - env.route, axis=-1).min(axis=1)
            assert len(apart) > 10 and apart.max() < 0.25


@needs_real
def test_real_pictures_of_a_map_have_no_pinholes(willow):
    with Habitat(map=willow, route_length=4, size=128) as env:
        for seed in range(4):
            env.reset(seed=seed)
            for point in env.route:
                look = {"eye": env._in_scene(Pose(*point), 1.3), "yaw": seed + point[0]}
                assert env._call("look", camera=0, tilt=0.6, **look)["depth"].min() > 0


@needs_real
@pytest.mark.filterwarnings("ignore:.*so route_length is")
def test_real_scans_and_the_roofed_house(scenes):
    twin = np.concatenate(routes_of(scene=scenes / "scan_living_room.glb"))
    turned = np.concatenate(routes_of(scene=scenes / "scan_living_room_y_up.glb"))
    np.testing.assert_allclose(turned, twin, atol=0.02)
    with pytest.raises(ValueError, match=r"centimetres, set scene_scale=0\.01"):
        Habitat(scene=scenes / "scan_living_room_cm.glb")
    scaled = np.concatenate(routes_of(scene=scenes / "scan_living_room_cm.glb", scene_scale=0.01))
    np.testing.assert_allclose(scaled, twin, atol=0.02)
    points = np.concatenate(routes_of(30, scene=scenes / "house_roofed.glb"))
    assert (abs(points) < (9.5, 5.7, 0.2)).all()

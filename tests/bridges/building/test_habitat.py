"""Tests that take `habitat` use the stand-in, and the real one if RWO_HABITAT_PYTHON is set."""

import ast
import json
import os
import signal
import socket
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import trimesh
from gymnasium.error import DependencyNotInstalled
from gymnasium.utils.env_checker import check_env

from rwojax_bridges.building import worker
from rwojax_bridges.building.habitat import Habitat, check_worker
from rwojax_bridges.building.plan import Pose
from rwojax_bridges.building.scene import export_scene


@pytest.fixture(scope="module")
def scene(corridor):
    export_scene(corridor, corridor.with_suffix(".glb"))
    return corridor.with_suffix(".glb")


def is_gone(env):
    try:
        os.killpg(env._loader.worker._process.pid, 0)
    except ProcessLookupError:
        return True
    return False


@pytest.mark.filterwarnings("ignore:.*WARN.*(infinity|symmetric|alternative render)")
def test_check_env(habitat, scene):
    with gym.make("rwojax_bridges:Habitat-v0", scene=scene, route_length=4) as env:
        check_env(env.unwrapped, skip_render_check=True)
    assert is_gone(env.unwrapped)


def test_a_noisy_driver_completes_a_route(habitat, corridor, in_corridor, pursue):
    with Habitat(map=corridor, route_length=6, observe="state") as env:
        infos = pursue(env, seed=0)
    assert infos[-1]["completed"] and infos[-1]["route_error_metres"] < 0.08
    assert all(in_corridor(*info["pose"][:2]) for info in infos)


def test_the_navmesh_stops_the_robot(habitat, write_map, pursue):
    path = write_map(np.full((8, 60), 254, np.uint8))
    with Habitat(map=path, route_length=3, observe="state") as env:
        infos = pursue(env, seed=0, aside=6)
    assert infos[-1]["collided"] and not infos[-1]["completed"]
    assert all(0.05 < info["pose"][1] < 0.75 for info in infos)


def test_pictures_and_the_doctors_check(habitat, scene):
    with Habitat(scene=scene, route_length=4, size=32) as env:
        seen, _ = env.reset(seed=0)
    assert seen in env.observation_space and seen["rgb"].mean() > 10
    assert 0.2 < np.median(seen["depth"]) < 6
    assert check_worker().startswith("habitat-sim 0.")


def test_a_video_frame(habitat, scene):
    with Habitat(scene=scene, route_length=4, observe="state", render_mode="rgb_array") as env:
        env.reset(seed=0)
        assert env.render().shape == (480, 480, 3)


@pytest.mark.parametrize("version", ["0.2.2", "0.3.3"])
def test_cameras_face_the_right_way(stand_in, scene, in_corridor, version):
    stand_in.setenv("STAND_IN_VERSION", version)
    with Habitat(scene=scene, route_length=4, render_mode="rgb_array") as env:
        for seed in range(4):
            seen, info = env.reset(seed=seed)
            x, y, yaw = info["pose"]
            for beyond, inside in ((-0.1, True), (0.2, False)):
                ahead = seen["depth"][5, 5, 0] + beyond
                assert in_corridor(x + ahead * np.cos(yaw), y + ahead * np.sin(yaw)) == inside
            assert seen["depth"][0, 0, 0] == 10  # where nothing is seen
            assert seen["rgb"][0, 0].tolist() == [0, 131, 74]  # no robot, 1.31 m up, 25° down
            assert env.render()[300, 240, 0] == 255  # an upright robot, straight ahead


def save_box(path, size, centre):
    trimesh.Scene([trimesh.creation.box(size).apply_translation(centre)]).export(path)


@pytest.mark.parametrize("version", ["0.2.2", "0.3.3"])
def test_routes_and_the_robot_keep_out_of_furniture(stand_in, tmp_path, version):
    """A hall of 16 m, in which each piece reaches across all but 1.2 m."""
    stand_in.setenv("STAND_IN_VERSION", version)
    save_box(tmp_path / "hall.glb", (16, 3, 0.2), (8, 1.5, -0.1))
    places = {"sofa.glb": 4, "chair.glb": 8, "cupboard.glb": 12}
    for name, x in places.items():
        save_box(tmp_path / name, (0.6, 1.8, 0.9), (x, 0.9, 0.45))
    objects = [["sofa.glb", "static"], ["chair.glb", "dynamic"]]
    dataset = tmp_path / "flat.scene_dataset_config.json"
    dataset.write_text(
        json.dumps({"objects": objects, "articulated_objects": [["cupboard.glb", "dynamic"]]})
    )
    with Habitat(scene="hall", scene_dataset=dataset, route_length=12) as env:
        seen, _ = env.reset(seed=0)
        assert seen["rgb"][0, 0, 1] == 131  # though the navmesh floats by 1 cm here, and not 3
        route = np.array([env.plan.to_map(Pose(*point))[:2] for point in env.route])
        for x in places.values():
            assert route[abs(route[:, 0] - x) < 0.3, 1].min() > 2.1
            reached = env._call("step", start=[x - 1, 1, 0], end=[x + 1, 1, 0])["point"]
            assert reached[0] == pytest.approx(x - 0.3 - 0.17, abs=0.06)


def test_a_long_step_towards_another_room_goes_as_far_as_the_wall(stand_in, write_map):
    """The camera that follows the robot takes such steps."""
    pixels = np.full((20, 81), 254, np.uint8)
    pixels[:, 60] = 0
    with Habitat(map=write_map(pixels), route_length=3, observe="state") as env:
        reached = env._call("step", start=[5, 1, 0], end=[6.7, 1, 0])["point"]
    assert reached[0] == pytest.approx(6 - 0.17, abs=0.06)


def test_routes_use_every_storey_that_has_one(stand_in, tmp_path):
    slabs = [((8, 2, 0.2), 0), ((7, 2, 0.2), 3), ((2, 2, 0.2), 6)]
    boxes = [trimesh.creation.box(size).apply_translation([0, 0, z - 0.1]) for size, z in slabs]
    trimesh.Scene(boxes).export(tmp_path / "house.glb")
    dataset = tmp_path / "town.scene_dataset_config.json"
    dataset.write_text("{}")
    with Habitat(scene="house", scene_dataset=dataset, route_length=4, observe="state") as env:
        heights = {round(env.reset(seed=seed) and env._height) for seed in range(8)}
    assert heights == {0, 3}


def test_without_a_scene_each_seed_has_its_own_plan(stand_in):
    with Habitat(observe="state") as env:
        first = env._plans[0].cells.shape
        assert env.reset(seed=1)[1]["route_metres"] >= 20 and env.plan.cells.shape != first


def test_a_worker_that_aborts_is_explained(stand_in, scene):
    stand_in.setenv("STAND_IN_FAULT", "abort")
    with pytest.raises(ChildProcessError, match=r"(?s)died during `open`.*EGL.*windowless context"):
        Habitat(scene=scene)


def test_the_advice_to_let_egl_choose_names_the_version_that_can(stand_in, scene):
    stand_in.setenv("STAND_IN_VERSION", "0.2.2")
    with pytest.raises(ChildProcessError, match=r"-1 for Mesa, which needs Habitat-Sim 0\.3\.2"):
        Habitat(scene=scene, gpu=-1)


def test_a_crash_in_native_code_leaves_a_stack(stand_in, scene):
    stand_in.setenv("STAND_IN_FAULT", "crash")
    with pytest.raises(ChildProcessError, match=r"(?s)Segmentation.*worker\.py.* _build_navmesh"):
        Habitat(scene=scene)


def test_a_hung_worker_is_stopped_with_the_script_that_started_it(stand_in, scene, tmp_path):
    script = tmp_path / "python"
    script.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    script.chmod(0o755)
    stand_in.setenv("RWO_HABITAT_PYTHON", str(script))
    stand_in.setenv("STAND_IN_FAULT", "hang")
    env = Habitat(scene=scene, route_length=4, observe="state")
    env.reset(seed=0)
    env._loader.timeout = 0.2
    with env._loader.worker._channel.dup() as channel:
        with pytest.raises(ChildProcessError, match=r"no answer to `step` in 0\.2 s"):
            env.step(np.zeros(3))
        channel.settimeout(4)
        assert channel.recv(1) == b""  # no process holds the other end
    with pytest.raises(ChildProcessError, match="has ended"):
        env.reset()


def test_a_killed_worker_is_reported(stand_in, scene):
    env = Habitat(scene=scene, route_length=4)
    os.kill(env._loader.worker._process.pid, signal.SIGKILL)
    with pytest.raises(ChildProcessError, match=r"died.*Killed"):
        env.reset(seed=0)
    assert is_gone(env)


def test_bad_scenes_are_refused(stand_in, scene, corridor):
    for settings, cause in (
        ({"scene": "none.glb"}, "none.glb is missing"),
        ({"scene": corridor}, "map.yaml: it cannot be read as a mesh"),
        ({"scene": scene, "route_length": 20}, "map.glb has no drivable route of 20 m"),
        ({"scene": scene, "map": corridor}, "not both"),
        ({"scene": scene, "scene_dataset": "none.json"}, "none.json is missing"),
        ({"scene": scene, "up": "sideways"}, "up must be one of auto, z, y"),
        ({"scene": scene, "up": "config"}, "needs a stage config"),
        ({"scene": scene, "scene_scale": 0}, "scene_scale must be a number"),
        ({"map": corridor, "up": "y"}, "up describes a scene"),
        ({"scene_dataset": corridor}, "needs a scene"),
    ):
        with pytest.raises(ValueError, match=cause):
            Habitat(**settings)


def test_a_missing_habitat_says_how_to_install_it(stand_in, tmp_path):
    stand_in.setenv("STAND_IN_FAULT", "no bullet")
    with pytest.raises(DependencyNotInstalled, match=r"Bullet.*conda create"):
        Habitat(render_mode="rgb_array")
    (tmp_path / "habitat_sim.py").write_text("raise ImportError('no libEGL')")
    stand_in.setenv("PYTHONPATH", str(tmp_path))
    for python, cause in (
        (sys.executable, "no libEGL"),
        ("/none", "not a program"),
        ("", "not set"),
    ):
        stand_in.setenv("RWO_HABITAT_PYTHON", python)
        with pytest.raises(DependencyNotInstalled, match=f"{cause}.*conda create"):
            check_worker()


def test_messages_carry_arrays_without_pickles():
    ours, theirs = socket.socketpair()
    picture = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)[..., :3]
    with ours, theirs:
        worker.send(ours, {"name": "é", "rgb": picture, "depth": np.float32([[0.5]])})
        got = worker.receive(theirs)
        assert got["name"] == "é" and np.array_equal(got["rgb"], picture) and got["depth"] == 0.5
        worker.send(ours, {"objects": np.array([None])})
        with pytest.raises(ValueError, match="OBJECT"):
            worker.receive(theirs)


def test_the_worker_is_python_3_9_and_imports_only_what_habitat_brings():
    tree = ast.parse(Path(worker.__file__).read_text(encoding="utf-8"), feature_version=(3, 9))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", node.names[0].name) for node in imports}
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {
        "numpy",
        "habitat_sim",
        "magnum",
    }

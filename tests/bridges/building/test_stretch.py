import gc
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rwojax_bridges.building import urdf
from rwojax_bridges.building.cameras import HeadCamera
from rwojax_bridges.building.physics import Simulation
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.building.stretch import Stretch


@pytest.mark.filterwarnings("ignore:.*WARN.*(infinity|symmetric|alternative render)")
@pytest.mark.parametrize("observe", ["pixels", "state"])
def test_check_env(corridor, observe):
    with gym.make(
        "rwojax_bridges:Stretch-v0", map=corridor, route_length=4, observe=observe
    ) as env:
        check_env(env.unwrapped, skip_render_check=True)


def test_a_noisy_driver_completes_a_generated_route(pursue):
    infos = pursue(Stretch(observe="state"), seed=0)
    last, poses = infos[-1], np.array([info["pose"] for info in infos])
    assert last["completed"] is True and last["collided"] is False
    assert last["route_metres"] >= 20 and 0.005 < last["route_error_metres"] < 0.08
    assert np.mean([info["reward"] for info in infos]) > 0.7
    steps = np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1)
    assert steps.sum() == pytest.approx(last["route_metres"], rel=0.03)
    assert steps.max() <= 0.3 * 0.1


def test_a_noisy_driver_completes_a_willow_route(pursue, willow):
    assert pursue(Stretch(map=willow, observe="state"), seed=4)[-1]["completed"]


def test_poses_are_in_the_maps_frame(pursue, corridor, in_corridor):
    infos = pursue(Stretch(map=corridor, route_length=6, observe="state"), seed=0)
    assert infos[-1]["completed"] and all(in_corridor(*info["pose"][:2]) for info in infos)


def test_driving_into_a_wall_is_reported(pursue, write_map):
    path = write_map(np.full((8, 60), 254, np.uint8))
    env = Stretch(map=path, route_length=3, observe="state")
    last = pursue(env, seed=0, aside=4.6)[-1]
    assert last["collided"] and not last["completed"]
    assert not pursue(env, seed=0)[-1]["collided"]


def test_reaching_the_end_after_one_touch_is_no_completion(pursue, corridor, monkeypatch):
    roll, touches = Simulation.roll, iter([True])
    monkeypatch.setattr(Simulation, "roll", lambda *args: roll(*args) or next(touches, False))
    last = pursue(Stretch(map=corridor, route_length=3, observe="state"), seed=0)[-1]
    assert last["laps"] >= 1 and last["collided"] and not last["completed"]


def test_standing_still_falls_behind_the_pace(corridor):
    env = Stretch(map=corridor, route_length=4, observe="state")
    env.reset(seed=0)
    assert [env.step(np.zeros(3))[2] for _ in range(51)] == [False] * 50 + [True]


def test_each_seed_has_its_own_plan():
    env, plans = Stretch(observe="state"), []
    for seed in (1, 2, 1):
        env.reset(seed=seed)
        plans.append(env.plan.cells)
    assert np.array_equal(plans[0], plans[2]) and not np.array_equal(plans[0], plans[1])


def test_depth_measures_the_room():
    room = Plan.from_free(np.pad(np.ones((40, 40), bool), 1), 0.1, Pose())
    camera = HeadCamera(room, np.array([[1.0, 2.0], [3.0, 2.0]]), 65, mark_route=True)
    tilt = urdf.CAMERA_TILT
    for yaw, wall in ((0, 2.1), (np.pi / 2, 1.6), (np.pi, 1.9), (-np.pi / 2, 2.4)):
        depth = camera.see(Pose(2.0, 2.5, yaw))[1]
        assert depth[32, 32] == pytest.approx((wall - urdf.CAMERA_AHEAD) / np.cos(tilt), abs=0.02)
    rgb, depth = camera.see(Pose(1.0, 2.0, 0))
    assert depth[-1, 32] == pytest.approx(1.31 * np.cos(0.6) / np.sin(tilt + 0.6), abs=0.03)
    assert rgb[-1, 32, 0] > 200 > 100 > rgb[-1, 32, 2]  # the tape
    camera.close()


def test_a_video_shows_the_robot_and_changes_no_observation(corridor):
    with Stretch(map=corridor, route_length=4, render_mode="rgb_array") as env:
        before, _ = env.reset(seed=0)
        frame = env.render()
        assert frame.shape == (480, 480, 3) and env.metadata["render_fps"] == 10
        assert (frame[300:400, 200:280].min(axis=2) > 215).sum() > 300  # its white base
        assert np.array_equal(env.reset(seed=0)[0]["rgb"], before["rgb"])


def test_states_need_no_opengl_and_no_jax(corridor):
    script = (
        "import sys, gymnasium as gym\n"
        "env = gym.make('rwojax_bridges:Stretch-v0', map=sys.argv[1], route_length=4,"
        " observe='state')\n"
        "env.reset(seed=0); env.step(env.action_space.sample())\n"
        "assert not {'jax', 'OpenGL'} & set(sys.modules)"
    )
    environment = os.environ | {"MUJOCO_GL": "off"}
    subprocess.run([sys.executable, "-c", script, corridor], env=environment, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("observe", "count"), [("state", 200), ("pixels", 6)])
def test_memory_is_flat_over_resets(write_map, observe, count):
    def megabytes_after(resets):
        for _ in range(resets):
            env.reset()
        gc.collect()
        return (
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        )

    room = write_map(np.full((30, 30), 254, np.uint8))
    with Stretch(map=room, route_length=2, observe=observe) as env:
        env.reset(seed=0)
        warm = megabytes_after(3)
        assert megabytes_after(count) < warm + 20


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"route_length": 0}, "route_length must be a number from 2 to 200"),
        ({"route_length": "far"}, "route_length must be"),
        ({"size": 64.5}, "size must be a whole number"),
        ({"pace": float("nan")}, "pace must be"),
        ({"observe": "depth"}, "observe must be"),
        ({"route_length": 20}, "no drivable route of 20 m"),
    ],
)
def test_bad_settings_are_refused(corridor, settings, cause):
    with pytest.raises(ValueError, match=cause):
        Stretch(map=corridor, **settings)

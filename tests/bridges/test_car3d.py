import gc
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from envs_jax.render.palettes import colours

pytest.importorskip("mujoco")
pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")
ORIGINAL = colours("original")


def make(**settings):
    return gym.make("rwojax_bridges:Car3D-v0", **settings).unwrapped


def share(picture, colour):
    return (np.abs(picture.astype(int) - colour).max(axis=-1) < 16).mean()


@pytest.fixture
def bend(tmp_path):
    """A track file that curves left."""
    angles = np.linspace(0, 2, 30)
    np.savetxt(tmp_path / "bend.csv", 40 * np.c_[np.cos(angles), np.sin(angles)], delimiter=",")
    return tmp_path / "bend.csv"


def test_gymnasium_accepts_it():
    with make(render_mode="rgb_array") as env:
        check_env(env)
        assert env.observation_space == gym.spaces.Box(0, 255, (64, 64, 3), np.uint8)


def test_looks_change_no_reward_and_no_later_track():
    pictures, outcomes = [], []
    for settings in ({}, {"palette": "swapped"}, {"camera": "onboard"}, {"observe": "state"}):
        with make(**settings) as env:
            env.reset(seed=2)
            steps = [env.step(np.array([0.05, 0.5, 0])) for _ in range(20)]
            pictures.append(steps[-1][0])
            outcomes.append(([step[1] for step in steps], env.reset()[1]["state"].tolist()))
    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert (pictures[0] != pictures[1]).any(axis=-1).mean() > 0.8
    assert (pictures[0] != pictures[2]).any(axis=-1).mean() > 0.3


def test_the_picture_shows_sky_grass_kerbs_and_the_way_that_the_road_turns(bend):
    for mirror in (False, True):
        with make(track=bend, mirror=mirror, observe="state", render_mode="rgb_array") as env:
            env.reset(seed=0)
            frame = env.render()[:, :: -1 if mirror else 1]
        assert frame.shape == (480, 480, 3)
        left, right = frame[150:220, :240], frame[150:220, 240:]
        assert share(left, ORIGINAL.road) > 0.2 + share(right, ORIGINAL.road)
        assert share(right, ORIGINAL.grass) > 0.3 and share(right, ORIGINAL.kerb) > 0.002
        assert np.median(frame[:20, :, 2]) > 220


def test_the_road_follows_the_car_far_down_a_long_track(tmp_path):
    (tmp_path / "long.csv").write_text("0,0\n30000,40000\n")
    with make(track=tmp_path / "long.csv", track_scale=2, lap=True) as env:
        env.reset(seed=0)
        assert env.track.length == pytest.approx(100_000)
        for index in (100, 28_000):
            env.car = env.car._replace(position=env.track.points[index])
            env.standing = env.standing._replace(next_index=np.asarray(index))
            picture, _, terminated, _, _ = env.step(np.zeros(3))
            assert not terminated and share(picture[48:], ORIGINAL.road) > 0.5


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="Reads Linux's /proc.")
def test_memory_is_flat_over_200_resets(bend):
    def resident_after(resets):
        for _ in range(resets):
            env.reset()
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    # Mirroring makes a new track at each reset, as the slower generator does.
    with make(track=bend, mirror=True) as env:
        before = resident_after(20)
        assert resident_after(200) - before < 5e6


def test_an_unknown_camera_is_refused():
    with pytest.raises(ValueError, match=r"'drone'.*chase, onboard"):
        make(camera="drone")

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rwojax

pytest.importorskip("Box2D", reason="needs the box2d extra")


def make(**settings):
    return gym.make("rwojax_bridges:Box2DCar-v0", **settings).unwrapped


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("observe", ["state", "pixels"])
def test_passes_gymnasiums_checks(observe):
    env = make(observe=observe, render_mode="rgb_array")
    check_env(env, skip_close_check=True)
    assert env.render().shape == (400, 600, 3)


def test_nothing_is_drawn_when_no_one_looks():
    env = make(observe="state")
    env.reset(seed=0)
    env.step(np.array([0, 1, 0]))
    assert env.simulator.surf is None


def test_a_mirrored_track_has_mirrored_road_under_the_wheels():
    env = make(observe="state", mirror=True)
    agent = rwojax.load_policy("car:scripted").agent()
    action = agent.reset(env.reset(seed=0)[0])
    for _ in range(300):
        action = agent.step(env.step(action)[0])
        assert all(wheel.tiles for wheel in env.simulator.car.wheels)
    assert np.diff(np.unwrap(env.track.angles)).sum() < -5


def test_laps_are_judged_by_our_rule():
    result = rwojax.evaluate("car:scripted", "box2d", episodes=1, lap=True)
    assert result.completed == 1
    assert result.per_episode["length"][0] > 1000
    assert 1 <= result.per_episode["laps"][0] < 1.001


@pytest.mark.parametrize(
    "settings",
    [
        {"mass_scale": 0},
        {"grip_scale": 0.5},
        {"pace": np.nan},
        {"render_mode": "ansi"},
        {"observe": "x"},
    ],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        make(**settings)

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from envs_jax.car.generator import circuits
from envs_jax.car.track import mirrored

IDS = ["Pointmass2D-v0", "Cartpole2D-v0", "Car2D-v0"]
pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|symmetric and normalized)")


def make(env_id, **settings):
    return gym.make(f"rwojax_bridges:{env_id}", **settings).unwrapped


def roll(env, steps=10):
    env.action_space.seed(0)
    env.reset(seed=3)
    seen, rewards, _, _, infos = zip(
        *(env.step(env.action_space.sample()) for _ in range(steps)), strict=True
    )
    return np.array(seen), rewards, np.array([info["state"] for info in infos])


@pytest.mark.parametrize("env_id", IDS)
def test_gymnasium_accepts_it(env_id):
    check_env(make(env_id), skip_render_check=True)


@pytest.mark.parametrize("env_id", IDS)
def test_palettes_and_observations_change_nothing_else(env_id):
    original, rewards, states = roll(make(env_id))
    swapped, swapped_rewards, _ = roll(make(env_id, palette="swapped"))
    vectors, blind_rewards, _ = roll(make(env_id, observe="state"))
    assert rewards == swapped_rewards == blind_rewards
    assert (original != swapped).any(axis=-1).mean() > 0.9
    assert (original[0] != original[-1]).any()
    np.testing.assert_array_equal(vectors, states)


def test_pointmass_pays_the_source_s_reward_and_times_out():
    env = make("Pointmass2D-v0", observe="state", motor_scale=0.5, render_mode="rgb_array")
    start, _ = env.reset(seed=0)
    assert env.render().shape == (480, 480, 3)
    offset, reward, *_ = env.step(np.array([3.0, -1.0]))
    np.testing.assert_allclose(offset - start, [0.5, -0.5], atol=1e-6)
    assert reward == pytest.approx(np.exp(-np.linalg.norm(offset)), rel=1e-5)
    ends = [env.step(np.zeros(2))[2:4] for _ in range(99)]
    assert ends == [(False, False)] * 98 + [(False, True)]
    assert (env.reset()[0] != start).all()
    with pytest.raises(ValueError, match="finite numbers"):
        env.step(np.array([np.nan, 0]))


def test_swingup_starts_hanging():
    assert make("Cartpole2D-v0", swingup=True, observe="state").reset(seed=0)[0][1] < -0.99


def test_a_seed_gives_the_generator_s_circuit():
    env = make("Car2D-v0", observe="state", mirror=True)
    env.reset(seed=5)
    expected = mirrored(circuits([np.random.default_rng(5)])[0])
    np.testing.assert_array_equal(env.track.table, expected.table)


@pytest.mark.parametrize(
    ("env_id", "settings", "message"),
    [
        ("Pointmass2D-v0", {"dimensions": 0}, "dimensions"),
        ("Pointmass2D-v0", {"observe": "sound"}, "'pixels' or 'state'"),
        ("Cartpole2D-v0", {"palette": "neon", "observe": "state"}, "original, swapped"),
        ("Cartpole2D-v0", {"mass_scale": 0}, "mass_scale must be a number above 0"),
        ("Cartpole2D-v0", {"motor_spread": 1}, "motor_spread must be at least 0 and below 1"),
        ("Car2D-v0", {"size": 64.5}, "whole number"),
        ("Car2D-v0", {"track": "nowhere.csv"}, "nowhere.csv: cannot read"),
        ("Car2D-v0", {"track_scale": 2}, "applies to a track file"),
    ],
)
def test_bad_settings_are_refused_at_once(env_id, settings, message):
    with pytest.raises(ValueError, match=message):
        make(env_id, **settings)

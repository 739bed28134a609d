"""Our car and tracks against Gymnasium's Box2D. Run with `-s` to see the errors."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import ks_2samp

import envs_jax
from envs_jax.car.generator import circuits, training_bank
from envs_jax.car.track import HALF_WIDTH, make_bank
from envs_jax.variation import Variation

pytest.importorskip("Box2D", reason="needs the box2d extra")

# Each gives the action at step t.
MANOEUVRES = {
    "gentle": lambda t: [0.05 * np.sin(t / 8), 0.2, 0],
    "hard braking": lambda t: [0, 0.5, 0] if t < 60 else [0.1, 0, 0.8],
    "locked wheels": lambda t: [0, 0.5, 0] if t < 60 else [0.1, 0, 1],
    "full lock": lambda t: [0, 0.2, 0] if t < 20 else [1 if t // 20 % 2 else -1, 0.05, 0],
    "grass": lambda t: [0.15, 0.25, 0],
}


def box2d(**settings):
    return gym.make("rwojax_bridges:Box2DCar-v0", observe="state", **settings).unwrapped


@pytest.fixture(scope="module")
def source():
    env, params = envs_jax.make("rwo/CarRacing-v0")
    return env, jax.jit(env.step_env), params


def drive_both(source, real, seed, action_at):
    """The gap between the two cars after 100 open-loop steps, and their largest reward gap."""
    (env, step, params), key = source, jax.random.key(0)
    real.reset(seed=seed)
    bank = make_bank([real.track])
    bank = bank._replace(table=np.resize(bank.table, (512, 5)))  # one shape, one compilation
    params = params.replace(tracks=jax.tree.map(jnp.asarray, bank), variation=real.variation)
    state, reward_gaps = env.reset(key, params)[1], []
    # Box2D's first step snaps the wheels to the hull, which nudges it. Start from there.
    state = state.replace(car=jax.tree.map(np.float32, real.car))
    for t in range(100):
        action = np.float32(action_at(t))
        _, state, reward, *_ = step(key, state, action, params)
        reward_gaps.append(abs(real.step(action)[1] - reward))
    return np.linalg.norm(state.car.position - real.car.position), np.median(reward_gaps)


@pytest.mark.parametrize("name", MANOEUVRES)
def test_open_loop_drives_end_in_the_same_place(source, name):
    real, action_at = box2d(), MANOEUVRES[name]
    gaps, reward_gaps = np.transpose([drive_both(source, real, s, action_at) for s in range(5)])
    print(f"{name}: at most {gaps.max():.3f} units apart after {real.standing.distance:.0f}")
    assert gaps.max() < 0.25
    assert reward_gaps.max() < 0.02
    assert name != "grass" or abs(real.standing.offset) > HALF_WIDTH + 2


@pytest.mark.parametrize("setting", ["mass_scale", "grip_scale", "motor_scale"])
def test_both_simulators_vary_their_physics_alike(source, setting):
    def floor_it(t):
        return [0, 1.0 if t < 40 else 0.0, 0]

    standard, varied = box2d(), box2d(**{setting: 0.8})
    drive_both(source, standard, 0, floor_it)
    gap, _ = drive_both(source, varied, 0, floor_it)
    assert varied.variation == Variation(**{setting: 0.8})
    assert gap < 0.25 < np.linalg.norm(varied.car.position - standard.car.position)


@pytest.fixture(scope="module")
def real_tracks():
    real = box2d()
    return [(real.reset(seed=seed), real.track)[1] for seed in range(60)]


def test_a_seed_gives_the_very_track_that_gymnasium_builds(real_tracks):
    ours = circuits([np.random.default_rng(seed) for seed in range(60)])
    for our, real in zip(ours, real_tracks, strict=True):
        np.testing.assert_allclose(our.table, real.table, atol=1e-6)


def test_training_tracks_have_gymnasiums_lengths_and_curvatures(real_tracks):
    def shape(track):
        turns = np.abs(np.diff(np.unwrap(track.angles)))
        return track.length, turns.mean(), np.quantile(turns, 0.9), (turns > 0.2).mean()

    ours = [shape(training_bank().pick(index)) for index in range(300)]
    assert ks_2samp(ours, [shape(track) for track in real_tracks]).pvalue.min() > 0.01

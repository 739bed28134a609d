import jax
import numpy as np
import pytest

import envs_jax
import rwojax
from rwojax.core.conditions import Conditions
from rwojax.evaluation import tuning
from rwojax.evaluation.seekers import ExtremumSeeking, Seeker
from rwojax.tasks.registry import get_task
from rwojax.training.planning import config_for


def test_a_step_tilts_the_mirrors_and_pays_the_coupled_power():
    env, params = envs_jax.make("rwo/Fibre-v0")
    keys = jax.random.split(jax.random.key(0), 2000)
    start, state = jax.vmap(env.reset_env, (0, None))(keys, params)
    step = jax.vmap(env.step_env, (0, 0, None, None))
    tilts, _, power, _, _ = step(keys, state, np.float32([5, -1, 0.5, 0]), params)
    drift = tilts - start - [0.15, -0.15, 0.075, 0] * np.ones(4)
    assert 0.79 < np.abs(start).max() <= 0.8
    assert np.abs(drift.mean(axis=0)).max() < 5e-4 and drift.std() == pytest.approx(0.005, rel=0.05)
    first, second = np.split(np.asarray(tilts), 2, axis=1)
    beam = np.hstack([first + 0.4 * second, 0.6 * first + 0.9 * second])
    np.testing.assert_allclose(power, np.exp(-(beam**2).sum(axis=1)), atol=1e-5)


def test_the_bench_has_other_gains_and_loses_its_backlash_at_a_reversal():
    env, params = envs_jax.make("rwo/FibreBench-v0")
    key, step = jax.random.key(0), jax.jit(env.step_env)
    state, turns, powers = (
        env.reset_env(key, params)[1].replace(tilts=np.float32([-0.4] * 4)),
        [],
        [],
    )
    drift = 0.005 * jax.random.normal(key, (4,))
    for action in (1, 1, 1, -1, 0.05):
        before, (tilts, state, power, _, info) = state.tilts, step(key, state, action, params)
        turns.append(tilts - before - drift)
        powers.append(power)
    full = 0.15 * np.array([1.4, 0.7, 0.6, 1.25])
    np.testing.assert_allclose(turns[2:], [full, 0.03 - full, 0 * full], atol=1e-6)
    assert info["coupled"] and info["steps_to_90"] == 1 + np.argmax(np.array(powers) >= 0.9) > 1


def test_even_the_smallest_search_makes_extremum_seeking_couple(monkeypatch):
    monkeypatch.setattr(Seeker, "most_steps", 200_000)
    gains = tuning._best_gains(ExtremumSeeking(get_task("fibre")), Conditions(reward_noise=0.01))
    result = rwojax.evaluate(ExtremumSeeking(get_task("fibre"), gains))
    assert result.tuned["actions_add_up"] == 1 and result.mean_return > 85  # idle earns about 40


def test_its_sensor_is_noisy_unless_that_is_set():
    assert config_for({"task": "fibre"}).reward_noise == 0.01
    assert config_for({"task": "fibre", "reward_noise": 0}).reward_noise == 0
    scripted = rwojax.evaluate("fibre:scripted")
    assert scripted.settings == {"reward_noise": 0.01} and scripted.mean_return > 97


def test_a_short_run_couples_far_more_than_idle_does(tmp_path):
    given = {"steps": 1e6, "devices": 1, "validation_episodes": 0}
    policy = rwojax.train("fibre", out=tmp_path, **given)
    assert rwojax.evaluate(policy).mean_return > 80  # idle earns about 60

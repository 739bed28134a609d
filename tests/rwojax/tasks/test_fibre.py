import jax
import numpy as np
import pytest

import envs_jax
import rwojax
from rwojax.algorithms.config import resolve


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


def test_its_sensor_is_noisy_unless_that_is_set():
    assert resolve({"task": "fibre"}).reward_noise == 0.01
    assert resolve({"task": "fibre", "reward_noise": 0}).reward_noise == 0
    scripted = rwojax.evaluate("fibre:scripted")
    assert scripted.settings == {"reward_noise": 0.01} and scripted.mean_return > 97


def test_a_short_run_couples_far_more_than_idle_does(tmp_path):
    given = {"steps": 4e5, "devices": 1, "validation_episodes": 0}
    policy = rwojax.train("fibre", out=tmp_path, **given)
    assert rwojax.evaluate(policy).mean_return > 80  # idle earns about 60

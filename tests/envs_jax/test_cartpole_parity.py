"""Our cartpole against the real dm_control. Run with `-s` to see the errors."""

import jax
import numpy as np
import pytest

import envs_jax


@pytest.fixture(scope="module")
def suite():
    pytest.importorskip("labmaze", reason="needs the dm-control extra")
    from rwojax_bridges.opengl import import_simulator

    return import_simulator("dm_control.suite")


@pytest.mark.parametrize("where", [(0, 1.7), (1.79, 1.803), (1.8, 1.95)])
def test_one_step_from_random_states_matches(suite, where):
    real, rng, key = suite.load("cartpole", "balance"), np.random.default_rng(0), jax.random.key(0)
    env, params = envs_jax.make("rwo/Cartpole-v0")
    state, errors = env.reset(key, params)[1], []
    for _ in range(200):
        x = rng.choice([-1, 1]) * rng.uniform(*where)
        physics = np.float32([x, *rng.uniform(-1, 1, 3) * [np.pi, rng.choice([0.1, 3]), 8]])
        action = np.float32(rng.uniform(-1.2, 1.2, 1))
        real.reset()
        with real.physics.reset_context():
            real.physics.set_state(physics)
        expected = real.step(np.clip(action, -1, 1))
        seen, after, reward, *_ = env.step(key, state.replace(physics=physics), action, params)
        errors += [
            np.abs(after.physics - real.physics.get_state()).max(),
            np.abs(seen - np.concatenate(list(expected.observation.values()))).max(),
            abs(reward - expected.reward),
        ]
    print(f"largest error with |x| in {where}: {max(errors):.1e}")
    assert max(errors) < 1e-4


@pytest.mark.parametrize(
    ("name", "env_id"), [("balance", "rwo/Cartpole-v0"), ("swingup", "rwo/CartpoleSwingup-v0")]
)
def test_starts_are_distributed_alike(suite, name, env_id):
    from scipy.stats import ks_2samp

    real = suite.load("cartpole", name, task_kwargs={"random": 0})
    theirs = np.array([(real.reset(), real.physics.get_state())[1] for _ in range(500)])
    env, params = envs_jax.make(env_id)
    keys = jax.random.split(jax.random.key(0), 500)
    ours = jax.vmap(lambda key: env.reset(key, params)[1].physics)(keys)
    assert ks_2samp(np.asarray(ours), theirs).pvalue.min() > 0.001
    assert params.max_steps_in_episode == real._step_limit

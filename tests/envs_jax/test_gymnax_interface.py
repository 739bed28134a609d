import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import envs_jax
from envs_jax.variation import Variation

IDS = ["rwo/Pointmass-v0", "rwo/Cartpole-v0", "rwo/CartpoleSwingup-v0", "rwo/CarRacing-v0"]


@pytest.mark.parametrize("env_id", IDS)
def test_runs_under_jit_vmap_and_scan_and_every_reset_draws_a_new_start(env_id):
    envs_jax.register()
    env, params = gymnax.make(env_id)
    params = params.replace(max_steps_in_episode=3, variation=Variation(motor_spread=0.2))

    def episodes(key):
        def step(state, key):
            action = env.action_space(params).sample(key)
            observation, state, reward, _, truncated, _ = env.step(key, state, action, params)
            return state, (observation, reward, truncated, state.factors.motor)

        return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, 12))[1]

    observation, reward, truncated, motor = jax.jit(jax.vmap(episodes))(
        jax.random.split(jax.random.key(0), 2)
    )
    assert env.name == env_id
    assert observation.shape == (2, 12, *env.observation_space(params).shape)
    assert observation.dtype == reward.dtype == jnp.float32
    assert np.isfinite(observation).all() and (np.abs(reward) <= 1).all()
    np.testing.assert_array_equal(truncated, np.tile([False, False, True], (2, 4)))
    assert len(np.unique(observation[truncated], axis=0)) == 8
    assert len(np.unique(motor[truncated])) == 8 and (np.abs(motor - 1) <= 0.2).all()


def test_pointmass_adds_the_clipped_action_and_rewards_the_new_distance():
    env, params = envs_jax.make("rwo/Pointmass-v0", dimensions=3)
    key = jax.random.key(0)
    state = env.reset(key, params)[1].replace(offset=jnp.array([2.0, -5.0, -0.5]))
    observation, _, reward, *_ = env.step(key, state, jnp.array([7.0, 1.0, 0.5]), params)
    np.testing.assert_allclose(observation, [3, -4, 0])
    assert reward == pytest.approx(np.exp(-5))


def test_pointmass_starts_fill_their_box():
    env, params = envs_jax.make("rwo/Pointmass-v0")
    starts = jax.vmap(lambda key: env.reset(key, params)[0])(
        jax.random.split(jax.random.key(0), 999)
    )
    assert 1.98 < starts.max() <= 2 and -2 <= starts.min() < -1.98


def test_pointmass_has_a_finite_gradient_at_the_goal():
    env, params = envs_jax.make("rwo/Pointmass-v0")
    env, key = env.with_transition_gradients(), jax.random.key(0)
    state = env.reset(key, params)[1].replace(offset=jnp.zeros(2))
    reward, slope = jax.value_and_grad(lambda a: env.step(key, state, a, params)[2])(jnp.zeros(2))
    assert reward == 1 and np.isfinite(slope).all()

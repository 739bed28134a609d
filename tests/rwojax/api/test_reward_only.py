import gymnasium as gym
import gymnax
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import envs_jax
import rwojax


@pytest.mark.filterwarnings("ignore::UserWarning")  # of the checker, about open bounds
@pytest.mark.parametrize(
    ("env_id", "action", "move"),
    [("Pendulum-v1", np.float32([1]), [0.5]), ("CartPole-v1", 1, [0, 1])],
)
def test_a_gymnasium_environment_shows_only_its_last_reward_and_move(env_id, action, move):
    env = rwojax.reward_only(gym.make(env_id))
    check_env(env, skip_render_check=True)
    assert not env.reset(seed=0)[0].any()
    observation, reward, *_ = env.step(action)
    np.testing.assert_allclose(observation, [reward, *move], rtol=1e-6)
    assert not env.reset(seed=1)[0].any()


def test_a_gymnax_environment_does_too_and_forgets_at_each_new_episode():
    inner, params = envs_jax.make("rwo/Pointmass-v0")
    env, params = rwojax.reward_only((inner, params.replace(max_steps_in_episode=2)))

    def episodes(key):
        def step(state, key):
            observation, state, reward, _, _, info = env.step(
                key, state, np.float32([2, -0.5]), params
            )
            return state, (observation, reward, info["final_observation"])

        return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, 4))[1]

    seen, reward, final = jax.jit(jax.vmap(episodes))(jax.random.split(jax.random.key(0), 3))
    assert env.observation_space(params).shape == (3,) and not seen[:, 1::2].any()
    np.testing.assert_array_equal(seen[:, ::2], final[:, ::2])
    np.testing.assert_array_equal(final[..., 0], reward)
    assert (final[..., 1:] == np.array([1, -0.5])).all()


def test_own_features_and_a_faulty_sensor_reach_only_the_observation():
    def features(xp, history):
        return xp.stack([history.reward, history.earlier_reward], axis=-1)

    env = rwojax.reward_only(gymnax.make("CartPole-v1")[0], features=features, reward_gain=3)
    key = jax.random.key(0)
    observation, _, reward, *_ = env.step(key, env.reset(key)[1], 0)
    assert (observation.tolist(), reward) == ([3, 0], 1)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {}, "env must be one Gymnasium or gymnax"),
        (gym.make_vec("Pendulum-v1"), {}, "env must be one"),
        (gym.make("Pendulum-v1"), {"features": "generic"}, "Unknown features"),
        (gym.make("Pendulum-v1"), {"features": lambda xp, history: history.reward}, r"shape \[F\]"),
        (gym.make("Pendulum-v1"), {"mass_scale": 2}, "Unknown sensor setting"),
    ],
)
def test_what_cannot_be_wrapped_is_refused(env, options, message):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.reward_only(env, **options)

"""With JAX's 64-bit numbers on, only a user's own state is 64-bit."""

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers.purerl import LogWrapper

import envs_jax
import rwojax
from rwojax.envs.registries import make_adapter
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

SMALL = {"envs": 4, "window": 4, "minibatches": 1, "memory_size": 4, "hidden_size": 4}


@pytest.fixture(autouse=True)
def double_precision():
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_enable_x64", False)
    jax.config.update("jax_disable_most_optimizations", False)


def test_a_task_that_turns_them_on_trains_and_is_evaluated(tmp_path):
    jax.config.update("jax_enable_x64", False)
    task, settings = "user_tasks:double_precision", {"devices": 1, "validation_episodes": 0}
    policy = rwojax.train(task, observe="state", steps=32, out=tmp_path, **SMALL, **settings)
    assert jax.config.jax_enable_x64
    assert rwojax.evaluate(policy, task, episodes=2).mean_return == pytest.approx(50, abs=0.5)


@pytest.mark.parametrize(("task", "runs"), [("pointmass", 2), ("cartpole", 0)])
def test_built_in_tasks_and_sweeps_train_in_32_bits(task, runs):
    """So a run resumes with them on or off."""
    config = config_for({"task": task, "devices": 1, **SMALL})
    lowered = Trainer(config, members=[config] * runs).lower()
    assert max(leaf.dtype.itemsize for leaf in jax.tree.leaves(lowered.out_info[0])) == 4


@pytest.mark.parametrize("name", ["Pointmass", "CartpoleSwingup", "Fibre", "CarRacing"])
def test_our_environments_take_64_bit_actions(name):
    env, params = envs_jax.make(f"rwo/{name}-v0")
    key, action = jax.random.key(0), jnp.zeros(env.num_actions)
    state = jax.eval_shape(env.reset, key, params)[1]
    assert jax.eval_shape(env.step, key, state, action, params)[0].dtype == np.float32


def test_a_state_that_keeps_its_action_or_widens_is_held_in_64_bits():
    env, params = gymnax.make("Pendulum-v1")
    adapter, key = make_adapter("task", lambda: (LogWrapper(env), params)), jax.random.key(0)
    state = jax.eval_shape(adapter.reset_env, key, adapter.params)[1]
    action = np.zeros(1, np.float32)
    _, after, reward, *_ = jax.eval_shape(adapter.step_env, key, state, action, adapter.params)
    assert after == state and reward.dtype == np.float32
    assert np.float32 not in [leaf.dtype for leaf in state.arrays]


def test_a_reward_may_be_an_integer_in_an_array(rails):
    env = make_adapter("task", lambda: rails.Rail(reward=lambda *_: jnp.full((1, 1), 3)))
    key = jax.random.key(0)
    reward = env.step_env(key, env.reset_env(key, env.params)[1], np.ones(1), env.params)[2]
    assert (reward.shape, reward.dtype, reward) == ((), np.float32, 3)

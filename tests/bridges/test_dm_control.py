import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from envs_jax import cartpole
from envs_jax.variation import Factors

pytest.importorskip("dm_control")
pytestmark = pytest.mark.filterwarnings("ignore:.*infinity")


def make(**settings):
    return gym.make("rwojax_bridges:DMCartpole-v0", **settings).unwrapped


def test_gymnasium_accepts_it():
    with make() as env:
        check_env(env, skip_render_check=True)


def test_palettes_change_the_pictures_alone():
    outcomes = []
    for palette in ("original", "swapped"):
        with make(palette=palette, size=32) as env:
            env.reset(seed=1)
            outcomes.append([env.step(np.array([0.3]))[:2] for _ in range(5)])
    for (original, reward), (swapped, swapped_reward) in zip(*outcomes, strict=True):
        assert reward == swapped_reward
        assert original.shape == (32, 32, 3)
        assert (original != swapped).any(axis=-1).mean() > 0.9


def test_an_episode_ends_by_truncation_and_can_be_filmed_from_states():
    with make(observe="state", swingup=True, render_mode="rgb_array") as env:
        state, info = env.reset(seed=0)
        assert state[1] < -0.99 and (state == info["state"]).all()
        assert env.render().shape == (480, 640, 3)
        ends = [env.step(np.zeros(1))[2:4] for _ in range(1000)]
        assert ends == [(False, False)] * 999 + [(False, True)]


def test_variation_means_what_it_does_in_the_source_even_at_the_rail_s_end():
    env = make(observe="state", mass_scale=1.5, motor_scale=0.8)
    env.reset(seed=0)
    env.reset()  # factors must not pile up
    physics = env.simulator.physics.get_state().astype(np.float32)
    integrate = jax.jit(cartpole.integrate)
    for _ in range(110):
        state = env.step(np.ones(1))[0]
        physics = integrate(physics, 1.0, Factors(mass=1.5, motor=0.8))
    assert state[0] > cartpole.RAIL_END
    np.testing.assert_allclose(physics, env.simulator.physics.get_state(), atol=2e-3)


def test_a_spread_draws_new_physics_for_each_episode():
    env = make(observe="state", mass_spread=0.2)
    masses = set()
    for seed in range(10):
        env.reset(seed=seed)
        masses.add(env.simulator.physics.named.model.body_mass["cart"])
    assert len(masses) == 10 and 0.8 <= min(masses) < 1 < max(masses) <= 1.2

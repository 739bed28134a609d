import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from rwojax.algorithms import ppo, rollout, trainer
from rwojax.algorithms.config import resolve
from rwojax.algorithms.state import Hyperparams, Learner
from rwojax.core.history import History
from rwojax.runtime.random_keys import typed

SMALL = {"envs": 8, "window": 12, "minibatches": 1, "memory_size": 8, "hidden_size": 8}


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """These programs run for a dozen steps, so compiling them is nearly all of the cost."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


class Harness:
    """One window of a real setup, with weights large enough for every input to matter."""

    def __init__(self, task, **settings):
        self.config = resolve({"task": task, "recipe": "ppo", **SMALL, **settings})
        self.setup, self.env_params = trainer.make_setup(self.config)
        init = jax.jit(trainer.init, static_argnums=0)
        state = init(self.setup, self.env_params, jax.random.key(0))
        rng = np.random.default_rng(0)
        self.params = jax.tree.map(
            lambda leaf: np.float32(rng.normal(0, 0.4, leaf.shape)), state.learner.params
        )
        self.rollout_state = state.rollout._replace(steps_left=jnp.full(8, 5))
        self.draws = jax.jit(rollout.draw, static_argnums=0)(self.setup, typed(state.keys))
        self.hparams = Hyperparams.of(self.config).at(0)
        self._run = jax.jit(rollout.rollout, static_argnums=0)

    def policy(self):
        return trainer.policy_of(self.setup.task, self.config, Learner(self.params, None, 0))

    def run(self, rollout_state=None, draws=None, setup=None):
        arguments = (
            self.hparams.dither,
            rollout_state or self.rollout_state,
            draws or self.draws,
        )
        return self._run(setup or self.setup, self.env_params, self.params, *arguments)


@pytest.fixture(scope="module")
def pointmass():
    return Harness("pointmass", episode_steps=20, features="raw", reward_delay=0)


def test_a_time_out_bootstraps_from_the_final_input_and_the_memory_before_the_reset(pointmass):
    _, trajectory = pointmass.run()
    _, unbroken = pointmass.run(pointmass.rollout_state._replace(steps_left=jnp.full(8, 99)))
    network, scaled = pointmass.setup.network(pointmass.params), pointmass.setup.task.scaled
    expected = network.value(unbroken.hidden[5], scaled(unbroken.observation[5]))
    assert trajectory.done[4].all() and trajectory.done.sum() == 8
    np.testing.assert_allclose(trajectory.end_value[4], expected, atol=1e-5)
    assert np.count_nonzero(trajectory.end_value) == 8


def test_every_time_out_in_a_window_bootstraps(pointmass):
    config = dataclasses.replace(pointmass.config, episode_steps=3)
    setup = dataclasses.replace(pointmass.setup, config=config)
    _, trajectory = pointmass.run(
        pointmass.rollout_state._replace(steps_left=jnp.arange(1, 9)), setup=setup
    )
    assert set(trajectory.done.sum(axis=0).tolist()) == {2, 3, 4}
    assert len(np.unique(trajectory.end_value[trajectory.done])) == trajectory.done.sum()
    np.testing.assert_array_equal(trajectory.end_value != 0, trajectory.done)


def test_a_termination_does_not_bootstrap(pointmass):
    config = dataclasses.replace(pointmass.config, cutoff=1e-6)
    rollout_state = pointmass.rollout_state._replace(steps_left=jnp.ones(8, jnp.int32))
    _, trajectory = pointmass.run(
        rollout_state, setup=dataclasses.replace(pointmass.setup, config=config)
    )
    assert trajectory.done.all() and not trajectory.end_value.any()


def test_changing_episode_one_leaves_episode_two_unchanged():
    harness = Harness("pointmass", episode_steps=20, reward_delay=2, reward_dropout=0.3)
    other = harness.draws._replace(action_noise=harness.draws.action_noise.at[:5].multiply(-1))
    first, second = harness.run()[1], harness.run(draws=other)[1]
    assert not np.allclose(first.inputs[4], second.inputs[4])
    np.testing.assert_array_equal(first.inputs[5:], second.inputs[5:])
    np.testing.assert_array_equal(first.sample[5:], second.sample[5:])


def test_log_probabilities_use_the_raw_sample_and_the_rest_the_clipped_one(pointmass):
    _, trajectory = pointmass.run()
    clipped = np.clip(trajectory.sample[:4], -1, 1)
    assert (clipped != trajectory.sample[:4]).any()
    np.testing.assert_allclose(np.diff(trajectory.observation[:5], axis=0), clipped, atol=1e-6)
    np.testing.assert_allclose(trajectory.inputs[1:5, :, 1:], clipped, atol=1e-6)
    mean, std = pointmass.setup.network(pointmass.params).gaussian(
        trajectory.hidden, pointmass.hparams.dither
    )
    expected = scipy.stats.norm.logpdf(trajectory.sample, mean, std).sum(axis=-1)
    np.testing.assert_allclose(trajectory.log_prob, expected, atol=1e-4)


def test_the_reward_input_is_the_unscaled_reward_and_blank_at_first(pointmass):
    _, trajectory = pointmass.run()
    np.testing.assert_array_equal(trajectory.inputs[1:5, :, 0], trajectory.reward[:4])
    assert not trajectory.inputs[0].any() and not trajectory.inputs[5].any()


def test_a_corrupted_reward_reaches_the_policy_alone():
    harness = Harness("pointmass", features="raw", reward_noise=0.1)
    _, trajectory = harness.run()
    true = np.exp(-np.linalg.norm(trajectory.observation[1:5], axis=-1))
    np.testing.assert_allclose(trajectory.reward[:4], true, atol=1e-6)
    assert np.std(trajectory.inputs[1:5, :, 0] - true) == pytest.approx(0.1, rel=0.4)


def test_the_ratio_is_one_before_the_first_step_also_in_mid_episode(pointmass):
    before, _ = pointmass.run()
    assert np.abs(before.memory.cell).min() > 0
    before = before._replace(steps_left=jnp.arange(1, 9))
    after, trajectory = pointmass.run(before)
    setup, params, hparams = pointmass.setup, pointmass.params, pointmass.hparams

    def divergence():
        last_value = rollout.next_value(setup, params, after)
        batch = ppo.make_batch(setup, hparams, params, before.memory, trajectory, last_value)
        forgetful = batch._replace(memory=jax.tree.map(jnp.zeros_like, batch.memory))
        return [
            ppo.loss(params, setup, hparams, each)[1]["approx_kl"] for each in (batch, forgetful)
        ]

    exact, without_memory = jax.jit(divergence)()
    assert abs(exact) < 1e-6 < 1e-4 < without_memory


def test_minibatches_deal_out_whole_environments_alike_on_any_number_of_devices():
    keys = jax.random.split(jax.random.key(0), 24)
    members = np.asarray(ppo.minibatch_indices(keys, 2, 4))
    for epoch in members.reshape(2, -1):
        assert sorted(epoch) == list(range(24))
    assert not np.array_equal(members[:4], members[4:])
    halves = [ppo.minibatch_indices(keys[first : first + 12], 2, 4) + first for first in (0, 12)]
    np.testing.assert_array_equal(np.hstack(halves), members)


class ScriptedRewards:
    """A stand-in environment: its rewards follow the step's key, and its state is `shift`ed."""

    def __init__(self, env, shift):
        self._env, self._shift = env, shift

    def reset_env(self, key, params):
        observation, state = self._env.reset_env(key, params)
        return observation + self._shift, state

    def step_env(self, key, state, action, params):
        observation, state, _, terminated, info = self._env.step_env(key, state, action, params)
        return observation + self._shift, state, jax.random.uniform(key), terminated, info


@pytest.mark.parametrize(
    ("task", "settings", "sees_state"),
    [
        ("pointmass", {"recipe": "analytic"}, False),
        ("pointmass", {"recipe": "paper"}, False),
        ("cartpole", {}, False),
        ("cartpole", {"reward_noise": 0.005}, False),
        ("car", {}, False),
        ("pointmass", {"observe": "state"}, True),  # shows that this test can tell
    ],
)
def test_no_reward_only_actor_can_see_the_state(task, settings, sees_state):
    harness = Harness(task, cutoff=0, **settings)

    @jax.jit
    def samples(shift):
        setup = dataclasses.replace(harness.setup, env=ScriptedRewards(harness.setup.env, shift))
        keys = jax.random.split(jax.random.key(shift), 8)  # other starts, other tracks
        rollout_state = rollout.reset_envs(setup, harness.env_params, harness.params, keys)
        rollout_state = rollout_state._replace(steps_left=harness.rollout_state.steps_left)
        run = functools.partial(rollout.rollout, setup, harness.env_params, harness.params)
        trajectory = run(0.1, rollout_state, harness.draws)[1]
        return trajectory.sample, trajectory.observation

    (first, first_state), (second, second_state) = samples(0), samples(3)
    assert not np.allclose(first_state, second_state)
    assert np.array_equal(first, second) != sees_state
    assert set(History._fields) == {"steps", "reward", "move", "earlier_reward", "earlier_move"}


DRAWN = {"reward_gain": "0.5..1.5", "reward_offset": "-0.1..0.1", "reward_noise": "0..0.1"}
DRAWN |= {"reward_delay": "0..3"}


def replayed(policy, readings, noises):
    """The samples [T, N, A] of `policy` with NumPy, given only `readings` [T, N] and its noise."""
    batch, moves = readings.shape[1:], []
    memory, history = policy.initial_memory(np, batch), History.initial(np, 2, batch)
    for reading, noise in zip(readings, noises, strict=True):
        memory, move = policy.act(np, memory, history, noise)
        history = history.extended(reading, move)
        moves.append(move)
    return np.array(moves)


def test_a_drawn_sensor_reaches_the_actor_only_through_the_rewards():
    harness = Harness("pointmass", features="raw", episode_steps=99, **DRAWN)
    start = harness.rollout_state._replace(steps_left=jnp.full(8, 99))
    other = start._replace(feedback=start.feedback._replace(lots=1 - start.feedback.lots))
    (end, first), (_, second) = harness.run(start), harness.run(other)
    np.testing.assert_array_equal(end.feedback.lots, start.feedback.lots)
    np.testing.assert_array_equal(first.sample[0], second.sample[0])
    assert np.abs(first.sample[5] - second.sample[5]).max(axis=-1).min() > 1e-4
    for trajectory in (first, second):  # a policy that has never seen the lots acts the same
        readings, noises = np.asarray(trajectory.inputs[1:, :, 0]), harness.draws.action_noise[:-1]
        moves = replayed(harness.policy(), readings, np.asarray(noises))
        np.testing.assert_allclose(moves, np.clip(trajectory.sample[:-1], -1, 1), atol=1e-4)

    lots = np.stack([harness.run()[0].feedback.lots, start.feedback.lots])
    assert len(np.unique(lots)) == lots.size  # each reset, environment and fault has its own


def test_a_repeated_action_is_paid_at_every_step_and_an_agent_repeats_it_alike():
    harness = Harness("pointmass", features="raw", action_repeat=3, reward_delay=1)
    assert harness.config.batch_size == 8 * 12 * 3
    _, trajectory = harness.run(harness.rollout_state._replace(steps_left=jnp.full(8, 14)))
    assert trajectory.done[4].all() and not trajectory.done[:4].any()
    moves = np.repeat(np.clip(trajectory.sample[:5], -1, 1), 3, axis=0)[:14]
    offsets = np.asarray(trajectory.observation[0]) + moves.cumsum(axis=0)
    rewards = np.exp(-np.linalg.norm(offsets, axis=-1))
    np.testing.assert_allclose(trajectory.episode_return[4], rewards.sum(axis=0), rtol=1e-4)
    np.testing.assert_allclose(trajectory.reward[4], rewards[12:].mean(axis=0), rtol=1e-4)

    late = np.concatenate([np.zeros((1, 8), np.float32), rewards[:-1]])
    noises = np.repeat(np.array(harness.draws.action_noise[:5]), 3, axis=0)[:14]
    noises[1::3] = 9  # between decisions it is not used
    np.testing.assert_allclose(replayed(harness.policy(), late, noises), moves, atol=1e-4)


def test_a_termination_ends_a_repeated_action():
    harness = Harness("pointmass", features="raw", action_repeat=3, cutoff=1e-3)
    _, trajectory = harness.run()
    offsets = trajectory.observation + np.clip(trajectory.sample, -1, 1)
    first = np.exp(-np.linalg.norm(offsets, axis=-1))
    assert trajectory.done.all()
    np.testing.assert_allclose(trajectory.episode_return, first, rtol=1e-4)
    np.testing.assert_allclose(trajectory.reward, first / 3, rtol=1e-4)

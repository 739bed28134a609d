import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from rwojax.core.history import History
from rwojax.rl import ppo, rollout
from rwojax.rl.learner import Learner
from rwojax.rl.rollout import RolloutState, initial_carry
from rwojax.rl.types import Layout
from rwojax.training import assembly
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for
from rwojax.training.program import Program

SMALL = {"envs": 8, "window": 12, "minibatches": 1, "memory_size": 8, "hidden_size": 8}
KEYS = jax.random.split(jax.random.key(1), 8)


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    """These programs run for a dozen steps, so compiling them is nearly all of the cost."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def lasting(steps, state):
    """`state`, with episodes that time out after so many more `steps`."""
    if "steps_left" in state._fields:
        return state._replace(steps_left=jnp.broadcast_to(jnp.int32(steps), 8))
    inner = "env" if isinstance(state, RolloutState) else "inner"
    return state._replace(**{inner: lasting(steps, getattr(state, inner))})


class Harness:
    """One window of a real run, with weights large enough for every input to matter."""

    def __init__(self, task, **settings):
        self.config = config_for({"task": task, "recipe": "ppo", **SMALL, **settings})
        self.program = program = Program(self.config, Parts(), None, Layout())
        self.ppo, self.network = program.algorithm, program.agent.network
        state = jax.jit(program.init)(program.env_params, jax.random.key(0))
        rng = np.random.default_rng(0)
        self.params = jax.tree.map(
            lambda leaf: np.float32(rng.normal(0, 0.4, leaf.shape)), state.learner.params
        )
        self.state = lasting(5, state.rollout)
        self.draws = jax.jit(rollout.draw, static_argnums=(1, 2))(KEYS, 12, program.agent.move_size)
        self.hparams = assembly.hyperparams(self.config).at(0)
        self._run = jax.jit(lambda *given: self.play(program.env(program.env_params), *given))

    def play(self, env, state, draws):
        fixed = self.program.agent, self.ppo.window, Layout(), self.params, self.hparams.dither
        return rollout.rollout(env, *fixed, state, draws)

    def policy(self):
        return self.program.policy(Learner(self.params, None, 0))

    def run(self, state=None, draws=None):
        return self._run(state or self.state, draws or self.draws)

    def values(self, steps):
        """Those of the states before each step, and of those that it led to."""
        value = self.network.value(self.params, steps.hidden, steps.state)
        return value, jax.jit(self.ppo.next_values)(self.params, steps, value)


@pytest.fixture(scope="module")
def pointmass():
    return Harness("pointmass", episode_steps=20, features="raw", reward_delay=0)


def test_a_time_out_bootstraps_from_the_final_input_and_the_memory_before_the_reset(pointmass):
    steps, unbroken = pointmass.run()[1], pointmass.run(lasting(99, pointmass.state))[1]
    (value, next_value), expected = pointmass.values(steps), pointmass.values(unbroken)[0][5]
    assert steps.timed_out[4].all() and steps.done.sum() == 8
    np.testing.assert_allclose(next_value[4], expected, atol=1e-5)
    assert np.abs(next_value[4] - value[5]).min() > 1e-3
    others = np.delete(np.arange(11), 4)
    np.testing.assert_array_equal(next_value[others], value[others + 1])


def test_every_time_out_in_a_window_bootstraps():
    harness = Harness("pointmass", episode_steps=3, features="raw")
    _, steps = harness.run(lasting(jnp.arange(1, 9), harness.state))
    assert set(steps.timed_out.sum(axis=0).tolist()) == {2, 3, 4}
    value, next_value = harness.values(steps)
    np.testing.assert_array_equal(next_value[:-1] != value[1:], steps.timed_out[:-1])
    assert len(np.unique(next_value[steps.timed_out])) == steps.timed_out.sum()


def test_a_termination_does_not_bootstrap():
    harness = Harness("pointmass", cutoff=1e-6, features="raw")
    _, steps = harness.run(lasting(1, harness.state))
    assert steps.terminated.all() and not harness.values(steps)[1].any()


def test_changing_episode_one_leaves_episode_two_unchanged():
    harness = Harness("pointmass", episode_steps=20, reward_delay=2, reward_dropout=0.3)
    other = harness.draws._replace(action_noise=harness.draws.action_noise.at[:5].multiply(-1))
    first, second = harness.run()[1], harness.run(draws=other)[1]
    assert not np.allclose(first.inputs[4], second.inputs[4])
    np.testing.assert_array_equal(first.inputs[5:], second.inputs[5:])
    np.testing.assert_array_equal(first.sample[5:], second.sample[5:])


def test_the_memory_carries_an_input_on_to_later_steps(pointmass):
    """Raw inputs hold only the last step, so anything older comes through the memory."""
    _, steps = pointmass.run(lasting(99, pointmass.state))
    changed, first = steps.inputs.at[0].add(1.0), pointmass.state.carry.memory
    unroll = jax.jit(
        lambda inputs: pointmass.network.unroll(pointmass.params, first, inputs, steps.done)
    )
    np.testing.assert_allclose(unroll(steps.inputs), steps.hidden, atol=1e-5)
    assert np.abs(unroll(changed)[3] - steps.hidden[3]).max(axis=-1).min() > 1e-4


def test_log_probabilities_use_the_raw_sample_and_the_rest_the_clipped_one(pointmass):
    _, steps = pointmass.run()
    clipped = np.clip(steps.sample[:4], -1, 1)
    assert (clipped != steps.sample[:4]).any()
    np.testing.assert_allclose(np.diff(steps.state[:5], axis=0), clipped, atol=1e-6)
    np.testing.assert_allclose(steps.inputs[1:5, :, 1:], clipped, atol=1e-6)
    mean, std, _ = pointmass.network.distribution(pointmass.params, steps.hidden)
    expected = scipy.stats.norm.logpdf(steps.sample, mean, std + pointmass.hparams.dither)
    np.testing.assert_allclose(steps.log_prob, expected.sum(axis=-1), atol=1e-4)


def test_the_reward_input_is_the_unscaled_reward_and_blank_at_first(pointmass):
    _, steps = pointmass.run()
    np.testing.assert_array_equal(steps.inputs[1:5, :, 0], steps.reward[:4])
    assert not steps.inputs[0].any() and not steps.inputs[5].any()


def test_a_corrupted_reward_reaches_the_policy_alone():
    _, steps = Harness("pointmass", features="raw", reward_noise=0.1).run()
    true = np.exp(-np.linalg.norm(steps.state[1:5], axis=-1))
    np.testing.assert_allclose(steps.reward[:4], true, atol=1e-6)
    assert np.std(steps.inputs[1:5, :, 0] - true) == pytest.approx(0.1, rel=0.4)


def test_the_ratio_is_one_before_the_first_step_also_in_mid_episode(pointmass):
    before, _ = pointmass.run()
    assert np.abs(before.carry.memory.cell).min() > 0
    _, steps = pointmass.run(lasting(jnp.arange(1, 9), before))
    params, hparams = pointmass.params, pointmass.hparams

    def divergence():
        batch = pointmass.ppo.make_batch(hparams, params, before.carry.memory, steps)
        forgetful = batch._replace(memory=jax.tree.map(jnp.zeros_like, batch.memory))
        losses = (pointmass.ppo.loss(params, hparams, each) for each in (batch, forgetful))
        return [metrics["approx_kl"] for _, metrics in losses]

    exact, without_memory = jax.jit(divergence)()
    assert abs(exact) < 1e-6 < 1e-4 < without_memory


def test_guidance_adds_the_weighted_squared_error_to_the_expert_s_move():
    harness = Harness("pointmass", features="raw", guidance_weight=3, guidance_final=3)
    _, steps = harness.run()
    params, hparams = harness.params, harness.hparams
    batch = jax.jit(harness.ppo.make_batch)(hparams, params, harness.state.carry.memory, steps)
    loss = jax.jit(
        lambda weight: harness.ppo.loss(params, hparams._replace(guidance_weight=weight), batch)[0]
    )
    mean = harness.network.distribution(params, steps.hidden).mean
    error = np.mean((mean - np.clip(-steps.state, -1, 1)) ** 2)
    np.testing.assert_allclose(loss(hparams.guidance_weight) - loss(0.0), 3 * error, rtol=1e-3)


def test_minibatches_deal_out_whole_environments_alike_on_any_number_of_devices():
    keys = jax.random.split(jax.random.key(0), 24)
    members = np.asarray(ppo.deal_minibatches(keys, 2, 4))
    for epoch in members.reshape(2, -1):
        assert sorted(epoch) == list(range(24))
    assert not np.array_equal(members[:4], members[4:])
    halves = [ppo.deal_minibatches(keys[first : first + 12], 2, 4) + first for first in (0, 12)]
    np.testing.assert_array_equal(np.hstack(halves), members)


@dataclasses.dataclass
class ScriptedRewards:
    """A stand-in environment: its rewards follow the step's key, and its state is `shift`ed."""

    env: object
    shift: float

    def reset_env(self, key, params):
        observation, state = self.env.reset_env(key, params)
        return observation + self.shift, state

    def step_env(self, key, state, action, params):
        observation, state, _, terminated, info = self.env.step_env(key, state, action, params)
        return observation + self.shift, state, jax.random.uniform(key), terminated, info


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
    task = harness.program.task

    @jax.jit
    def samples(shift):
        source = ScriptedRewards(task.make_env()[0], shift)
        env = assembly.make_env(harness.config, task, source, 5, harness.program.env_params)
        keys = jax.random.split(jax.random.key(shift), 8)  # other starts, other tracks
        state = RolloutState(env.reset(keys), initial_carry(harness.program.agent, 8))
        steps = harness.play(env, state, harness.draws)[1]
        return steps.sample, steps.state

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
    start = lasting(99, harness.state)
    feedback = start.env.feedback._replace(lots=1 - start.env.feedback.lots)
    other = start._replace(env=start.env._replace(feedback=feedback))
    (end, first), (_, second) = harness.run(start), harness.run(other)
    np.testing.assert_array_equal(end.env.feedback.lots, start.env.feedback.lots)
    np.testing.assert_array_equal(first.sample[0], second.sample[0])
    assert np.abs(first.sample[5] - second.sample[5]).max(axis=-1).min() > 1e-4
    for trajectory in (first, second):  # a policy that has never seen the lots acts the same
        readings, noises = np.asarray(trajectory.inputs[1:, :, 0]), harness.draws.action_noise[:-1]
        moves = replayed(harness.policy(), readings, np.asarray(noises))
        np.testing.assert_allclose(moves, np.clip(trajectory.sample[:-1], -1, 1), atol=1e-4)

    lots = np.stack([harness.run()[0].env.feedback.lots, start.env.feedback.lots])
    assert len(np.unique(lots)) == lots.size  # each reset, environment and fault has its own


def test_a_repeated_action_is_paid_at_every_step_and_an_agent_repeats_it_alike():
    harness = Harness("pointmass", features="raw", action_repeat=3, reward_delay=1)
    assert harness.config.batch_size == 8 * 12 * 3
    _, trajectory = harness.run(lasting(14, harness.state))
    assert trajectory.done[4].all() and not trajectory.done[:4].any()
    moves = np.repeat(np.clip(trajectory.sample[:5], -1, 1), 3, axis=0)[:14]
    offsets = np.asarray(trajectory.state[0]) + moves.cumsum(axis=0)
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
    offsets = trajectory.state + np.clip(trajectory.sample, -1, 1)
    first = np.exp(-np.linalg.norm(offsets, axis=-1))
    assert trajectory.done.all()
    np.testing.assert_allclose(trajectory.episode_return, first, rtol=1e-4)
    np.testing.assert_allclose(trajectory.reward, first / 3, rtol=1e-4)

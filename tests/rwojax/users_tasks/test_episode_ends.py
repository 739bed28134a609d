"""Where the episodes of users' gymnax and Brax environments end, and how."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments.environment import EnvParams
from gymnax.wrappers.purerl import GymnaxWrapper, LogWrapper

import rwojax
from rwojax.core.user_code import with_names
from rwojax.envs.registries import make_adapter
from rwojax.policies.controller import Controller
from rwojax.rl import rollout
from rwojax.rl.types import Layout
from rwojax.training.parts import Parts
from rwojax.training.planning import config_for
from rwojax.training.program import Program


@pytest.fixture(autouse=True)
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def tasks():
    import user_tasks

    return user_tasks


def ending(make):
    """The length of an idle episode, whether it terminated, and its last observation."""
    env = make_adapter("task", make)
    key, action = jax.random.key(0), jnp.full(env.bounds.low.shape, 0.01)

    def step(last):
        observation, state, _, terminated, _ = env.step_env(key, last[1], action, env.params)
        return last[0] + 1, state, terminated, observation

    def going(last):
        return ~last[2] & ~env.is_truncated(last[1], env.params)

    first, state = jax.jit(env.reset_env)(key, env.params)
    length, _, terminated, last = jax.lax.while_loop(going, step, (0, state, False, first))
    # Each of these environments drifts by 0.2 of the action a step.
    assert np.allclose(last, first + 0.002 * length, atol=1e-3), "not the last observation"
    return int(length), bool(terminated)


class Impatient(GymnaxWrapper):
    def step(self, *arguments):
        observation, state, reward, terminated, truncated, info = self._env.step(*arguments)
        return observation, state, reward, terminated, truncated | (state.time >= 20), info


@pytest.mark.parametrize(("task", "steps"), [("own_limit", 20), ("brax_long", 3000)])
def test_an_evaluation_lasts_as_long_as_the_environment_says(task, steps):
    result = rwojax.evaluate(f"user_tasks:{task}:idle", episodes=2)
    assert result.per_episode["length"].tolist() == [steps, steps]
    assert result.mean_return == pytest.approx(steps, rel=0.002)


def test_gymnax_time_outs_are_found_through_wrappers_and_past_the_parameters(tasks):
    class Falling(tasks.OwnLimit):
        def step_env(self, *arguments):
            observation, state, reward, _, info = super().step_env(*arguments)
            return observation, state, reward, state.time >= 20, info

    assert ending(lambda: Impatient(tasks.Homing())) == (20, False)
    assert ending(lambda: LogWrapper(tasks.OwnLimit())) == (20, False)
    assert ending(lambda: (tasks.OwnLimit(), EnvParams())) == (20, False)
    assert ending(Falling) == (20, False)  # it reports its limit as a termination too
    with pytest.raises(rwojax.InputError, match="at least 2"):
        make_adapter("task", lambda: (tasks.Homing(), EnvParams()))


def test_brax_time_outs_are_no_terminations_and_keep_their_last_observation(tasks):
    from brax import envs
    from brax.envs.wrappers.training import EpisodeWrapper

    drift = tasks._brax(50).unwrapped

    class Clocked(envs.Wrapper):
        """It has no `episode_length`, and ends with the flag that it is given."""

        flag = "time_out"

        def reset(self, rng):
            return self.env.reset(rng).replace(info={"clock": 0, self.flag: jnp.zeros(())})

        def step(self, state, action):
            done = jnp.float32(state.info["clock"] >= 1199)
            info = state.info | {"clock": state.info["clock"] + 1, self.flag: done}
            return self.env.step(state, action).replace(done=done, info=info)

    class Falling(Clocked):
        flag = "fell"

    assert ending(lambda: envs.Wrapper(tasks._brax(50))) == (50, False)
    assert ending(lambda: Clocked(drift)) == (1200, False)
    assert ending(lambda: EpisodeWrapper(Falling(drift), 1200, 1)) == (1200, True)
    assert make_adapter("task", tasks.brax_short).params.max_steps_in_episode == 50
    repeated = make_adapter("task", lambda: envs.create("drift", 50, action_repeat=4))
    assert repeated.params.max_steps_in_episode == math.ceil(50 / 4)


@pytest.mark.parametrize("kind", ["gymnax", "brax"])
def test_training_bootstraps_each_time_out_from_the_last_observation(tasks, kind):
    make = tasks.own_limit if kind == "gymnax" else lambda: tasks._brax(20)
    sizes = {"envs": 4, "window": 48, "minibatches": 1, "hidden_size": 8}
    config = config_for(with_names({"task": make, "observe": "state", **sizes}))
    program = Program(config, Parts(), None, Layout())
    agent, ppo, env = program.agent, program.algorithm, program.env(program.env_params)

    @jax.jit
    def window(keys):
        params = jax.tree.map(lambda leaf: leaf + 0.1, program.first_learner(keys[0]).params)
        start = rollout.RolloutState(env.reset(keys), rollout.initial_carry(agent, 4))
        draws = rollout.draw(keys, 48, 2)
        steps = rollout.rollout(env, agent, ppo.window, Layout(), params, 0.1, start, draws)[1]
        last = steps.state + 0.2 * steps.sample.clip(-1, 1)
        # A privileged critic with no memory reads the state alone.
        value = agent.network.value(params, steps.hidden, last)
        return steps.timed_out, ppo.next_values(params, steps, 0 * value), value

    done, end_value, value = map(np.asarray, window(jax.random.split(jax.random.key(0), 4)))
    assert np.flatnonzero(done.any(axis=1)).tolist() == [19, 39] and done.sum() == 8
    np.testing.assert_allclose(end_value[done], value[done], atol=1e-4)


@pytest.mark.parametrize("observe", ["state", "reward"])
def test_a_reward_that_is_not_finite_is_reported_with_its_episode_and_step(tasks, observe):
    @dataclasses.dataclass(frozen=True)
    class Homer(Controller):
        """A stand-in for a trained policy. From the state, it is at the goal within 5 steps."""

        task: object
        observe: str

        def act(self, xp, memory, seen, noise):
            return memory, xp.clip(-5 * seen, -1, 1) if observe == "state" else 0 * noise

    class Overflowing(tasks.Homing):
        def pay(self, state):
            return jnp.where(state.time == 7, jnp.inf, 1.0)

    policy = Homer(rwojax.load_policy("user_tasks:homing:idle").task, observe)
    target, message = {
        "state": (tasks.late_nan, "step [1-5] of episode 1: The reward is NaN"),
        "reward": (Overflowing, "step 7 of episode 1: The reward is infinite"),
    }[observe]
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.evaluate(policy, target, episodes=3)

"""Gymnasium environments in the forms that other people write them."""

import contextlib
import itertools
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest

import rwojax
from rwojax.core.errors import InputError
from rwojax.envs.env_pool import EnvPool
from rwojax.evaluation.targets import open_target
from rwojax.evaluation.vector_env import VectorEnv
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.tasks.registry import get_task

_NUMBERS = itertools.count()


def altered(change, base="Seek"):
    """The id of a target whose `step` returns `change(episode, step, *results)`."""
    import user_envs

    class Altered(getattr(user_envs, base)):
        episode = 0

        def reset(self, **options):
            self.episode, self.steps = self.episode + 1, 0
            return super().reset(**options)[0], {"state": self.offset}

        def step(self, action):
            self.steps += 1
            return change(self.episode, self.steps, *super().step(action))

    gym.register(name := f"Altered{next(_NUMBERS)}-v0", Altered, max_episode_steps=100)
    return name


def summary(target):
    found = rwojax.evaluate("pointmass", target, episodes=1).to_dict()
    return found | {"target": None}


def pooled(target, steps=3, processes=1):
    """The outcomes that distilling and estimating would be given."""
    task = get_task("pointmass")
    env = open_target(target, task, {}, "pixels")
    pool = EnvPool(env, ObservationSpec.of(env.observation_space), 2, processes, 2)
    with contextlib.closing(pool):
        episodes = VectorEnv(pool, task, 2, np.random.default_rng(0))
        return [episodes.step(np.zeros((2, 2), np.float32)) for _ in range(steps)]


FORMS = {
    "ArrayReward": None,
    "OwnInfo": None,
    "arrays": lambda _, __, seen, paid, *rest: (seen, [[paid]], np.zeros(1), np.array([False]), {}),
    "objects": lambda _, __, seen, paid, *rest: (seen, Fraction(paid), 0, None, None),
    "ragged": lambda *all_: (*all_[2:6], {"state": [1, [2, 3]], "laps": 3, "collided": True}),
    "texts": lambda *all_: (*all_[2:6], {"state": ["1", "2"], "distance": 1.0}),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_types_and_a_foreign_info_change_nothing(form):
    target = altered(FORMS[form]) if FORMS[form] else f"user_envs:{form}-v0"
    control = summary("user_envs:Seek-v0")
    assert control["mean_return"] == pytest.approx(97, abs=2) and summary(target) == control
    np.testing.assert_equal(pooled(target), pooled("user_envs:Seek-v0"))


def test_a_foreign_state_is_not_judged_as_ours():
    class Pole(gym.Env):
        action_space = observation_space = gym.spaces.Box(-1, 1, (1,))

        def reset(self, **options):
            return np.zeros(1), {}

        def step(self, action):
            return np.zeros(1), 1, True, False, {"state": np.arange(5)}

    gym.register("Pole-v0", Pole)
    assert set(rwojax.evaluate("cartpole", "Pole-v0", episodes=1).per_episode) == {
        "return",
        "length",
    }


@pytest.mark.parametrize("reward", [np.ones(2), "1", None, {}])
def test_a_reward_that_is_not_one_number_is_refused(reward):
    target = altered(lambda _, __, seen, paid, *rest: (seen, reward, *rest))
    for play in (summary, pooled):
        with pytest.raises(InputError, match="reward must be one number"):
            play(target)


@pytest.mark.parametrize("command", ["eval", "distill", "estimate"])
def test_the_old_gym_interface_is_named(rwo, command, tmp_path):
    import user_envs

    resets = {
        "NoSeed": lambda self: np.zeros(2),
        "NoInfo": lambda self, **options: np.zeros(2),
    }
    for name, reset in resets.items():
        if f"{name}-v0" not in gym.registry:
            gym.register(f"{name}-v0", type(name, (user_envs.Seek,), {"reset": reset}))
    options = ["--predict=reward"] * (command == "estimate")
    for target in ("user_envs:FourValues-v0", "NoSeed-v0", "NoInfo-v0"):
        done = rwo(command, "pointmass", "--target", target, *options)
        assert done.returncode == 2 and "old Gym interface" in done.stderr
    assert not list(tmp_path.rglob("run.json"))


def test_a_workers_refusal_reaches_the_user():
    env = open_target("user_envs:FourValues-v0", get_task("pointmass"), {}, "pixels")
    pool = EnvPool(env, ObservationSpec.of(env.observation_space), 2, 2, 2)
    pool._worker._envs[0] = gym.make("user_envs:Seek-v0")  # only the worker's copy is old
    with contextlib.closing(pool), pytest.raises(InputError, match="old Gym interface"):
        pool.reset(np.ones(2, bool), np.arange(2))
        pool.step(np.zeros((2, 2)))


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("policy", ["pointmass", "pointmass-state", "pointmass:idle", None])
def test_a_reward_that_is_not_finite_is_reported_with_its_episode_and_step(policy, value):
    def change(episode, step, seen, paid, *rest):
        return (seen * value, value, *rest) if (episode, step) == (2, 7) else (seen, paid, *rest)

    # In the pool, each of two copies has had an episode before.
    with pytest.raises(InputError, match=f"step 7 of episode {2 if policy else 3}: The reward is"):
        if policy:
            rwojax.evaluate(policy, altered(change), episodes=3)
        else:
            pooled(altered(change), steps=107)


def test_a_state_that_is_told_only_at_first_cannot_be_estimated(small, tmp_path):
    target = altered(lambda *all_: all_[2:])
    with pytest.raises(InputError, match="at every step"):
        rwojax.estimate("pointmass", target, predict="state", out=tmp_path, progress=False, **small)


def test_estimating_a_users_task_asks_for_a_driver(rwo):
    done = rwo("estimate", "gymnax:Pendulum-v1", "--target", "Pendulum-v1")
    assert done.returncode == 2 and "--driver" in done.stderr and "Unknown" not in done.stderr
    done = rwo("estimate", "pointmass", "--target", "pixels", "--driver", "car")
    assert done.returncode == 2 and "one is for car" in done.stderr


def test_wrappers_that_json_cannot_describe_are_made_again_by_the_entry_point():
    import user_envs

    def make():
        return gym.wrappers.TransformReward(user_envs.Seek(), lambda reward: 5.0)

    gym.register("Transformed-v0", make)
    assert pooled("Transformed-v0")[0].reward.tolist() == [5, 5]

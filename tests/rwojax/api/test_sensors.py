"""Drawn sensors in evaluations and in teachers, and the notice of an unfamiliar one."""

import dataclasses
import warnings

import numpy as np
import pytest

import rwojax
from rwojax.core.conditions import Conditions
from rwojax.core.ranges import Range
from rwojax.evaluation.training_sensor import warn_if_untrained_for
from rwojax.evaluation.vector_env import Outcome
from rwojax.policies.controller import Controller
from rwojax.students.teacher import Teacher


@dataclasses.dataclass(frozen=True)
class Waiting(Controller):
    """Stands still until a reading comes, and then flees. So its return counts the delay."""

    task: object
    observe = "reward"

    def act(self, xp, memory, seen, noise):
        return memory, xp.ones(1) * (seen.reward > 0)


@pytest.mark.parametrize("target", ["source", "pixels"])
def test_each_episode_draws_its_own_sensor_and_the_true_reward_is_scored(target):
    waiting = Waiting(rwojax.load_policy("pointmass-1d:idle").task)

    def returns(**sensor):
        return rwojax.evaluate(waiting, target, episodes=8, **sensor).returns

    early, late = returns(reward_gain=5, reward_delay=9), returns(reward_delay=10)
    drawn = returns(reward_gain="2..3", reward_delay=(9, 10))
    was_early, was_late = np.isclose(drawn, early), np.isclose(drawn, late)
    assert (was_early ^ was_late).all() and was_early.any() and was_late.any()


def test_a_teacher_draws_anew_only_where_an_episode_has_ended():
    sensor = Conditions(reward_gain=Range(1.0, 2.0))
    teacher = Teacher(rwojax.load_policy("pointmass"), 2, sensor, np.random.default_rng(0))
    gains = []
    for done in ([False, False], [False, True], [False, False]):
        outcome = Outcome._make([None] * len(Outcome._fields))
        teacher.record(np.zeros((2, 2)), outcome._replace(reward=np.ones(2), done=np.array(done)))
        gains.append(teacher.feedback.history.reward)
    assert gains[0][0] == gains[2][0] and gains[0][1] != gains[2][1]
    assert all(1 < gain < 2 for gain in (*gains[0], *gains[2]))


def test_an_evaluation_says_when_the_sensor_is_not_the_one_trained_for(rwo):
    with pytest.warns(UserWarning, match="trained with reward_delay=0, .* with reward_delay=1"):
        rwojax.evaluate("pointmass", "pixels", episodes=1, reward_delay=1)
    robust = rwojax.load_policy("pointmass-robust")
    with pytest.warns(UserWarning, match=r"reward_gain=0\.9\.\.1\.1, .* reward_gain=0\.8\.\.1"):
        warn_if_untrained_for(robust, Conditions(reward_gain=Range(0.8, 1.0)))
    noisy = dataclasses.replace(robust, provenance={"config": {"reward_noise": 0.01}})
    with pytest.warns(UserWarning, match=r"reward_noise=0\.01, .* reward_noise=0\.0\."):
        warn_if_untrained_for(noisy, Conditions())
    with warnings.catch_warnings(action="error"):
        warn_if_untrained_for(robust, Conditions())
        warn_if_untrained_for(robust, Conditions(reward_delay=Range(1, 3), reward_gain=0.9))

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.feedback import Feedback


def readings(rewards, **settings):
    conditions, rng = Conditions(**settings), np.random.default_rng(0)
    feedback, result = Feedback.initial(np, conditions, 1), []
    for reward in rewards:
        draws = rng.standard_normal(), rng.random()
        feedback = feedback.after(np, conditions, np.zeros(1), reward, draws)
        result.append(float(feedback.history.reward))
    return np.array(result)


@given(st.lists(st.floats(-1, 1, width=32), max_size=20), st.integers(0, 5))
def test_a_delay_shifts_the_rewards_and_changes_none(rewards, delay):
    expected = ([0.0] * delay + rewards)[: len(rewards)]
    np.testing.assert_array_equal(readings(rewards, reward_delay=delay), expected)


def test_noise_has_the_given_size_and_is_rounded_afterwards():
    assert readings([0.5] * 4000, reward_noise=0.01).std() == pytest.approx(0.01, rel=0.05)
    assert set(readings([0.6] * 200, reward_noise=0.03, reward_quantum=0.25)) == {0.5, 0.75}


def test_a_dropped_reading_repeats_the_last_one():
    rewards = np.arange(1.0, 4001)
    seen = readings(rewards, reward_dropout=0.3)
    dropped = seen != rewards
    assert dropped.mean() == pytest.approx(0.3, abs=0.03)
    np.testing.assert_array_equal(seen[dropped], np.r_[0, seen[:-1]][dropped])


@pytest.mark.parametrize("correlation", [0.9, -0.5])
def test_correlated_noise_has_its_size_from_the_first_step(correlation):
    sensor = Conditions(reward_noise=0.01, reward_correlation=correlation)
    feedback, rng, seen = Feedback.initial(np, sensor, 1, (4000,)), np.random.default_rng(0), []
    for _ in range(10):
        feedback = feedback.after(np, sensor, np.zeros(1), 0.0, (rng.standard_normal(4000), 0.0))
        seen.append(feedback.history.reward)
    np.testing.assert_allclose(np.std(seen, axis=1), 0.01, rtol=0.05)
    np.testing.assert_allclose(np.corrcoef(seen)[0, :4], correlation ** np.arange(4), atol=0.04)


@pytest.mark.parametrize(("level", "missed"), [(0.9, 0), (0.6, 0.5), (-5, 0.85)])
def test_blur_misses_more_of_a_change_where_the_reward_is_lower(level, missed):
    blur = {"reward_blur_below": 0.8, "reward_blur_span": 0.4}
    seen = readings([level] * 3 + [level + 0.01] * 60, **blur)
    expected = level + 0.01 * np.array([0, 1 - missed, 1])
    np.testing.assert_allclose(seen[[2, 3, -1]], expected, atol=1e-4)


def test_a_blur_needs_its_span():
    with pytest.raises(InputError, match="reward_blur_span"):
        Conditions(reward_blur_below=0.8)

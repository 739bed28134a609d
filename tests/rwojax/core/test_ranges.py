import json
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rwojax
from rwojax.config.schema import command_for
from rwojax.core.conditions import DRAWN_SETTINGS, Conditions
from rwojax.core.feedback import Feedback
from rwojax.core.settings import checked


def sensor(**values):
    return Conditions(**checked(Conditions, values))


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=2, unique=True).map(sorted))
def test_every_spelling_of_a_range_gives_its_ends(ends):
    low, high = ends
    texts = [f"{low}..{high}", f"{low}:{high}", f"[{low}, {high}]", f" ( {low},{high} ) "]
    for value in (*texts, ends, tuple(ends), np.array(ends)):
        assert sensor(reward_offset=value).reward_offset == (low, high)
    stored = json.loads(json.dumps(sensor(reward_offset=ends).reward_offset))
    word = shlex.split(command_for({"task": "car", "reward_offset": stored}))[-1]
    assert sensor(reward_offset=word.partition("=")[2]).reward_offset == (low, high)


def test_a_range_of_one_value_is_that_value():
    assert sensor(reward_delay="2..2", reward_gain=[1, 1]) == Conditions(reward_delay=2)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        *((name, "3..1", "reversed") for name in DRAWN_SETTINGS),
        ("reward_noise", "-0.1..0.1", "from 0 to"),
        ("reward_delay", [-1, 2], "from 0 to 100"),
        ("reward_delay", "0..101", "from 0 to 100"),
        ("reward_delay", "0..1.5", "whole number"),
        ("reward_gain", "-1..1", "from 0.001"),
        ("reward_gain", 0, "from 0.001"),
        ("reward_offset", "0..inf", "1,000,000"),
        ("reward_offset", [0, float("nan")], "1,000,000"),
        ("reward_gain", [0.9, 1, 1.1], "two ends"),
        ("reward_gain", [[1], [1, 2]], "a number"),
        ("reward_noise", "0,02", "low..high"),  # a decimal comma, or a range?
        ("reward_noise", "0...5", "low..high"),  # to 5, or to 0.5?
        ("reward_noise", "0-0.02", "low..high"),
        ("reward_dropout", "0..0.1", "a number"),
    ],
)
def test_a_bad_range_is_refused_by_name(name, value, cause):
    with pytest.raises(rwojax.InputError, match=f"{name}.*{cause}"):
        sensor(**{name: value})


def readings(conditions, rewards, lots, normal=0.0):
    """[T, N] for `rewards` [T]."""
    count = len(lots)
    feedback, rows = Feedback.initial(np, conditions, 1, (count,), lots), []
    for reward in rewards:
        draws = np.full(count, normal), np.ones(count)
        feedback = feedback.after(
            np, conditions, np.zeros((count, 1)), np.full(count, reward), draws
        )
        rows.append(feedback.history.reward)
    return np.array(rows)


def test_gain_comes_before_offset_and_noise_and_all_before_the_delay():
    fixed = sensor(reward_gain=2, reward_offset=-1, reward_noise=0.5, reward_delay=1)
    assert readings(fixed, [3, 4, 5], np.zeros((1, 0)), normal=1)[:, 0].tolist() == [0, 5.5, 7.5]


@given(st.lists(st.floats(0, 1, width=32), min_size=4, max_size=4))
def test_a_drawn_sensor_is_the_fixed_one_that_its_lots_stand_for(lots):
    drawn = sensor(
        reward_gain="0.5..2", reward_offset="-1..1", reward_noise="0..3", reward_delay="1..4"
    )
    values = 0.5 + 1.5 * lots[0], 2 * lots[1] - 1, 3 * lots[2], min(1 + int(4 * lots[3]), 4)
    fixed = sensor(**dict(zip(DRAWN_SETTINGS, values, strict=True)))
    found, expected = (readings(each, range(1, 9), [lots], 0.7) for each in (drawn, fixed))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_every_delay_of_a_range_is_as_likely():
    lots = np.random.default_rng(0).random((4000, 4))
    delays = (readings(sensor(reward_delay="0..3"), [1] * 5, lots) == 0).sum(axis=0)
    np.testing.assert_allclose(np.bincount(delays) / 4000, [0.25] * 4, atol=0.03)

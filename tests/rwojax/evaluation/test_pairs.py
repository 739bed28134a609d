"""Whether a difference between two contenders is real."""

import numpy as np
import pytest
from scipy import stats

from rwojax.evaluation.pairs import Pair

HARDNESS = np.random.default_rng(0).normal(100, 30, 40)


def returns(seed, gain=0.0, seeds=1):
    return HARDNESS + gain + np.random.default_rng(seed).normal(size=(seeds, len(HARDNESS)))


def test_pairing_finds_a_small_lead_among_episodes_that_differ_much():
    ours, theirs = returns(1, gain=-1), returns(2)
    pair = Pair.of("ours", ours, "theirs", theirs, 1)
    assert pair.interval == pytest.approx(stats.ttest_rel(ours[0], theirs[0]).confidence_interval())
    assert pair.real and stats.ttest_ind(ours[0], theirs[0]).pvalue > 0.5
    assert " less than theirs" in str(pair) and str(pair).endswith("That difference is real.")


def test_equals_are_seldom_told_apart_however_many_are_compared():
    alarms = [
        any(
            Pair.of("a", returns(5 * n + 9), "b", returns(5 * n + 10 + k), 4).real for k in range(4)
        )
        for n in range(300)
    ]
    assert 0.01 < np.mean(alarms) < 0.08


def test_a_lead_within_the_spread_of_the_seeds_may_be_chance():
    ours = returns(1, seeds=3) + np.array([[-3], [2], [7]])
    assert Pair.of("ours", ours.mean(axis=0)[None], "theirs", returns(2), 1).real
    assert str(Pair.of("ours", ours, "theirs", returns(2), 1)).endswith("That may be chance.")


def test_one_episode_or_equal_returns_tell_nothing():
    assert "One episode cannot tell" in str(Pair.of("a", np.ones((1, 1)), "b", np.zeros((1, 1)), 1))
    assert "earn the same" in str(Pair.of("a", returns(1), "b", returns(1), 1))
    assert not Pair.of("a", np.ones((1, 4)), "b", np.zeros((1, 4)), 1).real
    assert Pair.of("a", np.ones((1, 6)), "b", np.zeros((1, 6)), 1).real

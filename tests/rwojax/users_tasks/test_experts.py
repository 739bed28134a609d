"""The search for a user's expert, with controllers of known worth standing in for training."""

import dataclasses
import warnings

import numpy as np
import pytest

from rwojax.training import experts
from rwojax.training.planning import config_for


@dataclasses.dataclass
class Scored:
    score: float
    provenance: dict


@pytest.fixture
def search(monkeypatch):
    """Doing nothing scores -100."""
    monkeypatch.setattr(
        experts, "validation_returns", lambda who, *_: np.array([getattr(who, "score", -100)])
    )
    config = config_for({"task": "rails:make"})

    def run(scores, **settings):
        lengths = []

        def train(attempt, settings):
            lengths.append(settings.get("steps", 1000))
            return Scored(scores[attempt], {"step": lengths[-1]})

        found = experts.trained_expert(dataclasses.replace(config, **settings), train, print)
        return found.score, lengths

    return run


def test_it_trains_for_longer_until_that_gains_little_and_keeps_the_best(search):
    with warnings.catch_warnings(action="error"):
        assert search([-10, -9.5]) == (-9.5, [1000, 2000])
        assert search([-60, -10, -12]) == (-10, [1000, 2000, 4000])
        assert search([-120, -120, -10, -10]) == (-10, [1000, 2000, 4000, 8000])
        assert search([-60], expert_steps=50) == (-60, [50])


def test_a_score_that_is_no_number_is_refused(search):
    with pytest.raises(ValueError, match="state-based expert a reward that is NaN"):
        search([-10, float("nan"), -9])


def test_an_expert_that_cannot_be_trusted_gets_a_warning(search):
    with pytest.warns(UserWarning, match=r"After 8,000 steps.*still improving"):
        assert search([-80, -60, -40, -20])[0] == -20
    with pytest.warns(UserWarning, match="no better than doing nothing"):
        search([-120, -110, -105, -110])
    with pytest.warns(UserWarning, match=r"After 50 steps.*no better than doing nothing"):
        search([-120], expert_steps=50)

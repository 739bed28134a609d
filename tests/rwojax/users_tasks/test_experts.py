"""A user's expert: its stages, with controllers of known worth standing in, and its guidance."""

import dataclasses
import json
import signal
import warnings

import numpy as np
import pytest

import rwojax
from rwojax.core.errors import Stopped
from rwojax.runs import guide
from rwojax.runs.metrics_log import read_rows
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
    monkeypatch.setattr(experts, "FIRST_JAX_EXPERT_STEPS", 1000)
    config = config_for({"task": "rails:make"})

    def run(scores, **settings):
        lengths = []

        def train(attempt, settings):
            lengths.append(settings["steps"])
            return Scored(scores[attempt], {"step": lengths[-1]})

        found = experts.trained_expert(
            dataclasses.replace(config, **settings), config.make_task(), train, print
        )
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


TINY = {"envs": 8, "window": 4, "minibatches": 1, "memory_size": 8, "features": "raw", "devices": 1}
TINY |= {"progress": False}


def test_each_stage_goes_on_from_the_last(tmp_path, monkeypatch):
    usual = experts.expert_settings
    monkeypatch.setattr(experts, "expert_settings", lambda *given: usual(*given) | {"steps": 800})
    monkeypatch.setattr(experts, "STAGES", 2)
    with warnings.catch_warnings(action="ignore"):  # so short an expert is still improving
        rwojax.train(
            "rails:make", out=tmp_path, expert="fresh", steps=32, validation_episodes=0, **TINY
        )
    folder = tmp_path / "expert"
    record = json.loads((folder / "run.json").read_text())
    assert record["config"]["algorithm"] == "analytic"
    assert [each["step"] for each in record["resumes"]] == [800]
    assert [row["step"] for row in read_rows(folder)] == [400, 800, 1200, 1600]
    stages = [rwojax.load_policy(folder / f"stage-{number}.npz") for number in (1, 2)]
    assert [each.provenance["step"] for each in stages] == [800, 1600]


def test_one_lucky_validation_does_not_pass_the_expert():
    assert not guide.has_passed([1, 6, 2, 7, 5], 5)
    assert guide.has_passed([1, 6, 7, 2], 5)


def test_guidance_ends_once_the_policy_has_passed_its_expert_also_after_resuming(tmp_path):
    def runs_away(observation):
        return 1 + 5 * observation[0]

    def weights(name, **more):
        given = {"expert": runs_away, "steps": 256, "validation_episodes": 4, **TINY, **more}
        return rwojax.train("rails:make", out=tmp_path / name, **given).weights["mean.kernel"]

    def stop(row):
        if row["step"] == 128:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Stopped):
        weights("broken", callback=stop)
    ended = weights("whole")
    np.testing.assert_array_equal(weights("broken", resume=True), ended)
    assert np.abs(weights("kept", guidance_ends=False) - ended).max() > 1e-3

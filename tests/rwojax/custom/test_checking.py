import json

import jax
import numpy as np
import pytest

import rwojax
from rwojax.api import check
from rwojax.custom import reconstruction


@pytest.fixture(autouse=True)
def shorter_fit(monkeypatch):
    monkeypatch.setattr(reconstruction, "UPDATES", 200)
    monkeypatch.setattr(reconstruction, "TRAINING_EPISODES", 1024)


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(check, "reconstruction_errors", lambda *_: np.ones((3, 3)))


def warnings_of(report):
    return {finding.topic for finding in report.findings if not finding.ok}


def test_pointmass_passes_thanks_to_its_reward(rwo):
    done = rwo("check", "pointmass", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["passed"] and len(report["variables"]) == 2
    assert all(each["r2"] > max(0.9, each["r2_from_actions"]) for each in report["variables"])


def test_a_sparse_reward_gets_a_warning_though_its_action_cost_changes(rwo, no_fit):
    done = rwo("check", "rails:sparse")
    assert done.returncode == 0 and "blind" in done.stdout
    assert "warning  reward       sparse" in done.stdout


def test_a_dense_reward_that_says_nothing_of_the_state_gets_a_warning(rails):
    class Noisy(rails.Rail):
        def step_env(self, key, *arguments):
            observation, state, _, *rest = super().step_env(key, *arguments)
            return observation, state, jax.random.normal(key), *rest

    assert warnings_of(rwojax.check(Noisy)) == {"state"}


def test_randomness_from_numpy_and_a_reward_lost_in_its_offset_get_warnings(rails, no_fit):
    rng = np.random.default_rng(0)

    class Frozen(rails.Rail):
        def reset_env(self, key, params):
            state = super().reset_env(key, params)[1] | {"place": np.float32(rng.normal())}
            return self.see(state["place"]), state

    report = rwojax.check(lambda: Frozen(reward=lambda place, _: 1e5 - abs(place)))
    assert warnings_of(report) >= {"determinism", "starts", "precision"}


@pytest.mark.parametrize("command", ["check", "train"])
def test_a_discrete_action_space_is_refused_by_name(rwo, tmp_path, command):
    done = rwo(command, "gymnax:CartPole-v1")
    assert done.returncode == 2 and "CartPole-v1 has a Discrete action space" in done.stderr
    assert not list(tmp_path.iterdir())

import json

import jax
import numpy as np
import pytest

import rwojax
from rwojax.core.conditions import Conditions
from rwojax.profiling import measuring, reconstruction
from rwojax.profiling.exploring import Episodes
from rwojax.profiling.report import Direction, Variable, state_finding
from rwojax.tasks.features import FeatureMap, raw


@pytest.fixture(autouse=True)
def shorter_fit(monkeypatch):
    monkeypatch.setattr(reconstruction, "UPDATES", 200)
    monkeypatch.setattr(reconstruction, "TRAINING_EPISODES", 1024)


@pytest.fixture
def no_fit(monkeypatch):
    found = np.ones((3, 3)), Direction(1.0, 1.0, 0.0)
    monkeypatch.setattr(reconstruction, "reconstruction", lambda *_: found)
    monkeypatch.setattr(reconstruction, "EPISODE_STEPS", 2)


def warnings_of(report):
    return {finding.topic for finding in report.findings if not finding.ok}


def test_pointmass_passes_thanks_to_its_reward(rwo):
    done = rwo("check", "pointmass", "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["passed"] and len(report["variables"]) == 2
    assert all(each["r2"] > max(0.9, each["r2_from_actions"]) for each in report["variables"])


def test_where_random_moves_tell_little_of_an_instrument_the_tuner_is_tried(no_fit, monkeypatch):
    found = np.ones((3, 3)), Direction(0.3, 0.1, 0.1)
    monkeypatch.setattr(reconstruction, "reconstruction", lambda *_: found)
    report = rwojax.check("knobs:make")
    assert report.promising and "the shipped tuner scores" in str(report)


@pytest.mark.parametrize(("known", "blind", "ok"), [(0.3, 0.04, True), (0.3, 0.25, False)])
def test_a_small_share_suffices_if_the_rewards_give_most_of_it(known, blind, ok):
    assert state_finding([Variable("x", 1, 0, 0)], Direction(0.0, known, blind)).ok == ok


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


def test_unknowable_variables_that_no_policy_needs_get_no_warning_but_a_bad_sensor_does(rails):
    class Decorated(rails.Rail):
        """It shows two numbers that nothing reveals, in place of the constants."""

        def step_env(self, key, *arguments):
            observation, *rest = super().step_env(key, *arguments)
            return observation | {"still": jax.random.normal(key, (1, 2))}, *rest

    report = rwojax.check(Decorated)
    assert report.passed and np.median([each.r2 for each in report.variables]) < 0.1
    assert warnings_of(rwojax.check(Decorated, reward_noise=20)) == {"sensor", "state"}


def test_the_check_sees_rewards_through_the_sensor_and_holds_its_moves():
    reward = np.arange(1, 7, dtype=np.float32)[:, None]
    episodes = Episodes(np.ones((6, 1, 1), np.float32), reward, None, None, None)
    sensor = Conditions(reward_gain=10, reward_delay=1)
    inputs = reconstruction.policy_inputs(episodes, FeatureMap(raw), sensor, repeat=2, seed=0)
    assert inputs[:, 0, 0].tolist() == [5, 25, 45]


def test_a_gymnasium_task_is_checked_with_settings(rwo, no_fit, monkeypatch):
    import benches

    monkeypatch.setattr(measuring, "_SLOW_BUDGET", 200)
    settings = "--set=workers=1", "--set=reward_delay=1", "--set=epochs=3"
    done = rwo("check", "gymnasium:benches:Bead-v0", *settings)
    assert "does not depend on epochs" in done.stderr
    assert "Bead-v0: passed" in done.stdout and "['camera'] is left out" in done.stdout
    assert "reward_delay=1" in done.stdout
    assert "Did you mean 'reward_noise'" in rwo("check", "car", "--set=reward_nose=1").stderr
    unseeded = rwojax.check(lambda: benches.Bead(own_limit=9, seeded=False), workers=1)
    assert warnings_of(unseeded) == {"determinism"}


def test_randomness_from_numpy_and_a_reward_lost_in_its_offset_get_warnings(rails, no_fit):
    rng = np.random.default_rng(0)

    class Frozen(rails.Rail):
        def reset_env(self, key, params):
            state = super().reset_env(key, params)[1] | {"place": np.float32(rng.normal())}
            return self.see(state["place"]), state

    report = rwojax.check(lambda: Frozen(reward=lambda place, _: 1e5 - abs(place)))
    assert warnings_of(report) >= {"determinism", "starts", "precision"}


@pytest.mark.parametrize("command", ["check", "train"])
def test_an_unknown_environment_is_refused_by_name(rwo, tmp_path, command):
    done = rwo(command, "gymnax:CartPole-v9")
    assert done.returncode == 2 and "Did you mean 'CartPole-v1'" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_task_that_probing_soon_ends_gets_a_warning(rails, no_fit):
    class Ledge(rails.Rail):
        def step_env(self, key, state, *arguments):
            observation, state, reward, _, info = super().step_env(key, state, *arguments)
            return observation, state, 3 + reward, abs(state["place"]) > 1.5, info

    report = rwojax.check(Ledge)
    assert warnings_of(report) == {"ends"} and not report.promising
    assert "soon ends the episode" in report.outlook

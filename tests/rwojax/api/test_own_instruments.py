"""Targets and controllers in the forms that users have them, and the methods that they use."""

import csv
import json
import sys
import types

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rwojax
from rwojax.core.calls import Call
from rwojax.core.seeds import episode_seeds, tuning_seeds, validation_seeds
from rwojax.envs.simulator import Simulator
from rwojax.evaluation import tuning
from rwojax.evaluation.seekers import ExtremumSeeking, Spsa
from rwojax.evaluation.targets import open_target
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import get_task


class Knobs(gym.Env):
    """The action is a setting, and not a step. The best is near `peak`."""

    action_space = observation_space = gym.spaces.Box(-1.0, 1.0, (2,))

    def __init__(self, peak=0.5, label=None):
        self.peak, self.label, self.log, self.closed = peak, label, [], False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.best, self.time = self.peak + self.np_random.uniform(-0.2, 0.2, 2), 0
        return np.float32(self.best), {}

    def step(self, action):
        self.time += 1
        self.log.append((action, float(np.exp(-np.sum((action - self.best) ** 2)))))
        return np.float32(self.best), self.log[-1][1], False, self.time == 30, {}

    def close(self):
        self.closed = True


class Ramp:
    def reset(self):
        self.rewards = []
        return [0, 0]

    def step(self, reward):
        self.rewards.append(reward)
        return np.full(2, len(self.rewards) / 10)


@pytest.fixture(autouse=True)
def lab(monkeypatch):
    monkeypatch.setitem(sys.modules, "lab", types.SimpleNamespace(Knobs=Knobs))
    monkeypatch.setitem(gym.registry, "Dials-v0", gym.envs.registration.EnvSpec("Dials-v0", Knobs))


def test_an_own_controller_gets_each_reward_and_its_actions_are_clipped():
    env, ramp = Knobs(), Ramp()
    result = rwojax.evaluate(ramp, env, episodes=2)
    actions, rewards = zip(*env.log[30:], strict=True)
    assert ramp.rewards == list(rewards) and result.returns[1] == pytest.approx(sum(rewards))
    np.testing.assert_allclose(np.array(actions)[:, 0], np.minimum(np.arange(30) / 10, 1))
    assert not env.closed and result.target == "Knobs"
    rwojax.evaluate(ramp, env, episodes=1, reward_delay=2)
    np.testing.assert_allclose(ramp.rewards, [0, 0, *(r for _, r in env.log[-30:-2])], rtol=1e-6)


def test_on_a_jax_task_it_plays_the_episodes_that_a_baseline_plays():
    still = types.SimpleNamespace(reset=lambda: np.zeros(4), step=lambda reward: np.zeros(4))
    own, idle = (rwojax.evaluate(each, "fibre-bench", episodes=2) for each in (still, "idle"))
    np.testing.assert_allclose(own.returns, idle.returns, rtol=1e-5)


@pytest.mark.parametrize(
    ("policy", "target", "settings", "message"),
    [
        (Ramp(), None, {}, "belongs to no task"),
        (Ramp, Knobs, {}, "instance"),
        (types.SimpleNamespace(reset=lambda: None, step=print), Knobs, {}, r"reset\(\) must ret"),
        (types.SimpleNamespace(reset=lambda: [0, 0], step=abs), Knobs, {}, "step 1 of episode 1"),
        ("pointmass", Knobs(), {"peak": 1}, "already made"),
        ("pointmass", Knobs, {"peek": 1}, "peek"),
        ("pointmass", "Dials-v0(0.5)", {}, "key=1.5"),
        ("pointmass", "Dials-v0(peak=open('x'))", {}, "plain value"),
        ("cartpole", Knobs, {}, "does not fit"),
        ("pointmass", "fibre", {}, "does not fit fibre"),
        ("pointmass", Knobs, {"trace": "trace.txt"}, ".csv or .npz"),
        ("spsa", Knobs(), {}, "TASK:spsa"),
    ],
)
def test_bad_input_is_refused(policy, target, settings, message):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.evaluate(policy, target, **settings)


def test_every_form_of_a_target_gets_its_keyword_arguments(rwo):
    def score(target, **kwargs):
        return rwojax.evaluate("pointmass:idle", target, episodes=2, **kwargs).mean_return

    expected = score(Knobs(peak=0.1))
    assert expected > score(Knobs) + 5
    assert score(Knobs, peak=0.1) == score("Dials-v0", peak=0.1) == expected
    assert score("lab:Knobs(peak=0.1)") == score("gymnasium:Dials-v0(peak=0.1)") == expected
    flags = "--target", "Dials-v0", "--set", "peak=0.1", "--set", "label=a b", "--episodes", 2
    printed = json.loads(rwo("eval", "pointmass:idle", *flags, "--json").stdout)
    assert printed["mean_return"] == expected
    assert printed["settings"] == {"peak": 0.1, "label": "a b"}
    for name in ("lab:Knobs(peak=0.1)", "Dials-v0(peak=0.1)"):  # as a student's run copies it
        assert (
            gym.make(open_target(name, get_task("pointmass"), {}, "pixels").spec).unwrapped.peak
            == 0.1
        )


@given(st.dictionaries(st.sampled_from("abc"), st.text() | st.integers() | st.lists(st.booleans())))
def test_written_arguments_are_read_back(kwargs):
    text = ", ".join(f"{key}={value!r}" for key, value in kwargs.items())
    assert Call.of(f"lab:Name-v0({text})") == ("lab:Name-v0", kwargs)


def test_a_trace_holds_the_first_episode_and_overwrites_nothing(tmp_path):
    env, path = Knobs(), tmp_path / "first.csv"
    rwojax.evaluate(Ramp(), env, episodes=2, trace=path, reward_offset=1)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    found = np.float64([[row[key] for key in ("action_1", "reward", "reading")] for row in rows])
    np.testing.assert_allclose(found, [(a[1], r, r + 1) for a, r in env.log[:30]], rtol=1e-6)
    assert (tmp_path / "first.png").exists() and "state_1" in rows[0]
    with pytest.raises(rwojax.InputError, match=r"first\.png already exists"):
        rwojax.evaluate(Ramp(), env, trace=tmp_path / "first.npz")
    (tmp_path / "link.csv").symlink_to("nowhere")
    with pytest.raises(rwojax.InputError, match=r"link\.csv already exists"):
        rwojax.evaluate(Ramp(), env, trace=tmp_path / "link.csv")


STEADY = {"probe": 0.1, "probe_decay": 0, "gain_decay": 0, "stability": 1, "largest_step": 9}


@pytest.mark.parametrize(("adds_up", "expected"), [(0, [1, -1, 4]), (1, [1, -2, 5])])
def test_spsa_follows_a_case_worked_by_hand(adds_up, expected):
    """Readings 0.2 apart, at ±0.1, are a gradient of 1. The set point then moves by the gain."""
    gains = STEADY | {"gain": 0.3, "hold": 1, "actions_add_up": adds_up}
    agent = Spsa(CustomTask("one axis", Profile.unmeasured([-1], [1]), None), gains).agent()
    agent._rng = types.SimpleNamespace(standard_normal=lambda *_: np.ones(1))
    moves = np.concatenate([agent.reset(), agent.step(0.7), agent.step(0.5)])
    np.testing.assert_allclose(moves, np.divide(expected, 10), rtol=1e-5)


def test_extremum_seeking_climbs_only_in_phase():
    def score(phase_lag):
        gains = STEADY | {
            "probe": 0.2,
            "gain": 0.1,
            "actions_add_up": 0,
            "frequency": 1.6,
            "phase_lag": phase_lag,
        }
        gains |= {"frequency_spread": 1, "high_pass": 0.5, "low_pass": 1}
        seeker = ExtremumSeeking(get_task("pointmass"), gains)
        return rwojax.evaluate(seeker, Knobs, episodes=4).mean_return

    assert score(0) > 24 and score(np.pi) < 12  # idle earns 18


def test_the_search_finds_that_a_gymnasium_task_takes_settings(monkeypatch):
    monkeypatch.setattr(tuning, "_GYMNASIUM_STEPS", 1)
    monkeypatch.setattr("rwojax.envs.simulator.Simulator.pool", in_this_process)
    task = CustomTask("lab:Knobs", Profile.unmeasured([-1, -1], [1, 1]), Knobs)
    result = rwojax.evaluate(Spsa(task, copies=32), episodes=20)
    assert result.tuned["actions_add_up"] == 0 and result.mean_return > 25  # idle earns 18
    assert not {*tuning_seeds(128)} & {*episode_seeds(0, 10_000), *validation_seeds(4096)}


def in_this_process(simulator, count, workers, pool=Simulator.pool):
    return pool(simulator, count, 1)

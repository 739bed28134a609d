"""Other people's targets, with whatever spaces, keywords and faults they have."""

import json
import sys
import types

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import rwojax
from rwojax.evaluation import targets
from rwojax.evaluation.baselines import Random
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.profile import Profile


class Meter(gym.Env):
    """An instrument with no state, and so with no observation_space. It pays `gamma`."""

    def __init__(self, actions=None, gamma=0.0, steps=3, modes=None):
        self.action_space, self.gamma, self.steps = actions or Box(-1, 1, (2,)), gamma, steps

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return None, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.time += 1
        return None, self.gamma, False, self.time == self.steps, {}


def always(action):
    return types.SimpleNamespace(reset=lambda: action, step=lambda _: action)


def test_a_keyword_reaches_the_target_as_it_is_spelled(rwo, monkeypatch):
    monkeypatch.setitem(sys.modules, "meters", types.SimpleNamespace(Meter=Meter))
    flags = "--target meters:Meter --set gamma=2 --set modes={1} --episodes 1 --json"
    printed = json.loads(rwo("eval", "pointmass:idle", *flags.split()).stdout)
    assert printed["mean_return"] == 6 and printed["settings"] == {"gamma": 2, "modes": "{1}"}


def test_actions_come_in_the_targets_own_precision():
    assert rwojax.evaluate("pointmass", Meter(Box(-1, 1, (2,), np.float16)), episodes=1).episodes


@pytest.mark.parametrize(
    ("policy", "target", "message"),
    [
        (always([0]), "Pendulum-v1(g='a')", "step 1 of episode 1: .*TypeError"),
        (always([0]), "Pendulum-v1(max_episode_steps=0)", "max_episode_steps"),
        (always([0]), gym.Env(), "no action_space"),
        ("pointmass", gym.Env(), "does not fit"),
        ("pointmass:scripted", Meter(), "reads a state"),
        (always([0]), always([0]), "^SimpleNamespace must"),
        (
            Random(CustomTask("lab:piezo", Profile.unmeasured([0], [1e-9]), None)),
            Meter(Box(0, 5e-9, (1,))),
            "not fit",
        ),
    ],
)
def test_a_fault_of_the_target_is_bad_input(policy, target, message):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.evaluate(policy, target, episodes=1)


def test_cutting_an_endless_episode_is_announced(monkeypatch):
    monkeypatch.setattr(targets, "MAX_FOREIGN_STEPS", 5)
    with pytest.warns(UserWarning, match="cut at 5 steps"):
        rwojax.evaluate("pointmass:idle", Meter(steps=None), episodes=1)


def test_a_trace_takes_a_dict_of_actions_and_does_without_the_state(tmp_path):
    env = Meter(Dict(volts=Box(-1, 1, (1,)), channel=Discrete(3)))
    env.observation_space = Box(0, 1, (2,))  # a stand-in, as it observes nothing
    controller = always({"volts": np.float32([0.5]), "channel": 2})
    rwojax.evaluate(controller, env, episodes=1, trace=tmp_path / "trace.npz")
    with np.load(tmp_path / "trace.npz") as trace:
        assert trace["action"].tolist() == [[2, 0.5]] * 3 and "state" not in trace

"""MuJoCo Playground itself. Its DeepMind Control tasks download nothing."""

import importlib.util
import sys

import numpy as np
import pytest

import rwojax
from rwojax.core.calls import Call
from rwojax.envs.registries import make_adapter
from rwojax.tasks.custom import PlaygroundTask
from rwojax.tasks.profile import Profile


@pytest.mark.skipif(not importlib.util.find_spec("mujoco_playground"), reason="not installed")
def test_its_cartpole_is_adapted_with_its_own_limit_and_holds_each_move():
    name = "playground:CartpoleBalance"
    env = make_adapter(name, lambda: Call(name, {"episode_length": 300}))
    assert (env.params.max_steps_in_episode, len(env.variables)) == (300, 5)
    np.testing.assert_array_equal(env.bounds[:2], [[-1], [1]])
    task = PlaygroundTask(name, Profile.unmeasured(*env.bounds[:2]), name)
    assert (
        task.replace(seconds=env.playground_seconds).presets["ppo"].settings["action_repeat"] == 4
    )
    with pytest.raises(rwojax.InputError, match="Did you mean 'CartpoleBalance'"):
        make_adapter("task", "playground:CartpoleBalanc")


def test_without_it_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco_playground", None)
    with pytest.raises(rwojax.InputError, match=r"\.\[playground\]"):
        make_adapter("task", "playground:CartpoleBalance")

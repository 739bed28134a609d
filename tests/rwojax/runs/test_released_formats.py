"""Every released format keeps opening. Never regenerate a fixture: add one for a new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rwojax
from rwojax.core import migrations
from rwojax.runs import checkpoint
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = json.loads((FIXTURES / "policies-v1/actions.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["actions"])
def test_a_version_1_policy_file_acts_as_it_did(name):
    """There is one file for each feature map, so this also pins the features."""
    policy = rwojax.load_policy(FIXTURES / "policies-v1" / f"{name}.npz")
    agent = policy.agent(seed=0, check_units=False)
    if policy.observe == "reward":
        actions = [agent.reset(), *map(agent.step, EXPECTED["rewards"])]
    else:
        actions = [agent.reset(EXPECTED["rewards"][:2])]
    np.testing.assert_allclose(actions, EXPECTED["actions"][name], atol=2e-3)


@pytest.mark.parametrize("name", ["generic", "state", "own-features"])
def test_a_version_2_policy_file_acts_as_it_did(name):
    def features(xp, history):
        return xp.stack([history.reward, history.reward - history.earlier_reward], axis=-1)

    expected = json.loads((FIXTURES / "policies-v2/actions.json").read_text())
    path = FIXTURES / "policies-v2" / f"{name}.npz"
    agent = rwojax.load_policy(path, features=features if "own" in name else None).agent(
        seed=0, check_units=False
    )
    if name == "state":
        actions = [agent.reset(expected["rewards"][2:5])]
    else:
        actions = [agent.reset(), *map(agent.step, expected["rewards"])]
    np.testing.assert_allclose(actions, expected["actions"][name], atol=1e-4)


def test_a_version_1_run_folder_loads_and_resumes(rwo, tmp_path):
    shutil.copytree(FIXTURES / "run-v1", tmp_path / "run")
    before = rwojax.load_policy("run")
    done = rwo("train", "pointmass", "--out", "run", "--resume", "--steps", 96, "--set=devices=1")
    assert done.returncode == 0 and "Resuming from step 64\n" in done.stderr
    after = rwojax.load_policy("run")
    assert (before.provenance["step"], after.provenance["step"]) == (64, 96)
    assert after.provenance["config"]["optimiser"] == "adam"
    change = np.abs(after.weights["gates.kernel"] - before.weights["gates.kernel"]).max()
    assert 0 < change < 0.01


def test_a_version_4_run_of_a_user_s_task_resumes_by_its_own_method(tmp_path):
    shutil.copytree(FIXTURES / "run-v4", run := tmp_path / "run")
    assert rwojax.load_policy(run).task.profile.move_scale == 1
    policy = rwojax.train("gymnax:Pendulum-v1", out=run, resume=True, steps=96, progress=False)
    config = policy.provenance["config"]
    assert (policy.provenance["step"], config["network"], policy.features) == (
        96,
        "dense",
        "generic",
    )
    assert not config["squashed_state"]


@pytest.mark.parametrize("task", ["cartpole", "car"])
def test_version_1_checkpoints_of_the_other_tasks_still_fit_the_state(task):
    """If this fails, the state has changed: raise the run format's version and migrate."""
    stored = json.loads((FIXTURES / "checkpoint-arrays-v1.json").read_text())
    state = Trainer(config_for({"task": task, "devices": 1, "optimiser": "adam"})).state_shapes()
    names = checkpoint.named_leaves(state)
    migrated = migrations.checkpoint_arrays(dict.fromkeys(stored[task]), 1)
    assert migrated.keys() - names.keys() == {"rollout-env-sensor-reading"}  # in the history too
    assert names.keys() <= migrated.keys()

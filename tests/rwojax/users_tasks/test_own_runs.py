"""One small run with the user's task, features and expert, and all that can be done with it."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import rwojax
from rwojax.core import user_code
from rwojax.training.experts import existing_expert, expert_settings
from rwojax.training.planning import config_for

SMALL = {"envs": 16, "window": 16, "minibatches": 1, "memory_size": 16, "hidden_size": 16}
SMALL |= {"devices": 1, "validation_episodes": 0, "steps": 60_000, "learning_rate": 1e-2}
FEATURES = ("--features", "rails:features")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setattr(user_code, "_ADMITTED", {})
        import rails

        code = {"features": rails.features, "expert": rails.expert}
        folder = tmp_path_factory.mktemp("own") / "run"
        return rwojax.train(rails.make, out=folder, progress=False, **code, **SMALL).path.parent


def test_the_policy_learns_and_is_scored_once_its_code_is_named(rwo, run):
    def score(*arguments):
        return json.loads(rwo("eval", *arguments, "--json").stdout)["mean_return"]

    assert score(run, "--target", "rails:make", *FEATURES) > 0.4 * score("rails:make:random")


def test_no_command_imports_the_code_that_a_run_names(rwo, run, monkeypatch, rails):
    monkeypatch.delitem(sys.modules, "rails")
    for command in (("eval", run), ("export", run, "--out", "a.onnx")):
        done = rwo(*command)
        assert done.returncode == 2 and "--features 'rails:features'" in done.stderr
        assert "--target rails:make" in done.stderr  # one message names all that is missing
    policy = rwojax.load_policy(run, features=rails.features)
    with pytest.raises(rwojax.InputError, match="--target rails:make"):
        rwojax.evaluate(policy)
    with pytest.raises(rwojax.InputError, match="--set features=rails:features"):
        rwojax.train("rails:make", out=run, resume=True)
    with pytest.raises(rwojax.InputError, match="must be a trained"):
        existing_expert(config_for({"task": "car", "expert": "rails:make:random"}))
    assert "rails" not in sys.modules


def test_other_features_than_those_of_training_are_refused(run):
    with pytest.raises(rwojax.InputError, match="other values"):
        rwojax.load_policy(run, features="rails:other_features")
    with pytest.raises(rwojax.InputError, match="takes no others"):
        rwojax.load_policy("car", features="rails:features")


def test_a_run_resumes_with_its_stored_profile(rwo, run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    code = ("--set=features=rails:features", "--set=expert=rails:expert")
    done = rwo("train", "rails:make", "--out=run", "--resume", "--steps=61000", *code)
    assert done.returncode == 0 and "Resuming from step 60160" in done.stderr
    before, after = (rwojax.load_policy(each) for each in (run, "run"))
    assert after.provenance["step"] > 61_000
    assert after.task.profile.to_json() == before.task.profile.to_json()


def test_targets_that_do_not_fit_are_refused(run, rails):
    policy = rwojax.load_policy(run, features=rails.features)
    for target, message in [
        ("gymnax:Pendulum-v1", "actions run from"),
        ("Pendulum-v1", "does not fit"),
        ("box2d", "Gymnasium id"),
    ]:
        with pytest.raises(rwojax.InputError, match=message):
            rwojax.evaluate(policy, target)
    with pytest.raises(rwojax.InputError, match="filmed"):
        rwojax.evaluate(policy, rails.make, video="never.mp4")


def test_a_state_expert_is_trained_first_if_guidance_is_asked_for():
    assert not config_for({"task": "gymnax:Pendulum-v1"}).guided
    config = config_for({"task": "gymnax:Pendulum-v1", "expert_steps": 1000})
    assert config.features == "generic-inertial" and config.needs_trained_expert
    assert existing_expert(config) is None
    assert config_for(expert_settings(config, config.make_task())).profile == config.profile


def test_a_baseline_of_a_gymnax_task_runs_in_gymnasium():
    returns = rwojax.evaluate("gymnax:Pendulum-v1:random", "Pendulum-v1", episodes=8).returns
    assert -1500 < np.mean(returns) < -900

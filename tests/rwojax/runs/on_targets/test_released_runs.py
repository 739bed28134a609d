"""Runs on a target, as a released rwojax stored them. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np

import rwojax
from rwojax.policies.vision_file import load_estimator
from rwojax.policies.vision_model import ModelStream

RUNS = Path(__file__).parents[3] / "fixtures/runs-v2"
EXPECTED = json.loads((RUNS / "outputs.json").read_text())


def outputs(model):
    stream, move = ModelStream(model), np.float32([0.1, -0.2])
    return [stream.predict(np.float32(each), move) for each in EXPECTED["observations"]]


def test_a_version_2_distillation_acts_as_it_did_and_resumes(tmp_path):
    folder = shutil.copytree(RUNS / "distill", tmp_path / "run")
    before = rwojax.load_student(folder)
    np.testing.assert_allclose(outputs(before), EXPECTED["student"], atol=1e-6)
    after = rwojax.distill("pointmass", "dots:DotVector-v0", steps=24, out=folder, resume=True)
    assert after.provenance["step"] == 24
    config = after.provenance["config"]
    assert config["teacher_final"] == config["weight_decay"] == 0  # as when it began
    assert 0 < np.abs(after.weights["gates.kernel"] - before.weights["gates.kernel"]).max() < 0.02


def test_version_2_estimators_read_as_they_did_from_their_files_and_their_checkpoint(tmp_path):
    folder = shutil.copytree(RUNS / "estimate", tmp_path / "run")
    for name in ("reward", "state"):
        (folder / f"{name}-estimator.npz").unlink()
    rwojax.estimate("pointmass", "dots:DotVector-v0", out=folder, resume=True)
    for name in ("reward", "state"):
        for place in (RUNS / "estimate", folder):
            np.testing.assert_allclose(
                outputs(load_estimator(place, name)), EXPECTED[name], atol=1e-6
            )

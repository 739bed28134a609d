"""What release 79f34cb stored and shipped, used through the public interface alone."""

import functools
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rwojax

RELEASE = Path(__file__).parents[1] / "fixtures/release-79f34cb"
OUTPUTS = json.loads((RELEASE / "outputs.json").read_text())
RETIRED = Path(rwojax.__file__).parent / "policies/pretrained/retired/79f34cb"
STEPS, BATCH = 160, 16
PICTURES, VECTORS = "toy:SpotPicture-v0", "toy:SpotVector-v0"


# That release's own student is no longer shipped. The one in "stored distill" has its format.
@pytest.mark.parametrize("name", [name for name in OUTPUTS if name != "car-3d"])
def test_a_product_gives_the_outputs_that_it_gave(name):
    probe = importlib.import_module("probes").PROBES[name]
    if (kept := RETIRED / f"{name}.npz").exists():  # its name is now a retrained policy's
        probe = functools.partial(probe.func, kept, *probe.args[1:])
    found = probe()
    assert found.keys() == OUTPUTS[name].keys()
    for key, expected in OUTPUTS[name].items():
        assert np.shape(found[key]) == np.shape(expected), key
        np.testing.assert_allclose(found[key], expected, atol=1e-4, err_msg=key)


# Each names only what a user must name again. All else comes from the run's record.
RESUMES = {
    "car": lambda toy, **run: rwojax.train("car", **run),
    "state": lambda toy, **run: rwojax.train("cartpole", **run),
    "analytic": lambda toy, **run: rwojax.train("pointmass", **run),
    # Its expert's own folder is gone, so only `expert.npz` can guide it.
    "sweep": lambda toy, **run: rwojax.train(
        "toy:make", sweep={"learning_rate": [0.01, 0.02]}, **run
    ),
    "unnamed": lambda toy, **run: rwojax.train(
        toy.make_fast, features=toy.features, expert=toy.expert, **run
    ),
    "distill": lambda toy, **run: rwojax.distill("pointmass", PICTURES, **run),
    "estimate": lambda toy, **run: rwojax.estimate("pointmass", VECTORS, **run),
    "baseline": lambda toy, **run: rwojax.train("pointmass", target=VECTORS, **run),
}


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def product(path):
    """A policy file's provenance and kernels, read as `docs/formats.md` describes it."""
    with np.load(path) as arrays:
        kernels = {name: arrays[name] for name in arrays if name.endswith(".kernel")}
        return json.loads(arrays["header"].item())["provenance"], kernels


@pytest.mark.parametrize("name", RESUMES)
def test_an_unfinished_run_goes_on_from_its_checkpoint_to_its_end(name, toy, tmp_path):
    stored = RELEASE / name
    (step,) = (int(each.name) for each in (stored / "checkpoints").iterdir())
    folder = shutil.copytree(stored, tmp_path / "run")
    RESUMES[name](toy, out=folder, resume=True, progress=False)

    before, after = (json.loads((each / "run.json").read_text()) for each in (stored, folder))
    assert [launch["step"] for launch in after["resumes"]] == [step]
    profiles = [json.loads(each["config"].pop("profile", "") or "{}") for each in (before, after)]
    assert profiles[1].items() >= profiles[0].items()
    assert after["config"].items() >= before["config"].items()
    for log in stored.rglob("metrics.jsonl"):
        old, new = rows(log), rows(folder / log.relative_to(stored))
        assert new[: len(old)] == old  # with their timings, which no second start would repeat
        assert step < new[len(old)]["step"] <= new[-1]["step"] == STEPS
        assert set().union(*new[len(old) :]) >= old[-1].keys()

    paths = [*stored.rglob("policy.npz"), *stored.glob("*-estimator.npz")]
    assert len(paths) == (2 if name in ("sweep", "estimate") else 1)
    for path in paths:
        (began, old), (ended, new) = product(path), product(folder / path.relative_to(stored))
        assert (began["step"], ended["step"]) == (step, STEPS)
        assert new.keys() == old.keys()
        assert ("conv3.kernel" in new) == (name == "distill")
        change = max(np.abs(new[layer] - old[layer]).max() for layer in old)
        # The rate has almost decayed. Fresh weights would be much further away.
        assert 0 < change < ended["config"]["learning_rate"]


def test_a_distillation_goes_on_with_its_teacher_whose_name_has_been_retrained(
    tmp_path, monkeypatch
):
    small = {"envs": 2, "window": 4, "workers": 1, "validation_episodes": 0, "progress": False}
    small |= {"encoder_size": 2, "memory_size": 2, "hidden_size": 2, "batch_windows": 2}
    run = {"target": "pixels", "out": tmp_path / "run", **small}
    rwojax.distill(RETIRED / "cartpole-robust.npz", steps=8, **run)
    shutil.copytree(run["out"], tmp_path / "copy")
    (tmp_path / "copy/teachers/1.npz").unlink()  # as in a run of format 3
    monkeypatch.setattr("rwojax.runs.target_run.earlier_versions", lambda _: [])  # it has its own
    by_name = rwojax.distill("cartpole-robust", steps=16, resume=True, **run)
    monkeypatch.undo()
    run |= {"out": tmp_path / "copy", "steps": 16, "resume": True}
    with pytest.raises(rwojax.InputError, match="began with another policy"):
        rwojax.distill("cartpole", **run)
    by_retired = rwojax.distill("cartpole-robust", **run)
    np.testing.assert_equal(product(by_name.path)[1], product(by_retired.path)[1])

"""Whole runs. Those that are signalled or killed are real processes."""

import json
import shutil
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import rwojax
from rwojax.runs import checkpoint, run_folder
from rwojax.runs.metrics_log import read_rows

STEPS = 128 * 1200
TINY = {"envs": 16, "window": 8, "minibatches": 2, "memory_size": 16, "validation_episodes": 4}
TRAIN = ["train", "pointmass", "--recipe", "ppo", "--steps", str(STEPS)]
TRAIN += [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
ON_ONE = [*TRAIN, "--set", "devices=1"]


def start(folder, *more):
    """`rwo train` with a relative `--out`, as its own process."""
    command = [sys.executable, "-m", "rwojax.cli", *TRAIN, "--out", folder.name, *more]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder.parent, stdout=pipe, stderr=pipe, text=True)


def wait_for_rows(process, folder, count):
    while len(read_rows(folder)) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def untimed(folder):
    return [{k: v for k, v in row.items() if "second" not in k} for row in read_rows(folder)]


def final_digest(folder):
    import orbax.checkpoint as ocp

    return ocp.PyTreeCheckpointer().restore(folder / "checkpoints" / str(STEPS))["sha256"].tobytes()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "unbroken"
    process = start(folder, "--set", "checkpoint_seconds=0.5")
    stdout, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return folder, stdout, stderr


@pytest.fixture
def copy(unbroken, tmp_path):
    return shutil.copytree(unbroken[0], tmp_path / "copy")


def test_a_run_leaves_its_record_metrics_curve_and_policy(unbroken):
    folder, stdout, stderr = unbroken
    assert stdout == "unbroken\n"
    assert "Compiled in" in stderr and "steps/s" in stderr and "\x1b" not in stderr
    record = json.loads((folder / "run.json").read_text())
    assert record["config"]["matmul_precision"] == "highest" and record["versions"]["jax"]
    rows = read_rows(folder)
    assert rows[-1]["step"] == STEPS
    assert rows[-1]["validation_return"] > 30
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert rwojax.load_policy(folder).provenance["command"] == record["command"]

    events, tags = next((folder / "tensorboard").iterdir()).read_bytes(), set()
    while events:  # each record is a length, a checksum, an event and another checksum
        size = int.from_bytes(events[:8], "little")
        tags |= {value.tag for value in Event.FromString(events[12 : 12 + size]).summary.value}
        events = events[16 + size :]
    assert tags == set(rows[-1]) - {"step"}


def test_a_run_stopped_then_killed_then_resumed_ends_bit_for_bit_alike(unbroken, tmp_path):
    folder = tmp_path / "broken"
    process = start(folder)
    wait_for_rows(process, folder, 2)
    process.send_signal(signal.SIGTERM)
    stderr = process.communicate()[1]
    (saved,) = checkpoint.saved_steps(folder / "checkpoints")
    assert process.returncode == 128 + signal.SIGTERM and f"Saved at step {saved}" in stderr
    assert saved == read_rows(folder)[-1]["step"] < STEPS

    process = start(folder, "--resume")
    wait_for_rows(process, folder, len(read_rows(folder)) + 2)
    process.kill()
    assert f"Resuming from step {saved}\n" in process.communicate()[1]
    assert process.returncode == -signal.SIGKILL
    # What a kill in the middle of a write would leave.
    (folder / "checkpoints" / f"{STEPS}.orbax-checkpoint-tmp").mkdir()
    (folder / "checkpoints" / str(STEPS - 128)).mkdir()
    with (folder / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 99')

    process = start(folder, "--resume")
    assert f"Resuming from step {saved}\n" in process.communicate()[1]
    assert process.returncode == 0
    assert final_digest(folder) == final_digest(unbroken[0])
    assert untimed(folder) == untimed(unbroken[0])
    resumes = json.loads((folder / "run.json").read_text())["resumes"]
    assert [each["step"] for each in resumes] == [saved, saved]


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(rwo, tmp_path, monkeypatch):
    from rwojax.training.trainer import Trainer

    advance = Trainer.advance

    def poison_third_chunk(trainer, state):
        if int(state.learner.update) == 2 * trainer.chunk_updates:
            carry = jax.tree.map(lambda leaf: leaf * np.nan, state.rollout.carry)
            state = state._replace(rollout=state.rollout._replace(carry=carry))
        return advance(trainer, state)

    monkeypatch.setattr(Trainer, "advance", poison_third_chunk)
    done = rwo(*ON_ONE, "--out", "run", "--resume", "--set", "checkpoint_seconds=0")
    assert "Resuming from step 0" in done.stderr
    assert done.returncode == 1 and "NaN" in done.stderr
    assert checkpoint.saved_steps(tmp_path / "run/checkpoints") == [STEPS // 20, STEPS // 10]
    assert rwojax.load_policy("run").provenance["step"] == STEPS // 10


def test_ctrl_c_saves_within_a_chunk(rwo, tmp_path, monkeypatch):
    from rwojax.runs.metrics_log import MetricsLog

    monkeypatch.setattr(MetricsLog, "append", lambda *_: signal.raise_signal(signal.SIGINT))
    handler = signal.getsignal(signal.SIGINT)
    assert rwo(*ON_ONE).returncode == 130
    assert checkpoint.saved_steps(tmp_path / "runs/pointmass-ppo-1/checkpoints") == [STEPS // 20]
    assert signal.getsignal(signal.SIGINT) is handler


def test_the_paper_recipe_trains_a_missing_expert_first(tmp_path):
    settings = {**TINY, "validation_episodes": 0, "devices": 1, "expert_steps": 1, "steps": 128}
    policy = rwojax.train("pointmass-3d", recipe="paper", out=tmp_path, progress=False, **settings)
    assert rwojax.load_policy(tmp_path / "expert").observe == "state"
    assert (policy.observe, policy.features, policy.path.parent) == (
        "reward",
        "standardised",
        tmp_path,
    )
    assert "guidance_loss" in read_rows(tmp_path)[0] and "belief_loss" not in read_rows(tmp_path)[0]


@pytest.mark.parametrize(
    ("edit", "more", "message"),
    [
        (lambda text: text, [], "already holds a run"),
        (lambda text: text, ["--resume", "--seed", "1"], "This run has seed=0"),
        (lambda text: text, ["--resume", "--steps", "128"], "past --steps"),
        (lambda text: text.replace('"version": 5', '"version": 6'), ["--resume"], "newer"),
        (lambda text: text[:50], ["--resume"], "damaged"),
    ],
)
def test_a_run_is_never_changed_by_a_command_that_does_not_fit_it(rwo, copy, edit, more, message):
    (copy / "run.json").write_text(edit((copy / "run.json").read_text()))
    before = {path: path.read_bytes() for path in copy.rglob("*") if path.is_file()}
    done = rwo(*ON_ONE, "--out", copy, *more)
    assert done.returncode == 2 and message in done.stderr
    assert all(path.read_bytes() == held for path, held in before.items())


def test_resuming_never_overwrites_a_policy_whose_checkpoints_are_gone(rwo, copy):
    shutil.rmtree(copy / "checkpoints")
    before = (copy / "policy.npz").read_bytes(), read_rows(copy)
    done = rwo(*ON_ONE, "--out", copy, "--resume")
    assert done.returncode == 2 and "no checkpoint" in done.stderr
    assert ((copy / "policy.npz").read_bytes(), read_rows(copy)) == before


def test_resuming_a_finished_run_keeps_its_record(rwo, copy):
    before = (copy / "run.json").read_text(), rwojax.load_policy(copy).provenance
    assert rwo(*ON_ONE, "--out", copy, "--resume").returncode == 0
    assert ((copy / "run.json").read_text(), rwojax.load_policy(copy).provenance) == before


@pytest.mark.parametrize("more", [[], ["--resume"]])
def test_a_folder_that_holds_something_else_is_left_alone(rwo, tmp_path, more):
    (tmp_path / "thesis.tex").write_text("mine")
    done = rwo(*ON_ONE, "--out", ".", *more)
    assert done.returncode == 2 and "something other than a run" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_an_unwritable_or_busy_folder_fails_before_training(rwo, tmp_path):
    (tmp_path / "file").touch()
    done = rwo(*ON_ONE, "--out", "file/run")
    assert done.returncode == 2 and "Cannot write" in done.stderr
    with run_folder.claimed(tmp_path / "busy"):
        done = rwo(*ON_ONE, "--out", "busy")
    assert done.returncode == 2 and "Another process" in done.stderr

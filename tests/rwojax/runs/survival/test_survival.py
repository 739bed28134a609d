"""Each kind of run, through kills, damage, a full disk, a closed terminal and a rival."""

import contextlib
import json
import os
import pkgutil
import re
import resource
import shutil
import signal
from unittest import mock

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rwojax
from rwojax.runs import checkpoint, run_folder
from rwojax.runs.metrics_log import MetricsLog, read_rows

STEPS = [16, 32, 48, 64]

# After a damaged array, TensorStore's other answers outlive Orbax's event loop.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def saved(folder):
    return checkpoint.saved_steps(folder / "checkpoints")


def arrays(path):
    with np.load(path) as found:
        return {name: found[name] for name in found if name != "header"}


def kills(kind):
    """For each write, the folder before it, and the files that it leaves longer or new."""
    found = {}
    for (before, event), (after, _) in zip(kind.moments, kind.moments[1:], strict=False):
        grown = {name: data for name, data in after.items() if data and data != before.get(name)}
        grown = {} if event == "os.rename" else grown
        # Orbax makes dozens of writes in its own unfinished folder. Those count as one.
        key = {name.partition("-tmp")[0]: "-tmp" in name or data for name, data in after.items()}
        found[frozenset(key.items())] = before, grown
    return list(found.values())


def check_a_kill(kind, before, grown, share, folder):
    left = dict(before)
    for name, data in grown.items():
        kept = len(old) if data.startswith(old := before.get(name) or b"") else 0
        left[name] = data[: kept + int(share * (len(data) - kept))]
    kind.lay_out(left, folder)
    whole = (re.fullmatch(r"checkpoints/(\d+)", name) for name in left)
    last = max((int(match[1]) for match in whole if match), default=0)
    logged = read_rows(folder)
    assert last >= 16 * (len(logged) - 1)
    for product in folder.rglob("[!.]*.npz"):
        arrays(product)

    kind.run(folder, resume=True)
    assert list(kind.knew) == [step for step in (0, 16, 32, 48) if step >= last]
    assert kind.knew.get(last) == kind.unbroken.get(last)
    assert read_rows(folder)[: last // 16] == logged[: last // 16]
    for log in folder.rglob("metrics.jsonl"):
        assert [row["step"] for row in read_rows(log.parent)] == STEPS
    unbroken = kind.lay_out(kind.moments[-1][0], folder.with_name("unbroken"))
    for name in kind.moments[-1][0]:
        varies = name.startswith(("checkpoints/", "data/")) or "tfevents" in name
        assert varies or (folder / name).exists()
        if name.endswith("policy.npz") and kind.name in ("train", "sweep"):
            np.testing.assert_equal(arrays(folder / name), arrays(unbroken / name))


@settings(max_examples=8, phases=[Phase.generate])
@given(data=st.data(), share=st.floats(0, 1))
def test_a_kill_at_any_write_loses_only_the_steps_since_the_last_checkpoint(
    kind, tmp_path_factory, data, share
):
    writes = kills(kind)
    before, grown = writes[data.draw(st.sampled_from(range(len(writes))), label="the write")]
    check_a_kill(kind, before, grown, share, tmp_path_factory.mktemp("killed") / "run")


def test_a_run_resumes_in_a_folder_of_any_name(kind, tmp_path):
    folder = kind.stopped_at_48(tmp_path / "a\\b {é} 5%d" / "lr[0.1]*?:")
    kind.run(folder, resume=True)
    assert kind.knew == {48: kind.unbroken[48]}
    kind.run(folder, resume=True)  # from the checkpoint that was written there
    assert not kind.knew and saved(folder) == [48, 64] and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("name", ["[0]", "a\\b", "gs:", "a.__lock", "\udcff", "link/../up"])
def test_a_checkpoint_reads_back_from_any_path(tmp_path, name):
    (tmp_path / "[deep]/down").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "[deep]/down")
    (tmp_path / name).mkdir()
    folder, state = tmp_path / name / "checkpoints", {"weights": np.arange(3.0)}
    checkpoint.save(folder, 1, state)
    assert checkpoint.saved_steps(folder) == [1]
    np.testing.assert_equal(checkpoint.as_state(checkpoint.read(folder, 1), state), state)


def cut_short(*paths):
    for path in paths:
        path.write_bytes(path.read_bytes()[:-30])


def test_a_damaged_checkpoint_gives_way_to_the_one_before(kind, tmp_path):
    folder = kind.stopped_at_48(tmp_path)
    cut_short(*folder.glob("checkpoints/48/**/d/*"))
    damaged = kind.contents(folder / "checkpoints/48")
    with pytest.warns(UserWarning, match="48 is damaged.*step 32"):
        kind.run(folder, resume=True)
    assert list(kind.knew) == [32, 48] and kind.knew[32] == kind.unbroken[32]
    assert [row["step"] for row in read_rows(folder)] == STEPS and saved(folder) == [32, 64]
    assert kind.contents(folder / "checkpoints/48.damaged") == damaged


@pytest.mark.parametrize("name", ["distill", "estimate"])
@pytest.mark.parametrize("damage", [cut_short, os.remove, np.savez])
def test_so_does_one_whose_data_is_damaged(kinds, tmp_path, name, damage):
    kind = kinds(name)
    damage(kind.stopped_at_48(tmp_path) / "data/00000002.npz")
    with pytest.warns(UserWarning, match="00000002.npz is missing or damaged.*step 32"):
        kind.run(tmp_path, resume=True)
    assert kind.knew[32] == kind.unbroken[32]


def test_a_refused_resume_changes_nothing(kind, tmp_path, monkeypatch):
    folder = kind.stopped_at_48(tmp_path)
    (folder / ".lock").unlink()

    def refused(message, **changes):
        before = kind.contents(folder)
        with pytest.raises(rwojax.InputError, match=message):
            kind.run(folder, resume=True, **changes)
        assert kind.contents(folder) == before

    def late_refusal(*_):
        raise rwojax.InputError("The first chunk failed.")

    monkeypatch.setattr("rwojax.training.trainer.Trainer.advance", late_refusal)
    monkeypatch.setattr("rwojax.evaluation.vector_env.VectorEnv.step", late_refusal)
    refused("The first chunk")
    refused("This run has seed=0", seed=1)
    cut_short(*folder.glob("checkpoints/*/**/d/*"))
    refused("48 is damaged.*No earlier checkpoint")


@pytest.mark.parametrize("resume", [False, True])
def test_the_loser_of_a_race_for_a_folder_changes_nothing(kind, tmp_path, monkeypatch, resume):
    """The rival comes and goes after this run has found the folder free, and before its lock."""
    claimed, won = run_folder.claimed, kind.moments[-1][0]
    monkeypatch.setattr(run_folder, "claimed", lambda folder: claimed(kind.lay_out(won, folder)))
    with pytest.raises(rwojax.InputError, match=r"already holds a run|Another process"):
        kind.run(tmp_path / "run", seed=1, resume=resume)
    assert kind.contents(tmp_path / "run") == won


@contextlib.contextmanager
def handling(number, handler):
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@pytest.fixture
def hanging_up(monkeypatch):
    """Closing a terminal sends two, from the shell and from the kernel."""
    monkeypatch.setattr(
        MetricsLog, "append", lambda *_: [signal.raise_signal(signal.SIGHUP) for _ in range(2)]
    )


def test_sighup_saves_as_ctrl_c_does(kind, rwo, tmp_path, hanging_up):
    with handling(signal.SIGHUP, lambda *_: pytest.fail("This would have killed the run.")):
        done = rwo(*kind.command("run"))
    assert (done.returncode, saved(tmp_path / "run")) == (129, [16])
    assert "Saved at step 16" in done.stderr


def test_a_run_under_nohup_goes_on(kinds, tmp_path, hanging_up):
    with handling(signal.SIGHUP, signal.SIG_IGN):
        kinds("train").run(tmp_path)
    assert saved(tmp_path) == [64]


@pytest.mark.parametrize("opened", [os.pipe, os.openpty])
def test_a_closed_pipe_or_terminal_saves_too(kind, rwo, tmp_path, opened):
    theirs, ours = opened()
    os.close(theirs)
    with os.fdopen(ours, "w") as stream, contextlib.redirect_stderr(stream):
        assert rwo(*kind.command("run")).returncode == 141
    assert saved(tmp_path / "run") == [16]


@pytest.mark.parametrize(
    ("writer", "path", "kept"),
    [
        ("rwojax.runs.metrics_log.MetricsLog.append", "metrics.jsonl", 48),
        ("rwojax.runs.checkpoint.save", "checkpoints/64", 48),
        ("numpy.savez", ".npz", 64),
    ],
)
def test_a_full_disk_ends_a_run_and_the_last_checkpoint_holds(
    kind, rwo, tmp_path, caplog, writer, path, kept
):
    """A limit on the size of a file stands in for the full disk."""
    folder, usual = kind.stopped_at_48(tmp_path / "run"), resource.getrlimit(resource.RLIMIT_FSIZE)
    write = pkgutil.resolve_name(writer)

    def cramped(*arguments, **options):
        resource.setrlimit(resource.RLIMIT_FSIZE, (600, usual[1]))
        try:
            return write(*arguments, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    with mock.patch(writer, cramped):
        done = rwo(*kind.command("run", "--resume"))
    message = done.stderr.splitlines()[-1]
    assert (done.returncode, done.stdout) == (1, "") and not caplog.text
    assert re.match(rf"Error: Cannot write run/\S*({path}|tfevents\S*): File too large\.", message)
    assert f"step {kept} is kept" in message and saved(folder)[-1] == kept
    assert not list(folder.rglob(".partial*"))
    kind.run(folder, resume=True)
    assert not list(folder.rglob("*-tmp*"))
    assert kind.knew == ({48: kind.unbroken[48]} if kept == 48 else {})


def test_sizes_past_memory_are_refused_and_leave_no_folder(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: mock.Mock(available=1 << 30))
    sizes = {"envs": 256, "window": 1024, "memory_size": 1024, "batch_windows": 1024}
    if kind.name in ("train", "sweep", "scratch"):
        del sizes["batch_windows"]
    sizes["samples" if kind.name == "estimate" else "steps"] = 1 << 20
    with pytest.raises(rwojax.InputError, match=r"at least [\d.]+ GiB .* 1.0 GiB free. Lower"):
        kind.run(tmp_path / "new/run", **sizes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", ["new/run", None])
def test_so_are_those_that_only_the_compiler_finds(kinds, tmp_path, monkeypatch, out):
    kind = kinds("sweep")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rwojax.runtime.memory.used_by", lambda _: 1 << 50)
    with pytest.raises(rwojax.InputError, match=r"at least 1,048,576\.0 GiB"):
        kind.run(out)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("finished", [False, True])
def test_a_deleted_run_of_a_sweep_is_named_and_can_be_brought_back(kinds, tmp_path, finished):
    sweep = kinds("sweep")
    sweep.lay_out(sweep.moments[-1][0], tmp_path / "unbroken")
    folder = tmp_path / "sweep"
    shutil.copytree(tmp_path / "unbroken", folder) if finished else sweep.stopped_at_48(folder)
    shutil.rmtree(folder / "seed=1")
    before = sweep.contents(folder)
    with pytest.raises(rwojax.InputError, match="seed=1 is gone"):
        sweep.run(folder, resume=True)
    assert sweep.contents(folder) == before

    (folder / "seed=1").mkdir()
    restored = sweep.run(folder, resume=True)[1]
    np.testing.assert_equal(restored.weights, arrays(tmp_path / "unbroken/seed=1/policy.npz"))
    assert json.loads((folder / "seed=1/run.json").read_bytes())["config"]["seed"] == 1


@pytest.mark.parametrize(
    ("name", "message"), [("sweep", "is a sweep.*such as run/seed=0"), ("estimate", "--estimator")]
)
def test_a_folder_with_no_policy_of_its_own_says_what_it_is(kinds, rwo, tmp_path, name, message):
    kinds(name).stopped_at_48(tmp_path / "run")
    done = rwo("eval", "run")
    assert done.returncode == 2 and re.search(message, done.stderr)

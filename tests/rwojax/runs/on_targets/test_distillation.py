import dataclasses
import json
import shutil
import signal
from pathlib import Path

import gymnasium as gym
import jax
import numpy as np
import pytest

import rwojax
from rwojax.core.conditions import Conditions
from rwojax.runs.distillation import Distillation
from rwojax.runs.metrics_log import MetricsLog, read_rows
from rwojax.students import config as target_config
from rwojax.students import dagger, regression
from rwojax.students.teacher import Teacher
from rwojax.tasks.registry import get_task

DOCS = Path(__file__).parents[4] / "docs"
STEPS = 2400


def flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


@pytest.fixture(scope="module")
def taught(tmp_path_factory, dots, small):
    """A student, its job, every history that its teacher read, and what the targets were sent."""
    histories, jobs, label, save = [], [], Teacher.label, Distillation.save
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Teacher, "label", lambda t, s: histories.append(t.feedback.history) or label(t, s)
        )
        patch.setattr(Distillation, "save", lambda job: jobs.append(job) or save(job))
        out = tmp_path_factory.mktemp("runs") / "student"
        student = rwojax.distill("pointmass", "dots:Dot-v0", steps=STEPS, out=out, **small)
    return student, jobs[-1], histories, dots.LOG[12:]  # the first try two copies together


def test_a_student_learns_from_pictures_and_every_step_is_counted(taught):
    student, _, _, log = taught
    idle = rwojax.evaluate("pointmass:idle", "dots:Dot-v0").mean_return
    assert rwojax.evaluate(student.path.parent, "dots:Dot-v0").mean_return > 2 * idle
    rows = read_rows(student.path.parent)
    assert len(log) == STEPS + sum(row.get("validation_steps", 0) for row in rows)
    assert rows[0]["teacher_chance"] == 1 and rows[-1]["teacher_chance"] == 0.6
    assert 0 < rows[-1]["label_error_0"] < 1
    assert student.provenance["command"].startswith("rwo distill pointmass --target dots:Dot-v0")


def test_the_teacher_receives_the_executed_actions_and_their_rewards(taught):
    _, job, histories, log = taught
    sent = [entry for entry in log if entry[0] == log[0][0]]  # to the first copy
    labels = job._replay.column("label")[::8].reshape(-1, 2)
    for step, (history, (_, action, reward)) in enumerate(zip(histories[1:], sent, strict=False)):
        if step % 12 == 11:
            assert history.steps[0] == 0 and not history.move[0].any()
        else:
            np.testing.assert_array_equal(history.move[0], action)
            assert history.reward[0] == np.float32(reward)
            assert not np.array_equal(action, labels[step]) or np.abs(action).min() == 1  # clipped


def test_the_teacher_hands_over_the_pedal_but_keeps_a_share_of_the_steering():
    config = target_config.DistillConfig(steps=100, teacher_share=0.2, teacher_final=0.6)
    for step, chances in {0: [1, 1], 10: [0.8, 0.5], 20: [0.6, 0], 99: [0.6, 0]}.items():
        np.testing.assert_allclose(dagger.teacher_chance(config, get_task("car"), step), chances)
    config = dataclasses.replace(config, teacher_axes="all")
    np.testing.assert_allclose(dagger.teacher_chance(config, get_task("car"), 99), [0.6, 0.6])


@pytest.mark.parametrize(
    ("target", "given", "sizes"),
    [
        ("car-3d", {"steps": 10_000}, "20 40"),
        ("stretch", {}, "40 13"),
        ("stretch", {"window": 5, "replay_ratio": 2}, "5 2"),
    ],
)
def test_defaults_follow_the_target_and_the_budget(monkeypatch, target, given, sizes):
    def stop_before_opening(run, stored, *_):
        config = run._configured(stored, None)
        raise InterruptedError(f"{config.window} {config.replay_ratio:g}")

    monkeypatch.setattr(Distillation, "plan", stop_before_opening)
    with pytest.raises(InterruptedError, match=f"^{sizes}$"):
        rwojax.distill("car", target, **given)


def test_a_robot_is_never_shown_the_brake_and_a_car_only_a_light_one():
    state = np.zeros((31, get_task("car").state_scale.size), np.float32)
    state[:, 3] = np.arange(31)  # speeds, up to its top
    configs = (target_config.DistillConfig(target=each) for each in ("stretch", "car-3d"))
    robot, car = (get_task("car").for_practice(each).demonstration(np, state) for each in configs)
    assert robot[:, 1].min() > 0.1 and -0.1 < car[:, 1].min() < 0


def test_labels_are_the_teachers_mean_and_its_probing_is_kept_apart():
    policy, conditions = rwojax.load_policy("cartpole-robust"), Conditions()
    mean, probing = Teacher(policy, 200, conditions, np.random.default_rng(0)).label(None)
    assert np.ptp(mean) < 1e-6 and probing.std() > 0.01 and probing.mean() > 0.2  # the sway


def test_a_students_actions_do_not_change_when_rewards_are_scrambled(taught, dots):
    played = []
    for target in ("dots:Dot-v0", "dots:DotScrambled-v0"):
        dots.LOG.clear()
        rwojax.evaluate(taught[0], target, episodes=3)
        played.append([[entry[column] for entry in dots.LOG] for column in (1, 2)])
    np.testing.assert_array_equal(played[0][0], played[1][0])
    assert played[0][1] != played[1][1]
    assert set(taught[1]._replay.take([0])) == {
        "picture",
        "vector",
        "move",
        "first",
        "label",
        "state",
    }


def test_the_numpy_student_acts_as_the_network_that_was_trained(taught):
    student, job, *_ = taught
    windows, params = job._replay.take(np.arange(8)), job._student.state["fit"].params
    memory = student.initial_memory(np, (8,))
    expected = jax.jit(regression.predict)(params, memory, windows)[1]
    seen = jax.device_get(regression.inputs_of(windows))
    for step in range(5):
        memory, outputs = student.step(memory, type(seen)(*(part[:, step] for part in seen)))
        np.testing.assert_allclose(outputs, expected[:, step], atol=1e-4)


def test_a_resumed_distillation_keeps_its_data(taught, small, rwo, tmp_path, monkeypatch):
    command = ["distill", "pointmass", "--target", "dots:Dot-v0", "--steps", 400, "--out", "run"]
    append, save, jobs = MetricsLog.append, Distillation.save, []

    def interrupt(log, step, row):
        append(log, step, row)
        if step == 200:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(MetricsLog, "append", interrupt)
    monkeypatch.setattr(Distillation, "save", lambda job: jobs.append(job) or save(job))
    stopped = rwo(*command, *flags(small))
    assert stopped.returncode == 130 and "Saved at step 200" in stopped.stderr
    other = rwo("distill", "pointmass-6d", *command[2:], "--resume")
    assert other.returncode == 2 and "another policy" in other.stderr

    resumed = rwo(*command, "--resume")
    assert (resumed.returncode, resumed.stdout) == (0, "run\n")
    assert "Resuming from step 200\n" in resumed.stderr
    before, after = jobs[0]._replay, jobs[-1]._replay
    assert (before.rounds, after.rounds) == (5, 10)
    np.testing.assert_equal(after.take(np.arange(40)), before.take(np.arange(40)))
    assert not np.array_equal(after.column("state")[40:48], after.column("state")[:8])
    steps = [int(job._student.state["fit"].optimiser[1].count) for job in (jobs[0], jobs[-1])]
    assert steps[1] == 2 * steps[0]
    assert [row["step"] for row in read_rows(tmp_path / "run")] == list(range(40, 401, 40))

    (tmp_path / "run/data/00000002.npz").write_bytes(b"cut short")
    damaged = rwo(*command, "--resume")
    assert damaged.returncode == 2 and "00000002.npz is missing or damaged" in damaged.stderr


def test_depth_and_vectors_are_learned_from_too(small, tmp_path):
    student = rwojax.distill("pointmass", "dots:DotDict-v0", steps=800, out=tmp_path, **small)
    rows = read_rows(tmp_path)
    assert rows[-1]["validation_return"] > rows[1]["validation_return"]
    with pytest.raises(rwojax.InputError, match="learned to read"):
        rwojax.evaluate(student, "dots:Dot-v0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pointmass", "--target", "dots:DotWide-v0"], "actions run from"),
        (["cartpole", "--target", "CartPole-v1"], "Discrete(2)"),
        (["cartpole", "--target", "car-3d"], "does not fit the target car-3d"),
        (["pointmass", "--target", "source"], "no pictures"),
        (["pointmass-state", "--target", "dots:Dot-v0"], "reward policy"),
        (["pointmass:random", "--target", "dots:Dot-v0"], "trained policy"),
        (["pointmass", "--target", "dots:Dot-v0", "--set", "buffer_steps=1e8"], "limit is 16 GiB"),
        (["pointmass", "--target", "dots:Dot-v0", "--set", "dithre=1"], "'dither'"),
        (["pointmass", "--target", "dots:Dot-v0", "--resume"], "needs --out"),
    ],
)
def test_a_misfit_is_refused_before_any_work(rwo, dots, tmp_path, arguments, message):
    dots.LOG.clear()
    done = rwo("distill", *arguments)
    assert done.returncode == 2 and message in done.stderr
    assert not dots.LOG and not list(tmp_path.iterdir())


def test_a_students_folder_is_not_taken_for_anything_else(taught, rwo, tmp_path):
    folder = shutil.copytree(taught[0].path.parent, tmp_path / "copy")
    assert "another kind of run" in rwo("train", "pointmass", "--out", folder, "--resume").stderr
    assert "Name the target" in rwo("eval", folder).stderr  # making it would import `dots`
    assert (
        json.loads(rwo("eval", folder, "--target=dots:Dot-v0", "--json").stdout)["episodes"] == 50
    )
    with pytest.raises(rwojax.InputError, match="for load_student"):
        rwojax.load_policy(folder)
    (folder / "policy.npz").write_bytes(b"PK")
    with pytest.raises(rwojax.InputError, match="damaged"):
        rwojax.load_student(folder)


def test_an_agent_refuses_a_wrong_observation_and_goes_on_as_before(taught):
    picture = gym.make("dots:Dot-v0").reset(seed=0)[0]
    troubled, calm = taught[0].agent(), taught[0].agent()
    with pytest.raises(RuntimeError, match="reset"):
        troubled.step(picture)
    troubled.reset(picture), calm.reset(picture)
    for wrong in (0.5, picture[1:], np.full(picture.shape, np.nan), {"rgb": picture}):
        with pytest.raises(rwojax.InputError, match=r"\(16, 16, 3\)"):
            troubled.step(wrong)
    np.testing.assert_array_equal(troubled.step(picture), calm.step(picture))


def test_a_student_runs_without_jax(taught, python):
    script = f"""import sys, numpy, rwojax
rwojax.load_student({str(taught[0].path)!r}).agent().reset(numpy.zeros((16, 16, 3)))
print("jax" in sys.modules)"""
    assert python(script) == "False"

import numpy as np
import pytest

import rwojax
from rwojax.runs.distillation import Distillation
from rwojax.runs.metrics_log import read_rows
from rwojax.students import hindsight, regression
from rwojax.students.config import DistillConfig
from rwojax.students.replay import ReplayBuffer


def test_a_label_reads_later_steps_of_its_own_episode_alone():
    labeller, rng = hindsight.Labeller.untrained(3, 2, seed=0), np.random.default_rng(0)
    evidence, first = rng.standard_normal((8, 1, 3), np.float32), np.arange(8)[:, None] == 5
    before = labeller.labels(evidence, first)["label"]
    for step, moved in {3: [0, 1, 2, 3], 6: [5, 6]}.items():
        changed = evidence + (np.arange(8) == step)[:, None, None]
        differs = (labeller.labels(changed, first)["label"] != before).any(axis=(1, 2))
        assert np.flatnonzero(differs).tolist() == moved


def test_only_an_unsure_label_may_have_the_other_sign():
    outputs, unsure = np.array([0.5, 0.5, 0.5, 0.5]), np.array([True, True, False, True])
    labels = regression.with_nearer_sign(np.array([-0.7, 0.2, -0.7, np.nan]), unsure, outputs)
    np.testing.assert_allclose(labels, [0.7, 0.2, -0.7, np.nan])


def test_labels_that_change_after_a_save_are_saved_again(tmp_path):
    replay, restored = ReplayBuffer(3, 1, tmp_path), ReplayBuffer(3, 1, tmp_path)
    for round_ in range(5):
        replay.add({"label": np.zeros((1, 1))})
        replay.rewrite("label", np.full((min(round_ + 1, 2), 1, 1), round_))
        with replay.saving():
            pass
    restored.restore(5)
    assert restored.column("label").ravel().tolist() == [4, 4, 3]


def test_the_labeller_beats_the_teacher_in_a_target_and_is_kept_on_resuming(
    small, monkeypatch, tmp_path
):
    jobs, save = [], Distillation.save
    monkeypatch.setattr(Distillation, "save", lambda job: jobs.append(job) or save(job))
    run = small | {
        "validation_episodes": 0,
        "replay_ratio": 1,
        "out": tmp_path,
        "sees_moves": False,
    }
    run |= {"teacher_final": 1.0, "push": 0.4, "hindsight_steps": 400_000}
    rwojax.distill("pointmass", "dots:DotVector-v0", steps=800, **run)
    monkeypatch.setattr(hindsight, "train", None)
    student = rwojax.distill("pointmass", "dots:DotVector-v0", steps=1600, resume=True, **run)
    np.testing.assert_equal(tuple(jobs[-1]._labeller), tuple(jobs[0]._labeller))

    # Only hindsight can tell where the goal was before the first reward.
    windows = jobs[-1]._replay.take(np.arange(200))
    wanted = student.task.demonstration(np, windows["state"])
    at_first = [each[windows["first"]].ravel() for each in (windows["label"], wanted)]
    assert np.corrcoef(at_first)[0, 1] > 0.7
    assert read_rows(student.path.parent)[-1]["label_error_0"] < 0.7 * wanted.std()
    # Its doubt tells where it blunders.
    blunder = (windows["label"] * wanted < 0) & (np.abs(windows["label"] - wanted) > 0.25)
    assert blunder[windows["unsure"]].mean() > 3 * blunder[~windows["unsure"]].mean()
    moves_rows = student.weights["gates.kernel"][small["encoder_size"] :][:2]
    assert not moves_rows.any()


def test_a_users_task_has_no_controller_for_a_labeller_to_learn():
    with pytest.raises(rwojax.InputError, match="hindsight_steps needs a scripted"):
        DistillConfig(task="mine:make", hindsight_steps=1).check(1)

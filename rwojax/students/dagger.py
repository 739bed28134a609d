"""DAgger: the student drives more and more, and the teacher labels every state that it visits.

A round, in `runs.distillation`, is: `collect`, add that to the buffer, and train on all of it.
"""

from collections.abc import Callable

import numpy as np

from rwojax.evaluation.vector_env import VectorEnv
from rwojax.students.config import DistillConfig
from rwojax.students.replay import Windows, pack
from rwojax.students.supervised import SupervisedLearner
from rwojax.students.teacher import Teacher
from rwojax.tasks.task import Task


def label_quality(expert: Callable[[np.ndarray], np.ndarray], windows: Windows) -> dict[str, float]:
    """Return the labels' RMS error from a state expert's moves; empty if there is no state."""
    if np.isnan(windows["state"]).any():
        return {}
    moves = expert(windows["state"])
    errors = np.sqrt(np.mean((windows["label"] - moves) ** 2, axis=(0, 1)))
    return {f"label_error_{axis}": error for axis, error in enumerate(errors.tolist())}


def teacher_chance(config: DistillConfig, task: Task, step: int) -> np.ndarray:
    """Return DAgger's β [A]: for each axis, the probability that the teacher's move is executed.

    If the teacher's move is never executed, the teacher cannot find out that it has left and right
    mixed up. So the teacher keeps a share of the probed axes. With `teacher_axes=probed`, the other
    axes go wholly to the student, which must learn to correct its own drift there.
    """
    final = np.full(task.move_size, config.teacher_final)
    if config.teacher_axes == "probed":
        final[list(task.unmirrored_axes)] = 0
    handover = config.teacher_share * config.steps
    return 1 - (1 - final) * step / handover if step < handover else final


def push_sizes(config: DistillConfig, task: Task) -> np.ndarray:
    """Return the standard deviation [A] of the offsets that are added to the executed moves.

    Offsets are smaller on a probed axis, where a large offset would disorient the teacher.
    """
    sizes = np.full(task.move_size, config.push / 4, np.float32)
    sizes[list(task.unmirrored_axes)] = config.push
    return sizes


def collect(
    config: DistillConfig,
    envs: VectorEnv,
    teacher: Teacher,
    student: SupervisedLearner,
    beta: np.ndarray,
    push: np.ndarray,
    rng: np.random.Generator,
) -> Windows:
    """Play a window of every environment. Teacher and student drive, and the teacher labels."""
    seen, labels = [], []
    student.begin_window()
    for step in range(config.window):
        if step % (config.turn_steps or config.window) == 0:
            turn = rng.random((config.envs, 1))
            # An offset that is held leads to states from which the student must recover.
            offset = push * rng.standard_normal((config.envs, len(push)), np.float32)
        label, probing = teacher.label(envs.state)
        student_move = student.predict(envs).clip(-1.0, 1.0)
        seen.append(envs.vision_input)
        labels.append({"first": envs.first, "label": label, "state": envs.state})
        # The teacher finds out where it is by probing, so a smooth driver would blind it.
        noise = config.probe_scale * probing
        noise += config.dither * rng.standard_normal(label.shape, np.float32)
        if config.hindsight_steps:
            # The hindsight labeller needs no probing, so the student drives whole windows without
            # noise, as it will after training.
            labels[-1]["evidence"] = teacher.evidence(label)
            chosen = np.where(turn < beta, label + noise, student_move)
        else:
            chosen = np.where(rng.random((config.envs, 1)) < beta, label, student_move) + noise
        executed = np.clip(chosen + offset, -1.0, 1.0)
        teacher.record(executed, envs.step(executed))
    return pack(seen, labels)

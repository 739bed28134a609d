"""Students and estimators in the policy file's format, and finding them by name."""

import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rwojax.core.errors import InputError, unknown
from rwojax.networks.memories.lstm import Memory
from rwojax.networks.vision import Sight
from rwojax.policies.observation_spec import Senses
from rwojax.policies.policy_file import (
    POLICY_FILE,
    check_finite,
    reading,
    shipped_policies,
    task_header,
    task_in,
    warn_if_shadowing,
    write_arrays,
)
from rwojax.policies.vision_model import LAYERS, Estimator, Student, Viewer

_SHIPPED = Path(__file__).parent / "pretrained" / "students"
_ARRAYS = (*LAYERS, "backdrop")

AnyViewer = TypeVar("AnyViewer", bound=Viewer)


def shipped_students() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _SHIPPED.glob("*.npz")))


def estimator_file(folder: Path, predicts: str) -> Path:
    return folder / f"{predicts}-estimator.npz"


def save_viewer(viewer: Viewer, path: Path) -> None:
    header = {
        **task_header(viewer.task),
        "version": 2,
        "kind": type(viewer).__name__.lower(),
        "senses": viewer.senses.parts,
        "target": viewer.target,
        "looks": viewer.looks,
        "provenance": viewer.provenance,
    }
    write_arrays(path, header, viewer.weights)


def _check_runs(viewer: Viewer, outputs: int) -> None:
    """Take a step, so that missing or misshapen layers fail now and not in mid-episode."""
    check_finite(viewer.weights)
    if strange := [name for name in viewer.weights if name.split(".")[0] not in _ARRAYS]:
        raise ValueError(f"the array {strange[0]!r} is unknown to this rwojax")
    picture, vector = viewer.senses.blank()
    sight = Sight(picture, picture, vector, vector, np.zeros(viewer.task.move_size, np.float32))
    if viewer.view(Memory.blank(np, viewer.memory_size), sight)[1].shape != (outputs,):
        raise ValueError(f"its outputs do not fit {viewer.task.name}")


def _read(path: Path, kind: type[AnyViewer], predicts: str) -> AnyViewer:
    with reading(path, kind.__name__.lower()) as (header, weights):
        task, senses = task_in(header), Senses.from_json(header["senses"])
        looks, provenance = dict(header["looks"]), dict(header["provenance"])
        viewer = kind(task, senses, str(header["target"]), looks, weights, provenance, path)
        sizes = {"move": task.move_size, "reward": 1, "state": len(task.state_scale)}
        _check_runs(viewer, sizes[predicts])
    return viewer


def _student_file(source: Any) -> Path:
    if isinstance(source, str) and source in shipped_students():
        return shipped_students()[source]
    return Path(source) / POLICY_FILE if Path(source).is_dir() else Path(source)


def is_student(source: Any) -> bool:
    """Whether `source` is for `load_student` rather than `load_policy`."""
    if isinstance(source, str) and source in shipped_policies():
        return False
    try:
        with reading(_student_file(source), "student"):
            return True
    except InputError:
        return False


def load_student(source: str | os.PathLike) -> Student:
    """Load a shipped student by name, the folder of a distillation, or a student's file."""
    path = _student_file(source)
    if path.exists():
        if path.parent == _SHIPPED:
            warn_if_shadowing(str(source))
        return _read(path, Student, "move")
    if len(path.parts) > 1 or path.suffix:
        raise InputError(f"There is no student at {path}.")
    raise unknown("student", str(source), shipped_students())


def load_estimator(folder: str | os.PathLike, predicts: str) -> Estimator:
    """The estimator of the `reward` or the `state` in a folder that `rwo estimate` made."""
    path = estimator_file(Path(folder), predicts)
    if not path.is_file():
        raise InputError(
            f"There is no {predicts} estimator in {folder}. "
            f"Make one with `rwo estimate --predict {predicts}`."
        )
    return _read(path, Estimator, predicts)

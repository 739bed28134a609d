"""Students and estimators in the policy file's format, and finding them by name."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rwojax.core.arguments import require
from rwojax.core.errors import InputError, unknown
from rwojax.networks.actor import LAYERS
from rwojax.networks.vision import VisionInput
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.policies.policy_file import (
    POLICY_FILE,
    check_finite,
    reading,
    refuse_if_shadowing,
    shipped_policies,
    task_header,
    task_in,
    write_arrays,
)
from rwojax.policies.vision_model import Estimator, Student, VisionModel

_SHIPPED = Path(__file__).parent / "pretrained" / "students"
_STORED_KINDS: dict[type, str] = {Student: "student", Estimator: "estimator"}
_PREDICTED = ("reward", "state")
_ARRAYS = (*LAYERS, "backdrop")

AnyModel = TypeVar("AnyModel", bound=VisionModel)


def shipped_students() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _SHIPPED.glob("*.npz")))


def estimator_file(folder: Path, predicts: str) -> Path:
    return folder / f"{predicts}-estimator.npz"


def save_model(model: VisionModel, path: Path) -> None:
    header = {
        **task_header(model.task),
        "kind": _STORED_KINDS[type(model)],
        "senses": model.observation_spec.to_json(),
        "target": model.target,
        "looks": model.looks,
        "provenance": model.provenance,
    }
    write_arrays(path, header, model.weights)


def _check_runs(model: VisionModel, outputs: int) -> None:
    """Take a step, so that missing or misshapen layers fail now and not in mid-episode."""
    check_finite(model.weights)
    if strange := [name for name in model.weights if name.split(".")[0] not in _ARRAYS]:
        raise ValueError(f"the array {strange[0]!r} is unknown to this rwojax")
    picture, vector = model.observation_spec.initial()
    seen = VisionInput(picture, picture, vector, vector, np.zeros(model.task.move_size, np.float32))
    if model.step(model.initial_memory(), seen)[1].shape != (outputs,):
        raise ValueError(f"its outputs do not fit {model.task.name}")


def _read(path: Path, kind: type[AnyModel], predicts: str) -> AnyModel:
    with reading(path, _STORED_KINDS[kind]) as (header, weights):
        task, spec = task_in(header), ObservationSpec.from_json(header["senses"])
        looks, provenance = dict(header["looks"]), dict(header["provenance"])
        model = kind(task, spec, str(header["target"]), looks, weights, provenance, path)
        sizes = {"move": task.move_size, "reward": 1, "state": len(task.state_scale)}
        _check_runs(model, sizes[predicts])
    return model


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
    """Load a student, which is a policy that acts from a target's observations.

    A student needs only NumPy.

    Args:
        source: A shipped student's name from `rwo list`, the run folder of a distillation, or a
            student's file.

    Returns:
        The `Student`. Call its `agent()` method to run it.

    Raises:
        InputError: If `source` is unknown or damaged, or does not hold a student.
    """
    require("text or a path", str | os.PathLike, source=source)
    path = _student_file(source)
    if path.exists():
        if path.parent == _SHIPPED:
            refuse_if_shadowing(str(source))
        return _read(path, Student, "move")
    if len(path.parts) > 1 or path.suffix:
        raise InputError(f"There is no student at {path}.")
    raise unknown("student", str(source), shipped_students())


def load_estimator(folder: str | os.PathLike, predicts: str) -> Estimator:
    """Load the `reward` or the `state` estimator from a folder that `rwo estimate` made."""
    path = estimator_file(Path(folder), predicts)
    if not path.is_file():
        raise InputError(
            f"There is no {predicts} estimator in {folder}. "
            f"Make one with `rwo estimate --predict {predicts}`."
        )
    return dataclasses.replace(_read(path, Estimator, predicts), predicts=predicts)


def estimator_at(source: str | os.PathLike) -> Estimator | None:
    """Load the estimator in the file or folder `source`. Return None if there is no estimator."""
    path = Path(source)
    files = {
        name: estimator_file(path if path.is_dir() else path.parent, name) for name in _PREDICTED
    }
    found = [name for name, file in files.items() if file.is_file() and path in (file, file.parent)]
    if len(found) > 1:
        raise InputError(
            f"{path} holds two estimators. Name one: {files['reward']} or {files['state']}."
        )
    return load_estimator(files[found[0]].parent, found[0]) if found else None


def stored_spec(folder: Path) -> ObservationSpec | None:
    """Return the observation spec that the run in `folder` saved, or None if none can be read."""
    products = {folder / POLICY_FILE: "student"}
    products |= {estimator_file(folder, name): "estimator" for name in _PREDICTED}
    for path, kind in products.items():
        with contextlib.suppress(InputError), reading(path, kind) as (header, _):
            return ObservationSpec.from_json(header["senses"])
    return None


def held_out_errors(folder: Path) -> dict[str, dict[str, list[float]]]:
    """Return the measured errors of each estimator in the folder of a finished run."""
    found = [name for name in _PREDICTED if estimator_file(folder, name).exists()]
    return {name: load_estimator(folder, name).provenance["held_out"] for name in found}

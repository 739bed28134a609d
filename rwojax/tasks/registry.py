"""The built-in tasks. Each folder here has a `task.py`, whose `TASKS` lists its classes."""

import dataclasses
import importlib
from collections.abc import Iterable
from typing import Any

from envs_jax.variation import Variation
from rwojax.core.errors import InputError, unknown
from rwojax.tasks.feature_maps import MEASURED, UNMEASURED
from rwojax.tasks.task import Task

_FOLDERS = [
    "pointmass",
    "cartpole",
    "car",
    "fibre",
    "landscapes",
]

_CLASSES: list[type[Task]] = [
    each
    for name in _FOLDERS
    for each in importlib.import_module(f"{__package__}.{name}.task").TASKS
]
TASKS = {task.name: task for each in _CLASSES for task in each.examples()}
TARGETS = {name: target for each in _CLASSES for name, target in each.targets.items()}
TARGET_OF_ID = {known.env_id: name for each in _CLASSES for name, known in each.targets.items()}
OWN_FEATURES = {name: found for each in _CLASSES for name, found in each.feature_maps.items()}
FEATURE_NAMES = [*UNMEASURED, *MEASURED, *OWN_FEATURES]


def _merged(kinds: Iterable[type]) -> type:
    fields = {field.name: field for kind in kinds for field in dataclasses.fields(kind)}
    triples = [(name, field.type, field) for name, field in fields.items()]
    return dataclasses.make_dataclass("TaskSettings", triples, frozen=True, kw_only=True)


# Every task's own settings, which the configs inherit, so that settings stay one flat table.
TrainingSettings: Any = _merged(each.training_settings for each in _CLASSES)
EvaluationSettings: Any = _merged(each.evaluation_settings for each in _CLASSES)


def get_task(name: str) -> Task:
    for each in _CLASSES:
        if task := each.named(name):
            return task.configured()
    own = "Your own task is gymnasium:ID, gymnax:ID, brax:NAME, playground:NAME or module:function."
    raise InputError(f"{unknown('task', name, TASKS)} {own}")


def refuse_foreign(task: Task, given: Iterable[str]) -> None:
    """Refuse settings that would silently do nothing on this task."""
    foreign = {*vars(TrainingSettings()), *vars(EvaluationSettings())} - set(task.settings)
    foreign |= {name for name in Variation._fields if name.split("_")[0] not in task.physics}
    foreign |= set() if task.drawable else {"palette"}
    foreign |= {"cutoff"} if type(task).tracking_error is Task.tracking_error else set()
    foreign |= set() if task.takes_parameters else {"env"}
    if found := sorted(foreign.intersection(given)):
        raise InputError(f"The setting {found[0]!r} does not apply to {task.name}.")

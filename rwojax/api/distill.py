"""`rwojax.distill` and `rwojax.estimate`, which learn on a target from trained policies."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rwojax.api.load_policy import find_controller
from rwojax.core import user_code
from rwojax.core.arguments import checked_arguments
from rwojax.core.errors import InputError
from rwojax.core.settings import layered
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import shipped_policies
from rwojax.policies.vision_file import load_student
from rwojax.policies.vision_model import Student
from rwojax.runs.distillation import Distillation
from rwojax.runs.estimation import Estimation
from rwojax.runs.lifecycle import execute
from rwojax.tasks.custom import is_custom
from rwojax.tasks.registry import get_task

PolicySource = Policy | str | os.PathLike
Features = str | Callable | None  # for a policy that was trained with the user's own
Place = str | os.PathLike | None


def _trained(source: PolicySource, features: Features = None) -> Policy:
    policy = find_controller(source, features) if isinstance(source, str | os.PathLike) else source
    if not isinstance(policy, Policy):
        raise InputError(f"Only a trained policy can teach or drive, which {source} is not.")
    return policy


def _name(source: PolicySource) -> str:
    return str(source.path or "POLICY") if isinstance(source, Policy) else os.fspath(source)


def _shipped(*names: str) -> list[str]:
    return [name for name in names if name in shipped_policies()]


@checked_arguments
def distill(
    policy: PolicySource,
    target: str | Callable,
    *,
    features: Features = None,
    out: Place = None,
    resume: bool = False,
    config: Place = None,
    progress: bool = True,
    callback: Callable | None = None,
    **settings: Any,
) -> Student:
    """Do what `rwo distill` does, and return the student. `student.path.parent` is the run folder.

    `settings` are `seed`, `steps` and any other key that `--set` takes.
    """
    teacher = _trained(policy, features)
    if teacher.observe != "reward":
        raise InputError(
            f"The teacher must be a reward policy, and {_name(policy)} is state-based."
        )
    expert = next(map(_trained, _shipped(f"{teacher.task.name}-state")), None)
    values = layered(config, user_code.with_names({"target": target}), settings)
    run = Distillation(teacher, expert, ["distill", _name(policy)], values)
    return load_student(execute(run, out, resume, progress, callback))


@checked_arguments
def estimate(
    task: str,
    target: str | Callable,
    *,
    samples: int | str | None = None,
    drivers: Sequence[PolicySource] = (),
    features: Features = None,
    out: Place = None,
    resume: bool = False,
    config: Place = None,
    progress: bool = True,
    callback: Callable | None = None,
    **settings: Any,
) -> Path:
    """Do what `rwo estimate` does, and return the folder, which `evaluate` takes as `estimator`.

    `settings` are `predict`, `seed` and any other key that `--set` takes.
    """
    given = [drivers] if isinstance(drivers, Policy | str | os.PathLike) else list(drivers)
    if features:  # each driver that was trained with it then finds it, and the others need not
        user_code.with_names({"features": user_code.admit("features", features)})
    policies = [_trained(each) for each in given]
    name = task if is_custom(task) else get_task(task).name
    # A policy that was trained under noise moves as one that reads an estimator will have to.
    usual = _shipped(f"{name}-robust", name)[:1] + _shipped(f"{name}-state")
    policies = policies or [_trained(each) for each in usual]
    if not policies:
        raise InputError(
            f"No {name} policy is shipped to gather the samples. Train one, and name it with "
            "--driver (in Python, drivers=)."
        )
    if strays := [each.task.name for each in policies if each.task.name != name]:
        raise InputError(f"Each --driver must be a {name} policy, and one is for {strays[0]}.")

    words = ["estimate", name, *(word for each in given for word in ("--driver", _name(each)))]
    named = user_code.with_names({"target": target})
    values = layered(config, named, settings, {} if samples is None else {"steps": samples})
    run = Estimation(policies, bool(given), words, values)
    return execute(run, out, resume, progress, callback)

"""`rwojax.distill` and `rwojax.estimate`, which learn on a target from trained policies."""

import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from rwojax.api.load_policy import find_controller
from rwojax.core import arguments, user_code
from rwojax.core.errors import InputError
from rwojax.core.settings import layered
from rwojax.policies.controller import Controller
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

_A_POLICY, _POLICY_KINDS = "a policy, or its name or path", (Controller, str, os.PathLike)


def _trained(source: PolicySource, *own: Any) -> Policy:
    policy = find_controller(source, *own) if isinstance(source, str | os.PathLike) else source
    if not isinstance(policy, Policy):
        raise InputError(f"Only a trained policy can teach or drive, which {source} is not.")
    return policy


def _name(source: PolicySource) -> str:
    return str(source.path or "POLICY") if isinstance(source, Policy) else os.fspath(source)


def _shipped(*names: str) -> list[Path]:
    return [shipped_policies()[name] for name in names if name in shipped_policies()]


def distill(
    policy: PolicySource,
    target: str | Callable,
    *,
    features: Features = None,
    memory: Any = None,
    network: Any = None,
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
    arguments.of_a_run(out, resume, config, progress, callback)
    arguments.require(_A_POLICY, _POLICY_KINDS, policy=policy)
    teacher = _trained(policy, features, memory, network)
    if teacher.observe != "reward":
        raise InputError(
            f"The teacher must be a reward policy, and {_name(policy)} is state-based."
        )
    expert = next(map(_trained, _shipped(f"{teacher.task.name}-state")), None)
    values = layered(config, user_code.with_names({"target": target}), settings)
    run = Distillation(teacher, expert, ["distill", _name(policy)], values)
    return load_student(execute(run, out, resume, progress, callback))


def estimate(
    task: str,
    target: str | Callable,
    *,
    samples: int | str | None = None,
    drivers: Sequence[PolicySource] = (),
    features: Features = None,
    memory: Any = None,
    network: Any = None,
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
    arguments.of_a_run(out, resume, config, progress, callback)
    arguments.functions(features=features)
    arguments.require("text", str, task=task)
    several = isinstance(drivers, Iterable) and not isinstance(drivers, str)
    given: list[Any] = list(drivers) if several else [drivers]
    for driver in given:
        arguments.require(f"{_A_POLICY}, or a list of those", _POLICY_KINDS, drivers=driver)
    if features:  # each driver that was trained with it then finds it, and the others need not
        user_code.with_names({"features": user_code.admit("features", features)})
    policies = [_trained(each, None, memory, network) for each in given]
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
    arguments.require("a whole number or None", numbers.Real | str | None, samples=samples)
    named = user_code.with_names({"target": target})
    values = layered(config, named, settings, {} if samples is None else {"steps": samples})
    run = Estimation(policies, bool(given), words, values)
    return execute(run, out, resume, progress, callback)

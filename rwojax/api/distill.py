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
Features = str | Callable | None  # for a policy trained with the user's own features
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
    """Train a student that acts from a target's observations, with a reward policy as teacher.

    The student learns by DAgger, and needs no reward once it is trained. The command `rwo distill`
    does the same.

    Args:
        policy: The teacher, which must be a reward policy. Give a `Policy`, a shipped policy's
            name, a run folder or a policy file.
        target: The environment to learn in: a name from `rwo list`, a Gymnasium id, a function that
            makes a Gymnasium environment, or that function's `module:function` name.
        features: Your own feature function, or its `module:function` name. Needed only for a policy
            that was trained with that function.
        memory: Your own Flax RNN cell, or its `module:function` name. Needed only for a policy that
            was trained with that cell.
        network: Your own `rwojax.rl.Network`, or its `module:function` name. Needed only for a
            policy that was trained with that network.
        out: The run folder to write. The default is a new folder under `runs/`.
        resume: Whether to continue the run in `out` from its last checkpoint.
        config: A TOML file of settings. Keyword arguments override the file.
        progress: Whether to show progress on stderr.
        callback: A function that is called with each row of `metrics.jsonl`, as a dict. If the
            callback raises an error, the run saves and then stops with that error.
        **settings: `seed`, `steps` and any other setting of a distillation. The settings reference
            lists them.

    Returns:
        The trained `Student`. Its run folder is `student.path.parent`.

    Raises:
        InputError: If an argument is invalid, or the teacher is not a trained reward policy.
        DivergedError: If training produces a NaN or an infinity.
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
    """Train estimators that predict the reward and the state from a target's pictures.

    An estimator lets a policy run on a target that gives no reward at run time. The command `rwo
    estimate` does the same.

    Args:
        task: The name of the task whose reward and state are estimated.
        target: The environment to learn in, as for `distill`.
        samples: The number of steps to take on the target. The default is 100,000.
        drivers: The policies that act while the samples are gathered. Each is a `Policy` of `task`,
            or its name or path. The default is the task's shipped policies, so a task with no
            shipped policy needs this argument.
        features: Your own feature function, or its `module:function` name. Needed only for a policy
            that was trained with that function.
        memory: Your own Flax RNN cell, or its `module:function` name. Needed only for a policy that
            was trained with that cell.
        network: Your own `rwojax.rl.Network`, or its `module:function` name. Needed only for a
            policy that was trained with that network.
        out: The run folder to write. The default is a new folder under `runs/`.
        resume: Whether to continue the run in `out` from its last checkpoint.
        config: A TOML file of settings. Keyword arguments override the file.
        progress: Whether to show progress on stderr.
        callback: A function that is called with each row of `metrics.jsonl`, as a dict. If the
            callback raises an error, the run saves and then stops with that error.
        **settings: `predict`, `seed` and any other setting of an estimation. The settings reference
            lists them. `predict="reward"` or `predict="state"` trains only that estimator.

    Returns:
        The run folder, which `evaluate` takes as its `estimator`.

    Raises:
        InputError: If an argument is invalid, there is no driver, or a driver is for another task.
        DivergedError: If training produces a NaN or an infinity.
    """
    arguments.of_a_run(out, resume, config, progress, callback)
    arguments.functions(features=features)
    arguments.require("text", str, task=task)
    several = isinstance(drivers, Iterable) and not isinstance(drivers, str)
    given: list[Any] = list(drivers) if several else [drivers]
    for driver in given:
        arguments.require(f"{_A_POLICY}, or a list of those", _POLICY_KINDS, drivers=driver)
    if features:  # register the function, so that a driver that needs it finds it by name
        user_code.with_names({"features": user_code.admit("features", features)})
    policies = [_trained(each, None, memory, network) for each in given]
    name = task if is_custom(task) else get_task(task).name
    # Prefer the robust policy. It was trained under noise, so it moves like a policy that reads an
    # estimator.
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

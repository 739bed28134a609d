"""The three ways to learn on a target, as the commands and the Python interface call them."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rwojax.algorithms.target_config import DistillConfig, EstimateConfig, ScratchConfig
from rwojax.core import user_code
from rwojax.core.errors import InputError
from rwojax.core.settings import read_toml
from rwojax.evaluation.targets import canonical_name
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import load_policy, shipped_policies
from rwojax.policies.vision_file import estimator_file, load_estimator, load_student
from rwojax.policies.vision_model import Student
from rwojax.runs.lifecycle import Plan, run
from rwojax.tasks.registry import get_task

PolicySource = Policy | str | os.PathLike
Features = str | Callable | None  # for a policy that was trained with the user's own
Place = str | os.PathLike | None

# A robot cannot run away, and its student, if left the pedal, dawdles until the pace rule ends it.
_SPEED_LIMITED = ("stretch", "habitat")


def _trained(source: PolicySource, features: Features = None) -> Policy:
    policy = (
        load_policy(source, features=features) if isinstance(source, str | os.PathLike) else source
    )
    if not isinstance(policy, Policy):
        raise InputError(f"Only a trained policy can teach or drive, which {source} is not.")
    return policy


def _name(source: PolicySource) -> str:
    return str(source.path or "POLICY") if isinstance(source, Policy) else os.fspath(source)


def _digest(policy: Policy) -> str:
    arrays = (policy.weights[name].tobytes() for name in sorted(policy.weights))
    return hashlib.sha256(b"".join(arrays)).hexdigest()


def _shipped(*names: str) -> list[str]:
    return [name for name in names if name in shipped_policies()]


def _start(
    plan: Plan, out: Place, resume: bool, config: Place, shown: bool, values: Mapping[str, Any]
) -> Path:
    values = {**(read_toml(Path(config)) if config else {}), **values}
    return run(plan, values, None if out is None else Path(out), resume, shown)


def distill(
    policy: PolicySource,
    target: str,
    *,
    features: Features = None,
    out: Place = None,
    resume: bool = False,
    config: Place = None,
    progress: bool = True,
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

    def make_job(config: DistillConfig, site: Any) -> Any:
        from rwojax.algorithms.dagger import Dagger

        return Dagger(config, site, teacher, expert)

    words = ["distill", _name(policy)]
    plan = Plan("distill", DistillConfig, teacher.task, words, make_job, [_digest(teacher)])
    if canonical_name(target) in _SPEED_LIMITED:
        plan = plan._replace(defaults={"teacher_axes": "all"})
    return load_student(_start(plan, out, resume, config, progress, {"target": target, **settings}))


def estimate(
    task: str,
    target: str,
    *,
    samples: int | str | None = None,
    drivers: Sequence[PolicySource] = (),
    features: Features = None,
    out: Place = None,
    resume: bool = False,
    config: Place = None,
    progress: bool = True,
    **settings: Any,
) -> Path:
    """Do what `rwo estimate` does, and return the folder, which `evaluate` takes as `estimator`.

    `settings` are `predict`, `seed` and any other key that `--set` takes.
    """
    given = [drivers] if isinstance(drivers, Policy | str | os.PathLike) else list(drivers)
    if features:  # each driver that was trained with it then finds it, and the others need not
        user_code.with_names({"features": user_code.admit("features", features)})
    policies = [_trained(each) for each in given]
    name = task if any(each.task.name == task for each in policies) else get_task(task).name
    # A policy that was trained under noise moves as one that reads an estimator will have to.
    usual = _shipped(f"{name}-robust", name)[:1] + _shipped(f"{name}-state")
    policies = policies or [_trained(each) for each in usual]
    if not policies or any(each.task.name != name for each in policies):
        raise InputError(f"Name trained {name} policies to gather the samples, with --driver.")

    def make_job(config: EstimateConfig, site: Any) -> Any:
        from rwojax.runs.estimation import Estimation

        in_loop = [each for each in policies if config.predict in (each.observe, "both")]
        return Estimation(config, site, policies if given else in_loop or policies)

    words = ["estimate", name, *(word for each in given for word in ("--driver", _name(each)))]
    digests = [_digest(each) for each in policies]
    by_state = bool(given) and any(each.observe == "state" for each in policies)
    driven = policies[0].task
    defaults = {"cutoff": driven.recipe("ppo", "state", noisy=False).get("cutoff", 0.0)}
    plan = Plan("estimate", EstimateConfig, driven, words, make_job, digests, by_state, defaults)
    values = {"target": target, **settings} | ({} if samples is None else {"steps": samples})
    return _start(plan, out, resume, config, progress, values)


def held_out_errors(folder: Path) -> dict[str, dict[str, list[float]]]:
    """The measured errors of each estimator in the folder of a finished run."""
    found = [name for name in ("reward", "state") if estimator_file(folder, name).exists()]
    return {name: load_estimator(folder, name).provenance["held_out"] for name in found}


def train_from_scratch(
    values: Mapping[str, Any], out: Path | None, resume: bool, shown: bool
) -> Path:
    """Do what `rwo train TASK --target NAME` does, and return the run folder."""
    values = dict(values)
    task = get_task(str(values.pop("task")))

    def make_job(config: ScratchConfig, site: Any) -> Any:
        from rwojax.runs.pixel_baseline import Scratch

        return Scratch(config, site)

    plan = Plan("scratch", ScratchConfig, task, ["train", task.name], make_job)
    return run(plan, values, out, resume, shown)

"""A run on a target from start to end: its checks, its folder, resuming, and the curve."""

import contextlib
import dataclasses
import math
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rwojax.algorithms.target_config import OFF_UNLESS_STORED, HostConfig
from rwojax.core import settings
from rwojax.core.errors import InputError
from rwojax.evaluation import targets
from rwojax.evaluation.env_pool import Pool, process_count
from rwojax.policies.observation_spec import Senses
from rwojax.reporting import machine
from rwojax.reporting.progress import say
from rwojax.runs import run_folder
from rwojax.tasks.task import Task

_PRECISION = "highest"  # so that a GPU trains the very network that NumPy then runs


class Plan(NamedTuple):
    """What sets one kind of run apart."""

    kind: str
    schema: type[HostConfig]
    task: Task
    command: Sequence[str]  # its words after `rwo`, less the settings
    make_job: Callable  # from the config and a `Site`
    teachers: Sequence[str] = ()  # digests of the policies that drive it
    reads_state: bool = False  # whether one of those policies does
    defaults: Mapping[str, Any] = {}  # settings that depend on the task


def _command(plan: Plan, given: Mapping[str, Any]) -> str:
    words = ["rwo", *plan.command]
    flags = {"target": "--target", "seed": "--seed", "predict": "--predict"}
    flags["steps"] = "--samples" if plan.kind == "estimate" else "--steps"
    for key, value in given.items():
        words += [flags[key], str(value)] if key in flags else ["--set", f"{key}={value}"]
    return shlex.join(words)


def _config(plan: Plan, given: Mapping[str, Any], stored: Mapping | None) -> HostConfig:
    plan.task.refuse_foreign(key for key, value in given.items() if value is not False)
    if given["target"] == targets.SOURCE:
        raise InputError("The JAX source has no pictures. Its host copy does: --target pixels.")
    if "task" in given:
        raise InputError("task is not a setting here: it follows from the command's argument.")
    values = {**given, "task": plan.task.name}
    if stored is None:
        config = plan.schema(**{**plan.defaults, **values})
        rounds = math.ceil(config.steps / config.batch_size)
        return dataclasses.replace(config, steps=rounds * config.batch_size)
    if stored.get("teachers") != list(plan.teachers):
        raise InputError("This run began with another policy. Name that one, or another --out.")
    implied = {key: 0 for key in OFF_UNLESS_STORED if hasattr(plan.schema, key)}
    config = run_folder.resumed(plan.schema, {"config": implied | stored["config"]}, values)
    if plan.kind == "estimate" and config.steps != stored["config"]["steps"]:
        raise InputError("--samples cannot change on resuming, since the last ones are held out.")
    return config


@contextlib.contextmanager
def _opened(plan: Plan, config: HostConfig) -> Iterator[gym.Env]:
    """The target, once it has shown that it fits and can draw."""
    env = targets.open_target(config.target, plan.task, config.target_options, observe="pixels")
    with contextlib.closing(env), targets.missing_parts_reported():
        observation, info = env.reset(seed=0)
        picture, vector = Senses.of(env.observation_space).read(observation)
        config.check(picture.nbytes + vector.nbytes)
        tells_state = targets.told_state(info, plan.task.state_scale.size) is not None
        if (plan.reads_state or config.learns_state) and not tells_state:
            raise InputError(
                f'{config.target} does not put the state in info["state"], so only its reward can '
                "be estimated. Use --predict reward, and no state-based --driver."
            )
        yield env


def run(plan: Plan, values: Mapping[str, Any], out: Path | None, resume: bool, shown: bool) -> Path:
    """Check all that can be checked, and only then touch the folder and learn. Returns it."""
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to resume.")
    given = settings.checked(plan.schema, values)
    given["target"] = targets.canonical_name(given["target"])
    stored = run_folder.stored_record(out, resume, plan.kind) if out else None
    config = _config(plan, given, stored)
    with _opened(plan, config) as env:
        processes = process_count(env, config.envs, config.workers)
        # These take seconds to import, which bad input should not have to wait for.
        import jax

        from rwojax.reporting.plots import save_learning_curve
        from rwojax.runs import checkpoint, loop
        from rwojax.runs.metrics_log import read_rows
        from rwojax.runs.target_run import Site
        from rwojax.runtime.devices import all_devices

        launch = {
            "command": _command(plan, given),
            "versions": machine.versions(),
            "hardware": machine.hardware(all_devices()[:1]),
        }
        facts = {"kind": plan.kind, "teachers": list(plan.teachers), "matmul_precision": _PRECISION}
        record = stored or {**facts, **launch, "config": dataclasses.asdict(config)}
        tell = say if shown else lambda message: None
        folder = out or run_folder.new_folder(f"{config.target}-{plan.kind}")
        pool = Pool(env, config.envs, processes, len(plan.task.state_scale))
        with (
            contextlib.closing(pool),
            run_folder.claimed(folder),
            jax.default_matmul_precision(_PRECISION),
        ):
            if stored is None:
                run_folder.write_record(folder, record)
            step = max(checkpoint.saved_steps(folder / checkpoint.FOLDER), default=0)
            run_folder.check_resumable(folder, step, config.steps)
            if resume:
                tell(
                    f"Resuming from step {step}" + ("" if step else ": there is no checkpoint yet")
                )
            if stored and step < config.steps:
                record = run_folder.note_resume(folder, record, config, {"step": step, **launch})
            tell(f"Learning on {config.envs} × {config.target}, in {folder}\nCompiling ...")
            job = plan.make_job(config, Site(plan.task, pool, env, folder, record, step))
            if step < config.steps:
                loop.run_to_end(job, folder, config.checkpoint_seconds, shown)
            else:  # a kill may have come between the last checkpoint and the product
                job.save_product()
            title = f"{plan.kind} on {config.target}, seed {config.seed}"
            save_learning_curve(read_rows(folder), title, folder / "curve.png")
    tell(f"Done, after {config.steps:,} target steps.")
    return folder

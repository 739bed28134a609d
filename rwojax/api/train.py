"""A training run from start to end: its folder, its expert, resuming, and the learning curve."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from rwojax.algorithms.config import Config
from rwojax.algorithms.experts import expert_settings
from rwojax.core.errors import InputError, Stopped
from rwojax.core.settings import read_toml
from rwojax.core.user_code import with_names
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE, RUN_FILE, read_policy, save_policy
from rwojax.reporting.progress import say
from rwojax.runs import run_folder
from rwojax.runs.plan import EXPERT_FILE, Plan, make_plan
from rwojax.runs.sweep import Sweep
from rwojax.runtime import distributed
from rwojax.runtime.devices import prepare_jax

if TYPE_CHECKING:
    from rwojax.policies.vision_model import Student
    from rwojax.runs.source_run import SourceJob

CURVE_FILE = "curve.png"

Grid = Mapping[str, Iterable[float]]


@overload
def train(task: str | Callable, *, target: str, **options: Any) -> "Student": ...
@overload
def train(
    task: str | Callable, *, seeds: None = None, sweep: None = None, **options: Any
) -> Policy: ...
@overload
def train(
    task: str | Callable, *, seeds: int, sweep: Grid | None = None, **options: Any
) -> list[Policy]: ...
@overload
def train(task: str | Callable, *, sweep: Grid, **options: Any) -> list[Policy]: ...
def train(
    task: str | Callable,
    *,
    out: str | os.PathLike | None = None,
    resume: bool = False,
    config: str | os.PathLike | None = None,
    progress: bool = True,
    seeds: int | None = None,
    sweep: Grid | None = None,
    **settings: Any,
) -> "Policy | list[Policy] | Student":
    """Do what `rwo train` does, and return the policy. `policy.path.parent` is the run folder.

    `settings` are `recipe`, `observe`, `seed`, `steps` and any other key that `--set` takes. They
    override those of the TOML file `config`. With `seeds`, or a `sweep` such as
    `{"learning_rate": [1e-3, 3e-3]}`, it returns a list of policies, the seed varying fastest.
    With a `target`, it trains the pixel baseline there, and returns that as a student.
    """
    values = {**(read_toml(Path(config)) if config else {}), **settings, "task": task}
    runs = Sweep.of(seeds, sweep)
    folder = run(with_names(values), None if out is None else Path(out), resume, progress, runs)
    if "target" in values:
        from rwojax.policies.vision_file import load_student

        return load_student(folder)
    if runs is None:
        return read_policy(folder / POLICY_FILE)
    names = json.loads((folder / RUN_FILE).read_bytes())["sweep"]["members"]
    return [read_policy(folder / name / POLICY_FILE) for name in names]


def run(
    values: Mapping[str, Any],
    out: Path | None,
    resume: bool,
    shown: bool,
    sweep: Sweep | None = None,
) -> Path:
    """Check all that can be checked, and only then touch the folder and train. Returns it."""
    if "target" in values:
        from rwojax.api.distill import train_from_scratch

        if sweep:
            raise InputError("--seeds and --sweep are for the JAX source, and not for a --target.")
        return train_from_scratch(values, out, resume, shown)
    prepare_jax()
    shown = shown and distributed.is_writer()
    with distributed.together():
        plan = make_plan(values, out, resume, sweep)
    config, expert = plan.config, plan.expert
    distributed.require_same(
        (config, sweep, resume, plan.is_new),
        "The processes differ in their settings, or in what they find in --out. "
        "Give them all the same command, and a folder that they share.",
    )
    kind = "state" if config.observe == "state" else config.recipe
    folder = out or run_folder.new_folder(f"{config.task}-{kind}")
    with contextlib.ExitStack() as claim:
        with distributed.together():
            if distributed.is_writer():
                claim.enter_context(run_folder.claimed(folder))
                if plan.is_new:
                    run_folder.write_record(folder, plan.record)
        distributed.require_same(
            (folder / RUN_FILE).exists(),
            f"Not every process can see {folder}. Choose an --out that they share.",
        )
        try:
            if config.needs_trained_expert:
                expert = expert or _train_expert(folder / "expert", config, shown)
                if distributed.is_writer():  # so that a resumed run has the same one
                    save_policy(expert, folder / EXPERT_FILE)
            _train_in(folder, plan, expert, resume, shown)
        except Stopped as stop:
            stop.folder = folder  # and not the expert's
            raise
    return folder


def _train_expert(folder: Path, config: Config, shown: bool) -> Policy:
    if shown:
        say(f"This recipe needs a state-based expert: training one in {folder}")
    return read_policy(run(expert_settings(config), folder, folder.exists(), shown) / POLICY_FILE)


def _train_in(folder: Path, plan: Plan, expert: Policy | None, resume: bool, shown: bool) -> None:
    # These take seconds to import, which bad input should not have to wait for.
    from rwojax.reporting.plots import save_learning_curve
    from rwojax.runs import checkpoint, loop
    from rwojax.runs.metrics_log import read_rows

    config, tell = plan.config, say if shown else lambda message: None
    with distributed.together():
        step = max(checkpoint.saved_steps(folder / checkpoint.FOLDER), default=0)
        for each in (folder, *(folder / member.name for member in plan.members)):
            run_folder.check_resumable(each, step, config.steps)
    job = _job_at(step, folder, plan, expert)
    if resume:
        tell(f"Resuming from step {step}" + ("" if step else ": there is no checkpoint yet"))

    title = f"{config.task}, from {config.observe}, {config.recipe} recipe"
    runs = f"{len(plan.members)} runs" if plan.members else f"seed {config.seed}"
    if step < config.steps:
        devices = plan.launch["hardware"]["devices"]
        tell(f"Training {title}, {runs}, in {folder}")
        tell(f"Compiling for {len(devices)} × {devices[0]} ...")
        started = time.monotonic()
        job.compile()
        tell(f"Compiled in {time.monotonic() - started:.1f} s")
        with job.opened():
            loop.run_to_end(job, folder, config.checkpoint_seconds, shown)
    else:  # a kill may have come between the last checkpoint and the policy file
        job.save_actors()
    labels = {folder: f"mean of {runs}" if plan.members else runs}
    labels |= {folder / member.name: member.name for member in plan.members}
    with distributed.together():
        for each, label in labels.items() if distributed.is_writer() else ():
            save_learning_curve(read_rows(each), f"{title}, {label}", each / CURVE_FILE)
    if plan.members:
        tell(f"Done. Each run has its policy and its curve in a folder of its own in {folder}")
    else:
        tell(f"Done. The policy is {folder / POLICY_FILE}, and its curve {folder / CURVE_FILE}")


def _job_at(step: int, folder: Path, plan: Plan, expert: Policy | None) -> "SourceJob":
    """The run as of its checkpoint of `step`, or at its start for 0."""
    from rwojax.algorithms.sweep_trainer import SweepTrainer
    from rwojax.algorithms.trainer import Trainer
    from rwojax.runs import checkpoint
    from rwojax.runs.source_run import SourceJob
    from rwojax.runs.sweep_run import SweepJob

    config, record, members = plan.config, plan.record, plan.members
    configs = [member.config for member in members]
    trainer = SweepTrainer(config, configs, expert) if members else Trainer(config, expert)
    state = None
    if step:
        saved = checkpoint.restore(folder / checkpoint.FOLDER, step, trainer.state_shapes())
        state = trainer.place(saved)
    if not plan.is_new and step < config.steps and distributed.is_writer():
        record = run_folder.note_resume(folder, record, config, {"step": step, **plan.launch})
    if members:
        return SweepJob(trainer, state, folder, record, members)
    return SourceJob(trainer, state, folder, record)

"""A training run from start to end: its folder, its expert, resuming, and the learning curve."""

import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rwojax.config import Config, command_for, resolve, resumed
from rwojax.devices import all_devices, training_devices
from rwojax.errors import InputError, Stopped
from rwojax.own_code import with_names
from rwojax.policy import Policy
from rwojax.policy_file import POLICY_FILE, read_policy, save_policy
from rwojax.reporting import machine
from rwojax.reporting.progress import say
from rwojax.settings import read_toml
from rwojax.training import run_folder
from rwojax.training.experts import existing_expert, expert_settings

EXPERT_FILE = "expert.npz"
CURVE_FILE = "curve.png"


def train(
    task: str | Callable,
    *,
    out: str | os.PathLike | None = None,
    resume: bool = False,
    config: str | os.PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Policy:
    """Do what `rwo train` does, and return the policy. `policy.path.parent` is the run folder.

    `settings` are `recipe`, `observe`, `seed`, `steps` and any other key that `--set` takes. They
    override those of the TOML file `config`.
    """
    values = {**(read_toml(Path(config)) if config else {}), **settings, "task": task}
    folder = run(with_names(values), None if out is None else Path(out), resume, progress)
    return read_policy(folder / POLICY_FILE)


def run(values: Mapping[str, Any], out: Path | None, resume: bool, shown: bool) -> Path:
    """Check all that can be checked, and only then touch the folder and train. Returns it."""
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to resume.")
    stored = run_folder.stored_record(out, resume) if out else None
    config = resumed(stored, values) if stored else resolve(values)
    if stored and "devices" not in values and config.devices > len(all_devices()):
        config = dataclasses.replace(config, devices=0)  # it began on a larger machine
    if config.needs_trained_expert and out and (out / EXPERT_FILE).exists():
        expert: Policy | None = read_policy(out / EXPERT_FILE)
    else:
        expert = existing_expert(config) if config.needs_trained_expert else None
    devices = training_devices(config.devices, config.envs, config.minibatches)
    launch = {
        "command": command_for(values),
        "versions": machine.versions(),
        "hardware": machine.hardware(devices),
    }
    record = stored or {**launch, "config": dataclasses.asdict(config)}

    kind = "state" if config.observe == "state" else config.recipe
    folder = out or run_folder.new_folder(f"{config.task}-{kind}")
    with run_folder.claimed(folder):
        if stored is None:
            run_folder.write_record(folder, record)
        try:
            if config.needs_trained_expert:
                expert = expert or _train_expert(folder / "expert", config, shown)
                save_policy(expert, folder / EXPERT_FILE)  # so that a resumed run has the same one
            _train_in(folder, config, expert, record, launch if stored else None, resume, shown)
        except Stopped as stop:
            stop.folder = folder  # and not the expert's
            raise
    return folder


def _train_expert(folder: Path, config: Config, shown: bool) -> Policy:
    if shown:
        say(f"This recipe needs a state-based expert: training one in {folder}")
    return read_policy(run(expert_settings(config), folder, folder.exists(), shown) / POLICY_FILE)


def _train_in(
    folder: Path,
    config: Config,
    expert: Policy | None,
    record: Mapping[str, Any],
    relaunch: Mapping[str, Any] | None,
    resume: bool,
    shown: bool,
) -> None:
    # These take seconds to import, which bad input should not have to wait for.
    from rwojax.reporting.plots import save_learning_curve
    from rwojax.training import checkpoint, loop
    from rwojax.training.metrics_log import read_rows
    from rwojax.training.source_job import SourceJob
    from rwojax.training.trainer import Trainer

    tell = say if shown else lambda message: None
    checkpoints = folder / checkpoint.FOLDER
    step = max(checkpoint.saved_steps(checkpoints), default=0)
    run_folder.check_resumable(folder, step, config.steps)
    trainer = Trainer(config, expert)
    if step:
        state = trainer.place(checkpoint.restore(checkpoints, step, trainer.state_shapes()))
    else:
        state = trainer.init()
    if resume:
        tell(f"Resuming from step {step}" + ("" if step else ": there is no checkpoint yet"))

    title = f"{config.task}, from {config.observe}, {config.recipe} recipe, seed {config.seed}"
    if relaunch and step < config.steps:
        record = run_folder.note_resume(folder, record, config, {"step": step, **relaunch})
    job = SourceJob(trainer, state, folder, record)
    if step < config.steps:
        devices = f"{len(trainer.devices)} × {trainer.devices[0].device_kind}"
        tell(f"Training {title}, in {folder}\nCompiling for {devices} ...")
        started = time.monotonic()
        job.compile()
        tell(f"Compiled in {time.monotonic() - started:.1f} s")
        loop.run_to_end(job, folder, config.checkpoint_seconds, shown)
    else:  # a kill may have come between the last checkpoint and the policy file
        job.save_actor()
    save_learning_curve(read_rows(folder), title, folder / CURVE_FILE)
    tell(f"Done. The policy is {folder / POLICY_FILE}, and its curve {folder / CURVE_FILE}")

"""A training run from start to end: its folder, its expert, resuming, and the learning curve."""

import dataclasses
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rwojax.config import Config, command_for
from rwojax.devices import core_count, training_devices
from rwojax.errors import InputError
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
    task: str,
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
    folder = run(values, None if out is None else Path(out).expanduser(), resume, progress)
    return read_policy(folder / POLICY_FILE)


def run(values: Mapping[str, Any], out: Path | None, resume: bool, shown: bool) -> Path:
    """Check all that can be checked, and only then touch the folder and train. Returns it."""
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to resume.")
    record = run_folder.stored_record(out, resume) if out else None
    config = run_folder.resumed_config(record, values)
    needs_expert = config.guided and config.expert != "scripted"
    if needs_expert and out and (out / EXPERT_FILE).exists():
        expert: Policy | None = read_policy(out / EXPERT_FILE)
    else:
        expert = existing_expert(config) if needs_expert else None
    devices = training_devices(config.devices, config.envs, config.minibatches)

    folder = out or run_folder.new_folder(config)
    provenance = {
        "command": (record or {}).get("command", command_for(values)),
        "config": dataclasses.asdict(config),
        "versions": machine.versions(),
        "hardware": {
            "devices": [device.device_kind for device in devices],
            "processor": machine.processor(),
            "cores": core_count(),
        },
    }
    with run_folder.claimed(folder):
        if record is None:
            run_folder.write_record(folder, provenance)
        if needs_expert and expert is None:
            if shown:
                say(f"This recipe needs a state-based expert: training one in {folder / 'expert'}")
            expert_folder = folder / "expert"
            run(expert_settings(config), expert_folder, expert_folder.exists(), shown)
            expert = read_policy(expert_folder / POLICY_FILE)
        if expert:
            save_policy(expert, folder / EXPERT_FILE)  # so that a resumed run has the same one
        _train_in(folder, config, expert, provenance, resume, shown)
    return folder


def _train_in(
    folder: Path,
    config: Config,
    expert: Policy | None,
    provenance: Mapping[str, Any],
    resume: bool,
    shown: bool,
) -> None:
    # These take seconds to import, which bad input should not have to wait for.
    from rwojax.reporting.plots import save_learning_curve
    from rwojax.training import checkpoint, loop
    from rwojax.training.metrics_log import read_rows
    from rwojax.training.trainer import Trainer

    tell = say if shown else lambda message: None
    trainer, checkpoints = Trainer(config, expert), folder / loop.CHECKPOINTS
    if saved := checkpoint.saved_steps(checkpoints):
        if saved[-1] > config.steps:
            raise InputError(f"This run is at step {saved[-1]}, past --steps {config.steps}.")
        state = trainer.place(checkpoint.restore(checkpoints, saved[-1], trainer.state_shapes()))
        tell(f"Resuming from step {saved[-1]}")
    else:
        if resume:
            tell("Resuming from step 0: there is no checkpoint yet")
        state = trainer.init()
    run_folder.write_record(folder, provenance)

    title = f"{config.task}, from {config.observe}, {config.recipe} recipe, seed {config.seed}"
    if trainer.steps_done(state) < config.steps:
        devices = f"{len(trainer.devices)} × {trainer.devices[0].device_kind}"
        tell(f"Training {title}, in {folder}\nCompiling for {devices} ...")
        started = time.monotonic()
        trainer.compile(state)
        validator = loop.compile_validator(trainer, state)
        tell(f"Compiled in {time.monotonic() - started:.1f} s")
        loop.run_to_end(trainer, state, validator, folder, provenance, shown)
    else:  # a kill may have come between the last checkpoint and the policy file
        loop.save_actor(trainer, state, folder, provenance)
    save_learning_curve(read_rows(folder), title, folder / CURVE_FILE)
    tell(f"Done. The policy is {folder / POLICY_FILE}, and its curve {folder / CURVE_FILE}")

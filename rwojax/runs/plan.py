"""What a training command is to do, worked out and checked before it writes anything."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rwojax.algorithms.config import Config, command_for, resolve_for, resumed
from rwojax.algorithms.experts import existing_expert
from rwojax.core import settings
from rwojax.core.errors import InputError
from rwojax.core.user_code import names_function
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE, read_policy
from rwojax.reporting import machine
from rwojax.runs import run_folder
from rwojax.runs.sweep import Member, Sweep
from rwojax.runtime import distributed
from rwojax.runtime.devices import all_devices, training_devices

EXPERT_FILE = "expert.npz"


class Plan(NamedTuple):
    config: Config
    members: list[Member]  # of a sweep, and otherwise empty
    expert: Policy | None  # a trained one, if it is needed and exists
    record: Mapping[str, Any]  # for `run.json`
    launch: Mapping[str, Any]  # this command, and what it runs on
    is_new: bool


def make_plan(
    values: Mapping[str, Any], out: Path | None, resume: bool, sweep: Sweep | None
) -> Plan:
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to resume.")
    if distributed.several() and out is None:
        raise InputError("Several processes need --out, to name a folder that they share.")
    stored = run_folder.stored_record(out, resume, "sweep" if sweep else "train") if out else None
    swept = sweep.largest if sweep else {}
    if stored:
        _check_same_sweep(stored, sweep)
        config = resumed(stored, {**values, **swept})
        if "devices" not in values:
            config = _on_this_machine(config)
    else:
        found = all_devices()
        config, fitted = resolve_for({**values, **swept}, len(found), found[0].platform != "cpu")
        values = {**values, **fitted}
        if sweep:
            sweep.check_each(values)
            settings.checked(Config, {"seed": config.seed + sweep.seeds - 1})
    members = sweep.members(values, config) if sweep else []
    if stored and members:  # this launch need not repeat every setting
        commands = zip(members, stored["sweep"]["commands"], strict=True)
        members = [member._replace(command=command) for member, command in commands]
    if stored and out and names_function(config.features):
        # Reading it refuses a feature function that has been edited since.
        saved = out / (members[0].name if members else "") / POLICY_FILE
        if saved.exists():
            read_policy(saved)

    if config.needs_trained_expert and out and (out / EXPERT_FILE).exists():
        expert: Policy | None = read_policy(out / EXPERT_FILE)
    else:
        expert = existing_expert(config) if config.needs_trained_expert else None
    devices = training_devices(config.devices, config.envs, config.minibatches)
    launch = {
        "command": command_for(values) + (f" {sweep.flags}" if sweep else ""),
        "versions": machine.versions(),
        "hardware": machine.hardware(devices),
    }
    record: dict[str, Any] = {**launch, "config": dataclasses.asdict(config)}
    if sweep:
        names, _, alone = zip(*members, strict=True)
        record |= {
            "kind": "sweep",
            "sweep": {"flags": sweep.flags, "members": names, "commands": alone},
        }
    return Plan(config, members, expert, stored or record, launch, stored is None)


def _on_this_machine(config: Config) -> Config:
    """A stored run's sizes are fixed, so it takes as many devices as can share its minibatches."""
    present = len(all_devices())
    wanted = config.devices if config.devices <= present else 0  # or it began on a larger machine
    minibatch = config.envs // config.minibatches
    if not wanted and minibatch % present and not distributed.several():
        wanted = max(count for count in range(1, present) if minibatch % count == 0)
    return dataclasses.replace(config, devices=wanted)


def _check_same_sweep(stored: Mapping[str, Any], sweep: Sweep | None) -> None:
    began = stored.get("sweep")
    flags = began.get("flags") if isinstance(began, dict) else None
    if sweep and flags != sweep.flags:
        raise InputError(
            f"This sweep began with {flags}, so it cannot resume with {sweep.flags}. "
            "Repeat those, or choose another --out."
        )

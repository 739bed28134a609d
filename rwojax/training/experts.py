"""Finding the state-based expert that guides a run."""

import dataclasses
from typing import Any

from envs_jax.variation import Variation
from rwojax.conditions import Conditions
from rwojax.config import Config
from rwojax.controller import Controller
from rwojax.errors import InputError
from rwojax.policy import Policy
from rwojax.policy_file import load_policy, shipped_policies


def _unusual_physics(config: Config) -> dict[str, Any]:
    standard = dataclasses.asdict(Conditions())
    physics = {key: getattr(config, key) for key in (*Variation._fields, "pace")}
    return {key: value for key, value in physics.items() if value != standard[key]}


def existing_expert(config: Config) -> Policy | None:
    """The trained policy that `config.expert` stands for, or None if it must be trained first."""
    name = config.expert
    if name == "trained":
        name = f"{config.task}-state"
        if name not in shipped_policies() or _unusual_physics(config):
            return None
    elif name == "fresh":
        return None
    expert: Controller = load_policy(name)
    fits = expert.observe == "state" and expert.task.name == config.task
    if not isinstance(expert, Policy) or not fits or expert.memory_size:
        raise InputError(
            f"The expert must be a trained state-based {config.task} policy with memory_size=0, "
            f"which {name} is not. Try expert=scripted or expert=fresh."
        )
    return expert


def expert_settings(config: Config) -> dict[str, Any]:
    """The settings of the run that trains a missing expert."""
    shared = {"task": config.task, "observe": "state", "seed": config.seed}
    steps = {"steps": config.expert_steps} if config.expert_steps else {}
    devices = {"devices": config.devices} if config.devices else {}
    return shared | steps | devices | _unusual_physics(config)

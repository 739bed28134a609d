"""Finding the state-based expert that guides a run."""

from pathlib import Path
from typing import Any

import numpy as np

from rwojax.algorithms.config import Config
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import find_policy, shipped_policies


def _unusual_physics(config: Config) -> dict[str, Any]:
    task = config.make_task()
    shared = vars(task.training_settings()).items() & vars(task.evaluation_settings()).items()
    standard = Conditions().variation._asdict() | dict(shared)
    physics = {key: getattr(config, key) for key in standard}
    return {key: value for key, value in physics.items() if value != standard[key]}


def _fits(expert: Policy, config: Config) -> bool:
    """A user's task may have changed its actions under the same name."""
    same = np.array_equal(expert.task.action_bounds, config.make_task().action_bounds)
    stateless = expert.observe == "state" and not expert.memory_size
    return same and stateless and expert.task.name == config.task


def existing_expert(config: Config) -> Policy | None:
    """The trained policy that `config.expert` stands for, or None if it must be trained first."""
    name = config.expert
    if name == "trained":
        name = f"{config.task}-state"
        if name not in shipped_policies() or _unusual_physics(config):
            return None
    elif name == "fresh":
        return None
    expert = None if ":" in name and not Path(name).exists() else find_policy(name)  # a baseline
    if expert is None or not _fits(expert, config):
        raise InputError(
            f"The expert must be a trained state-based {config.task} policy with memory_size=0, "
            f"which {name} is not. Try expert=fresh."
        )
    return expert


def expert_settings(config: Config) -> dict[str, Any]:
    """The settings of the run that trains a missing expert."""
    shared = {"task": config.task, "observe": "state", "seed": config.seed}
    steps = {"steps": config.expert_steps} if config.expert_steps else {}
    devices = {"devices": config.devices} if config.devices else {}
    validation = {} if config.validation_episodes else {"validation_episodes": 0}
    return shared | steps | devices | validation | _unusual_physics(config)

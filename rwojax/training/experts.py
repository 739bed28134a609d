"""Finding the state-based expert that guides a run, or training one until it stops improving."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.config.checks import check_together
from rwojax.config.one_copy import FEWEST_MEASURING_STEPS
from rwojax.config.resolve import state_recipes
from rwojax.config.schema import Config
from rwojax.config.sizes import recipe_at
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.envs.simulator import simulator_of
from rwojax.envs.source import variation_of
from rwojax.evaluation.baselines import Idle
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import find_policy, shipped_policies
from rwojax.tasks.custom import (
    FIRST_EXPERT_STEPS,
    FIRST_JAX_EXPERT_STEPS,
    STATE_COPIES,
    CustomTask,
    is_custom,
)
from rwojax.tasks.task import Task
from rwojax.training.validation import validation_returns

STAGES = 4  # each stage doubles the expert's total steps
_SLOW_STAGES = 3  # on a Gymnasium task
_JUDGING_EPISODES, _SLOW_JUDGING_STEPS = 64, 16_000
_LEAST_GAIN = 0.02  # as a share of the expert's lead over doing nothing


def _unusual_physics(config: Config) -> dict[str, Any]:
    task = config.make_task()
    shared = vars(task.training_settings()).items() & vars(task.evaluation_settings()).items()
    standard = variation_of(Conditions())._asdict() | dict(shared) | {"action_repeat": 1}
    physics = {key: getattr(config, key) for key in standard}
    return {key: value for key, value in physics.items() if value != standard[key]}


def _fits(expert: Policy, config: Config) -> bool:
    """Whether `expert` can guide this run. A user's task may have changed its action bounds."""
    same = np.array_equal(expert.task.action_bounds, config.make_task().action_bounds)
    stateless = expert.observe == "state" and not expert.memory_size
    return same and stateless and expert.task.name == config.task


def existing_expert(config: Config) -> Policy | None:
    """Return the trained policy that `config.expert` names, or None if one must be trained."""
    name = config.expert
    if name == "trained":
        name = f"{config.task}-state"
        if name not in shipped_policies() or _unusual_physics(config):
            return None
        name = str(shipped_policies()[name])
    elif name == "fresh":
        return None
    expert = None if ":" in name and not Path(name).exists() else find_policy(name)  # a baseline
    if expert is None or not _fits(expert, config):
        raise InputError(
            f"The expert must be a trained state-based {config.task} policy with memory_size=0, "
            f"which {name} is not. Try expert=fresh."
        )
    return expert


def expert_settings(config: Config, task: Task) -> dict[str, Any]:
    """Return the settings of the run that trains a missing expert for the measured `task`.

    The expert's run has as many environments as the run that it guides. It may have fewer on a
    Gymnasium task, or if it learns by analytic gradients in a small batch.
    """
    shared: dict[str, Any] = {"task": config.task, "observe": "state", "seed": config.seed}
    if isinstance(task, CustomTask):
        shared |= {"action_repeat": config.action_repeat} | (
            {"env": config.env} if config.env else {}
        )
    machine = {key: getattr(config, key) for key in ("devices", "form", "matmul_precision")}
    chosen = {key: value for key, value in machine.items() if value != getattr(Config, key)}
    steps = {"steps": config.expert_steps} if config.expert_steps else {}
    if config.other_steps:  # on one copy, `steps` covers measuring too
        least = FEWEST_MEASURING_STEPS
        steps = {"steps": config.expert_steps + least, "measuring_steps": least}
    validates = config.validation_episodes and not config.other_steps
    validation = {} if validates else {"validation_episodes": 0}
    sizes = {"envs": config.envs}
    if simulator_of(config.make_task()):  # a Gymnasium task may allow only a few copies
        sizes = {"envs": min(config.envs, STATE_COPIES), "workers": config.workers}
    else:
        small, large = state_recipes(task)
        if small["algorithm"] == "analytic" and not config.large_batch:
            sizes["envs"] = math.lcm(min(small["envs"], config.envs), config.devices or 1)
        if isinstance(task, CustomTask) and not (steps or config.large_batch):
            steps = {"steps": FIRST_JAX_EXPERT_STEPS * max(config.action_repeat // 2, 1)}
        usual = recipe_at(small, large, sizes["envs"])["minibatches"]
        if (fitting := math.gcd(usual, sizes["envs"] // (config.devices or 1))) < usual:
            sizes["minibatches"] = fitting
    return shared | steps | chosen | validation | sizes | _unusual_physics(config)


def judging_returns(controller: Controller, config: Config, name: str) -> np.ndarray:
    """Return `controller`'s returns [episodes], in enough episodes to tell two policies apart."""
    episodes = _JUDGING_EPISODES
    if simulator := simulator_of(config.make_task()):
        episodes = min(max(_SLOW_JUDGING_STEPS // simulator.limits.usual, 8), episodes)
        if config.other_steps:
            episodes = max(config.judging_steps // simulator.limits.longest, 1)
    return validation_returns(controller, config, name, episodes)


def _score(controller: Controller, config: Config, name: str) -> float:
    if not np.isfinite(score := float(judging_returns(controller, config, name).mean())):
        raise InputError(f"{config.task} pays {name} a reward that is NaN or infinite.")
    return score


def trained_expert(
    config: Config,
    task: Task,
    train: Callable[[int, dict[str, Any]], Policy],
    log: Callable[[str], None],
) -> Policy:
    """Train an expert in stages, and return the best. `train(stage, settings)` runs one stage.

    Stages count from 0. A built-in task takes one stage, since its recipe is known to be long
    enough. On a user's task, each stage doubles the steps, until a stage gains little. On a
    Gymnasium task, stages go on only while the expert is no better than doing nothing. If
    `expert_steps` is set, there is one stage.
    """
    settings = expert_settings(config, task)
    if not is_custom(config.task):
        return train(0, settings)
    idle = _score(Idle(config.make_task()), config, "doing nothing")
    experts, scores, improving, stages = [], [], False, STAGES
    if slow := simulator_of(config.make_task()):
        stages, settings = _SLOW_STAGES, {"steps": FIRST_EXPERT_STEPS} | settings
    for stage in range(1 if config.expert_steps else stages):
        experts.append(train(stage, settings))
        scores.append(_score(experts[-1], config, "its state-based expert"))
        steps = experts[-1].provenance["step"]
        log(f"An expert of {steps:,} steps scores {scores[-1]:.5g}, and doing nothing {idle:.5g}")
        lead = max(scores) - idle
        improving = stage > 0 and scores[-1] - max(scores[:-1]) > _LEAST_GAIN * abs(lead)
        if lead > 0 and (slow or (stage > 0 and not improving)):
            break
        settings = settings | {"steps": 2 * steps}
    if lead <= 0 or improving:
        doubt = "was still improving, and the reward policy imitates it"
        if lead <= 0:
            doubt = "is no better than doing nothing, so it is not imitated"
        message = f"After {steps:,} steps, the state-based expert {doubt}. Try more expert_steps."
        warnings.warn(message, stacklevel=2)
    best = experts[int(np.argmax(scores))]
    return dataclasses.replace(best, provenance={**best.provenance, "beats_idle": lead > 0})


def without_useless_guidance(config: Config, expert: Policy | None) -> Config:
    """Return `config`, without guidance if `expert` proved no better than doing nothing."""
    if expert is None or expert.provenance.get("beats_idle", True):
        return config
    unguided = dataclasses.replace(config, guidance_weight=0.0, guidance_final=0.0)
    try:
        check_together(unguided, config.make_task())
    except InputError as error:
        raise InputError(f"The expert is no better than doing nothing. {error}") from error
    return dataclasses.replace(unguided, imitation_share=0.0)

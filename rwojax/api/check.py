"""`rwo check`: finding out whether a task suits the method, before training on it."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rwojax.config.schema import Config
from rwojax.core import arguments, user_code
from rwojax.core import settings as schemas
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.profiling import findings, measuring, reconstruction
from rwojax.profiling.report import Report, Variable, state_finding
from rwojax.runtime.devices import prepare_jax
from rwojax.tasks.custom import is_custom
from rwojax.tasks.registry import get_task
from rwojax.training.planning import plan

_CONSTANT = 1e-6  # a variable that spreads less is not scored
_READ = (
    *(field.name for field in dataclasses.fields(Conditions)),
    *("task", "seed", "features", "action_repeat", "cutoff", "workers", "recipe"),
)


def check(
    task: str | Callable,
    *,
    features: str | Callable | None = None,
    seed: int | None = None,
    config: str | os.PathLike | None = None,
    **settings: Any,
) -> Report:
    """Do what `rwo check` does. A fault that would stop training raises `InputError`.

    `settings` and `config` are as for `train`. The sensor, the physics, `features`, `cutoff` and
    `action_repeat` change what is measured.
    """
    arguments.paths(config=config)
    named = {"task": task, "features": features or None, "seed": seed}
    values = schemas.layered(config, settings, {k: v for k, v in named.items() if v is not None})
    given = schemas.checked(Config, user_code.with_names(values))
    if given.get("observe") == "state":
        raise InputError("The check is of a reward-only policy. Leave out observe=state.")
    prepare_jax()
    with contextlib.ExitStack() as stack:
        if is_custom(given["task"]):
            own = measuring.explored(given["task"], given.get("workers", 0))
            found, explorer = stack.enter_context(own)
            chosen, profile = plan(given, measured=found).config, found.profile
        else:
            chosen = plan(given, measured=get_task(given["task"])).config
            profile, explorer = measuring.measured_builtin(
                chosen.make_task(), given.get("cutoff", 0.0), chosen
            )
        if unread := sorted(given.keys() - {*_READ, *chosen.make_task().settings}):
            warnings.warn(f"The check does not depend on {', '.join(unread)}.", stacklevel=3)
        rng, repeat = np.random.default_rng(chosen.seed), chosen.action_repeat
        facts = [*findings.of_environment(explorer, rng), *findings.of_reward(profile, chosen)]
        episodes = reconstruction.played(explorer, rng, repeat)

    feature_map = chosen.make_task().feature_map(chosen.features)
    inputs = reconstruction.policy_inputs(episodes, feature_map, chosen, repeat, chosen.seed)
    if not np.isfinite(inputs).all():
        raise InputError(f"The features {chosen.features} are NaN or infinite for some rewards.")
    decisions = reconstruction.by_decision(episodes, repeat)
    errors, direction = reconstruction.reconstruction(decisions, inputs, profile, chosen.seed)
    variables = [
        Variable(name, float(both), float(1 - (both / mean) ** 2), float(1 - (blind / mean) ** 2))
        for name, mean, blind, both in zip(explorer.env.variables, *errors, strict=False)
        if mean > _CONSTANT
    ]
    facts.append(state_finding(variables, direction))
    return Report(chosen.task, facts, variables, direction if variables else None)

"""`rwo check`: finding out whether a task suits the method, before training on it."""

import contextlib
import dataclasses
import math
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from rwojax.config.schema import Config
from rwojax.core import arguments, stops, user_code
from rwojax.core import settings as schemas
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.jax_rules import usual_rules
from rwojax.envs import independence, step_count
from rwojax.envs.simulator import Simulator
from rwojax.evaluation.baselines import Idle
from rwojax.evaluation.tuner_baseline import TunerBaseline
from rwojax.profiling import findings, measuring, reconstruction
from rwojax.profiling.pool_exploring import PoolExplorer
from rwojax.profiling.report import SKIPPED, Finding, Report, Variable, state_finding
from rwojax.reporting.progress import say
from rwojax.reporting.statistics import mean_interval
from rwojax.runtime.devices import prepare_jax
from rwojax.tasks.custom import is_custom
from rwojax.tasks.registry import get_task
from rwojax.training.experts import judging_returns
from rwojax.training.planning import checked_unmeasured, plan

_CONSTANT = 1e-6  # a state variable with a smaller spread is not scored
# How far the tuner must beat the idle baseline, in standard deviations of the idle returns.
_LEAST_LEAD = 0.5
_FEWEST_STEPS = 300
_PREDICTING_SHARE = 0.8  # the most of a budget that goes to predicting the state
_READ = (
    *(field.name for field in dataclasses.fields(Conditions)),
    *("task", "seed", "features", "action_repeat", "cutoff", "workers", "recipe", "envs", "env"),
)


def _least_budget(repeat: int) -> int:
    """Return the smallest budget that leaves enough steps for predicting the state."""
    predicting = reconstruction.FEWEST_BATCHES * reconstruction.batch_steps(repeat)
    return findings.MOST_STEPS + independence.POOL_STEPS + math.ceil(predicting / _PREDICTING_SHARE)


def _shared_out(env: Simulator, budget: int | None, repeat: int) -> tuple[int, int]:
    """Split a budget of steps between measuring `env` and predicting its state.

    Returns the number of steps for measuring, and the number of episode batches for predicting.
    """
    measuring_steps, batches = measuring.usual_budget(env), reconstruction.batch_count(slow=True)
    if budget is None:
        return measuring_steps, batches
    left, each = (
        budget - findings.MOST_STEPS - independence.POOL_STEPS,
        reconstruction.batch_steps(repeat),
    )
    batches = min(int(_PREDICTING_SHARE * left) // each, batches)
    batches = batches if batches >= reconstruction.FEWEST_BATCHES else 0
    return min(left - batches * each, measuring_steps), batches


def _tried_with_the_tuner(config: Config, doubt: Finding) -> Finding:
    """Return a passing finding if the shipped tuner clearly beats doing nothing, or else `doubt`.

    Random moves rarely find a narrow peak in many dimensions, so they can make a solvable task look
    hopeless. The tuner climbs such a peak.
    """
    task = config.make_task()
    controllers = TunerBaseline(task, {"actions_add_up": 1}), Idle(task)
    tuned, idle = (judging_returns(each, config, "a baseline") for each in controllers)
    interval = mean_interval(tuned - idle)
    if not (interval and interval[0] > _LEAST_LEAD * np.std(idle)):
        return doubt
    lead = f"the shipped tuner scores {tuned.mean():.4g}, and doing nothing {idle.mean():.4g}"
    return Finding("state", True, f"{lead}; after random moves, {doubt.text}")


@stops.raising()
@usual_rules()
def check(
    task: str | Callable,
    *,
    features: str | Callable | None = None,
    seed: int | None = None,
    config: str | os.PathLike | None = None,
    budget: int | None = None,
    **settings: Any,
) -> Report:
    """Check whether a task suits a reward-only policy, before you train on the task.

    The check tests the environment's interface, plays random episodes, and measures how well past
    rewards and actions predict the state. The command `rwo check` does the same.

    Args:
        task: The task, in any form that `train` takes.
        features: The reward features to predict from: the name of built-in features, your own
            function, or its `module:function` name. The default is what `train` would use.
        seed: The seed of the random episodes. The default is 0.
        config: A TOML file of settings. Keyword arguments override the file.
        budget: The most steps that the check may take in a Gymnasium environment, at least 300. A
            small budget skips the prediction of the state.
        **settings: Settings of `train`, as listed in the settings reference. The sensor's faults,
            the physics, `cutoff` and `action_repeat` change what is measured. A setting that the
            check does not depend on gives a warning.

    Returns:
        A `Report`. Print the report to read its findings. Its `passed` says whether the check gave
        no warnings, `promising` whether a reward-only policy is expected to work, and `outlook`
        what to expect of training. Its `to_dict()` is what `rwo check --json` prints.

    Raises:
        InputError: If an argument is invalid, or the task has a fault that would stop training.
    """
    arguments.paths(config=config)
    named = {"task": task, "features": features or None, "seed": seed}
    values = schemas.layered(config, settings, {k: v for k, v in named.items() if v is not None})
    given = schemas.checked(Config, user_code.with_names(values))
    if given.get("observe") == "state":
        raise InputError("The check is only for a reward-only policy. Leave out observe=state.")
    if budget is not None:
        budget = schemas.checked_number("budget", budget, int, _FEWEST_STEPS, 10**11)
    prepare_jax()
    # With `envs=1`, planning would split a run's steps between its stages. The check needs no such
    # split, so it removes `envs`.
    one_copy, batches = given.pop("envs", 0) == 1, reconstruction.batch_count(slow=False)
    facts: list[Finding] = []
    with contextlib.ExitStack() as stack:
        if is_custom(given["task"]):
            bare, env = measuring.opened(given["task"], given.get("env", {}))
            repeat, first = checked_unmeasured(given, bare).action_repeat, 0
            if isinstance(env, Simulator):
                first, batches = _shared_out(env, budget, repeat)
                steps = findings.MOST_STEPS + batches * reconstruction.batch_steps(repeat)
                most = first + steps + independence.POOL_STEPS
                say(f"In all, this check takes up to {most:,} steps. --budget sets fewer.")
                facts += [] if one_copy or env.is_library else [findings.of_copies(env)]
            own = measuring.explored(bare, env, given.get("workers", 0), first if budget else 0)
            found, explorer = stack.enter_context(own)
            if isinstance(explorer, PoolExplorer):
                explorer.steps_left = steps
                stack.enter_context(step_count.announced("Playing it", steps, 1))
            planned, profile = plan(given, measured=found), found.profile
            chosen = planned.config
            facts += [findings.of_moves(profile), Finding("method", True, planned.method)]
        else:
            chosen = plan(given, measured=get_task(given["task"])).config
            profile, explorer = measuring.measured_builtin(
                chosen.make_task(), given.get("cutoff", 0.0), chosen
            )
        if unread := sorted(given.keys() - {*_READ, *chosen.make_task().settings}):
            warnings.warn(f"The check does not depend on {', '.join(unread)}.", stacklevel=3)
        rng, repeat = np.random.default_rng(chosen.seed), chosen.action_repeat
        facts = [
            *findings.of_environment(explorer, rng),
            *facts,
            *findings.of_reward(profile, chosen),
        ]
        if not batches:
            skipped = Finding("state", True, f"{SKIPPED} {_least_budget(repeat):,} steps")
            return Report(chosen.task, [*facts, skipped], [])
        episodes = reconstruction.played(explorer, rng, repeat, batches)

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
    # Where rewards are negative, as on the way to a goal, ending early loses nothing.
    facts += findings.of_ends(decisions) if profile.reward_centre > 0 else []
    state = state_finding(variables, direction)
    if not state.ok and chosen.network == "shared" and not isinstance(explorer, PoolExplorer):
        state = _tried_with_the_tuner(chosen, state)
    facts.append(state)
    return Report(chosen.task, facts, variables, direction if variables else None)

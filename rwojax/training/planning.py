"""From the user's settings to a config: import their code, check everything, and then measure."""

import dataclasses
import shlex
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rwojax.config import checks, fine_tuning
from rwojax.config.one_copy import FEWEST_MEASURING_STEPS
from rwojax.config.resolve import Machine, Resolved, resolve
from rwojax.config.schema import PARTS, Config
from rwojax.core import settings, user_code
from rwojax.core.errors import InputError
from rwojax.envs.simulator import import_registrar
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import find_policy
from rwojax.profiling import functions, measuring
from rwojax.runtime.devices import all_devices, configure_devices
from rwojax.tasks.custom import is_custom
from rwojax.tasks.feature_maps import MEASURED
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task
from rwojax.training.parts import Parts
from rwojax.training.trying_parts import try_parts

_FUNCTIONS = ("features", "expert")  # the settings that may name a function of the user's
_NO_PARTS, _ONE_CPU = Parts(), Machine()


def this_machine() -> Machine:
    devices = all_devices()
    return Machine(len(devices), devices[0].platform != "cpu")


def earlier_policy(init: str, features: str, parts: Parts) -> Policy:
    """Return the policy that `init` names. `features` is the user's setting, maybe a function."""
    if parts.init:
        return parts.init
    if ":" in init and not Path(init).exists():
        raise InputError(f"init must be a trained policy's name, run folder or file, not {init}.")
    try:
        own = features if user_code.names_function(features) else None
        return find_policy(init, own, parts.memory, parts.network)
    except InputError as error:
        raise InputError(f"init: {error}") from error


def _checked(values: Mapping[str, Any], parts: Parts) -> tuple[dict[str, Any], Policy | None]:
    given = settings.checked(Config, values)
    if "profile" in given:
        raise InputError("The profile is measured, and cannot be set.")
    for key in given.keys() & {"other_steps", "judging_steps"}:
        raise InputError(f"{key} follows from the other settings, and cannot be set.")
    if 0 < given.get("measuring_steps", 0) < FEWEST_MEASURING_STEPS:
        raise InputError(f"measuring_steps must be at least {FEWEST_MEASURING_STEPS}.")
    _admit_functions(given)
    init = given.get("init")
    earlier = earlier_policy(init, given.get("features", ""), parts) if init else None
    if earlier and earlier.parameters and earlier.task.name == given.get("task"):
        given.setdefault("env", earlier.parameters)
    return given, earlier


def unmeasured(values: Mapping[str, Any], parts: Parts, machine: Machine) -> Resolved:
    """The config as far as it is known without stepping the task."""
    given, earlier = _checked(values, parts)
    name = given.get("task", "")
    task = measuring.opened(name, given.get("env", {}))[0] if is_custom(name) else get_task(name)
    return resolve(given, task, machine, earlier)


def checked_unmeasured(
    values: Mapping[str, Any], bare: Task, parts: Parts = _NO_PARTS, machine: Machine = _ONE_CPU
) -> Config:
    """Return the config of the unmeasured task `bare`, after every check that needs no step."""
    given, earlier = _checked(values, parts)
    config = resolve(given, bare, machine, earlier).config
    assert bare.profile is not None
    _try_code(config := dataclasses.replace(config, profile=bare.profile.to_json()), parts)
    return config


def plan(
    values: Mapping[str, Any],
    parts: Parts = _NO_PARTS,
    machine: Machine = _ONE_CPU,
    measured: Task | None = None,
    before_measuring: Callable[[Config], object] = id,
) -> Resolved:
    """Return the config of a new run. `measured` is the run's task, if it is already measured.

    `before_measuring` is called with the config before a user's task is stepped, and may raise to
    refuse the run.
    """
    given, earlier = _checked(values, parts)
    name = given.get("task", "")
    if measured or not is_custom(name):
        task = measured or get_task(name)
    else:  # measuring steps the task, so all other checks come first
        bare, env = measuring.opened(name, given.get("env", {}))
        before_measuring(first := checked_unmeasured(values, bare, parts, machine))
        # An instrument is spared random moves if an earlier policy can make better moves.
        alone = bool(first.other_steps)
        player = earlier if alone and first.observe == "reward" else None
        task = measuring.measured(bare, env, first.workers, first.measuring_steps, player, alone)
    config = (resolved := resolve(given, task, machine, earlier)).config
    if earlier:
        fine_tuning.require_same_units(earlier, task)
        fine_tuning.warn_of_other_bounds(config.init, earlier.task, task)
        profile = fine_tuning.frozen_profile(earlier, task)
    elif task.profile is None and config.features in MEASURED:
        profile = measuring.builtin_profile(task.name, config.cutoff)
        resolved = resolve(given, task.replace(profile=profile), machine, None)
    else:
        profile = task.profile
    config = dataclasses.replace(resolved.config, profile=profile.to_json() if profile else "")
    checks.warn_of_far_sensor(config)
    _try_code(config, parts)
    is_sparse = task.profile and task.profile.sparse and not task.choices
    if is_sparse and config.observe == "reward" and not measured:
        warnings.warn(
            f"{task.name}'s reward is sparse, so a policy can learn little from it. "
            f"See `rwo check {task.name}`.",
            stacklevel=2,
        )
    resolved.warn()
    return resolved._replace(config=config, task=task)


def config_for(values: Mapping[str, Any]) -> Config:
    """Return the config of a run on one CPU device, with none of the user's own parts."""
    return plan(values).config


def admit_stored(config: Config, values: Mapping[str, Any], parts: Parts) -> None:
    """Import the user's code that a stored `config` needs, if `values` names it again."""
    for key in (*_FUNCTIONS, *PARTS):
        stored = getattr(config, key)
        if user_code.names_function(stored) and key not in values:
            by_name = f"--set {shlex.quote(f'{key}={stored}')}"
            fix = f"pass the same {key}= again" if stored.endswith(".<object>") else by_name
            raise InputError(
                f"This run has {key}={stored}, and code that a file names is never imported. "
                f"If you trust it, name it yourself: {fix}"
            )
    if user_code.names_function(config.task):
        user_code.admit("task", config.task)
    import_registrar(config.task)
    _admit_functions(settings.checked(Config, values))
    checks.check_features(config, config.make_task())
    try_parts(config, config.make_task(), parts)


def _admit_functions(given: Mapping[str, Any]) -> None:
    for key in _FUNCTIONS:
        if user_code.names_function(given.get(key, "")):
            user_code.admit(key, given[key])


def _try_code(config: Config, parts: Parts) -> None:
    configure_devices()  # for the training that follows
    task = config.make_task()
    if task.custom_features:
        functions.try_features(task, config.features)
    if task.custom_expert:
        functions.try_expert(task, config.expert)
    try_parts(config, task, parts)

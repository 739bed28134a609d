"""The settings and the profile that a fine-tuning run inherits from the policy in `init`."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import names_function
from rwojax.networks import shared
from rwojax.networks.memories.registry import MEMORIES
from rwojax.policies.policy import Policy
from rwojax.policies.readings import trained_sensor
from rwojax.tasks.custom import CustomTask, GymnasiumTask
from rwojax.tasks.feature_maps import MEASURED, UNMEASURED
from rwojax.tasks.profile import Profile
from rwojax.tasks.task import Task

_STEPS_SHARE, _RATE_SHARE = 0.2, 0.6  # of the recipe's steps, and of its learning rate
_WARMUP_SHARE, _LONGEST_WARMUP = 0.1, 20  # of the updates, and in updates
_NOISE_SHARE = 0.5  # of the recipe's initial noise, for an actor that has no learned noise
# A trained shared network has tiny noise, and an update that shifts its moves by more ruins it.
_SHARED_RATES = {"learning_rate": 1.5e-4, "belief_weight": 0.0}
_USUAL_BATCH = 8192  # steps an update, for which the recipes' rates were tuned

# The parts of a profile that a reward policy's inputs are made with.
_SCALES = (
    *("reward_centre", "reward_deviation", "change_spread"),
    *("signal_centre", "signal_spread", "signal_low", "signal_high"),
)
_COSTS = ("action_cost", "action_factor")


def _form_of(policy: Policy) -> dict[str, Any]:
    """Return the settings that determine `policy`'s shapes and inputs."""
    form: dict[str, Any] = {"observe": policy.observe, "features": policy.features}
    if policy.own and policy.own.setting == "network":
        return form
    actor, weights = policy.actor(np), policy.weights
    if shared.is_shared(weights):
        form |= {"network": "shared", "memory_size": actor.memory_size}
        form["hidden_size"] = actor.common_size
        # A policy with no embedding may gain an embedding, so the setting is left free.
        if (embedding := weights.get(shared.EMBEDDING)) is not None:
            form["axis_embedding"] = embedding.shape[1]
        return form
    form["network"] = "dense"
    form["encoder_size"] = len(weights.get("encoder.bias", ()))
    form["hidden_size"] = len(weights["actor.bias"])
    if policy.own:
        return form
    names = {kind: name for name, kind in MEMORIES.items()}
    form["memory_size"] = actor.memory_size
    return form | ({"memory": names[actor.memory_kind]} if actor.memory_kind else {})


def inherited(policy: Policy, task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings inherited from `policy`. Raise `InputError` if it does not fit."""

    def misfit(has: str, wanted: str, fix: str = "Start from another, or from scratch.") -> None:
        raise InputError(f"Cannot start from {given['init']}: it has {has}, but {wanted}. {fix}")

    earlier, form, applying = (
        policy.task,
        _form_of(policy),
        (*UNMEASURED, *MEASURED, *task.feature_maps),
    )
    own = [key for key in ("memory", "network") if names_function(given.get(key, ""))]
    if own and own != [policy.own and policy.own.setting]:
        misfit(f"no {own[0]} of your own", "this run has one", "Leave that setting out.")
    if earlier.choices != task.choices:
        kinds = [
            f"the choices {each}" if each else "continuous actions"
            for each in (earlier.choices, task.choices)
        ]
        misfit(kinds[0], f"{task.name} has {kinds[1]}")
    any_size = shared.is_shared(policy.weights) and shared.EMBEDDING not in policy.weights
    if earlier.move_size != task.move_size and not any_size:
        misfit(f"{earlier.move_size} actions", f"{task.name} has {task.move_size}")
    if policy.observe == "state":
        sizes = len(earlier.state_scale), len(task.state_scale)
        if sizes[0] != sizes[1]:
            misfit(f"a state of {sizes[0]} numbers", f"that of {task.name} has {sizes[1]}")
        if not isinstance(task, CustomTask) and type(earlier) is not type(task):
            misfit(f"learned on the state of {earlier.name}", f"this run is on {task.name}")
    if policy.task.custom_features:  # reading the file has tried the function
        form["features"] = given.get("features", policy.features)
    elif not isinstance(task, CustomTask) and policy.features not in applying:
        misfit(f"features={policy.features}", f"those do not apply to {task.name}")
    for key, value in form.items():
        if given.get(key, value) != value:
            misfit(f"{key}={value}", f"this run has {key}={given[key]}", "Leave that setting out.")
    if "log_std.bias" in policy.weights and given.get("learned_noise") == 0:
        misfit("a learned noise", "this run has learned_noise=0", "Leave that setting out.")
    return form | {"action_repeat": policy.action_repeat} | _faults_of(policy, task)


def _faults_of(policy: Policy, task: Task) -> dict[str, Any]:
    """Return the sensor faults that `policy` was trained for. Without them, it would unlearn."""
    sensor = trained_sensor(policy.provenance) if policy.observe == "reward" else None
    faults = dict(sensor.faults.items() - policy.task.standard_sensor.items()) if sensor else {}
    if isinstance(task, GymnasiumTask):  # its steps are too costly to spend on outages
        faults.pop("reward_outage", None)
    return faults


def warn_of_other_bounds(init: str, earlier: Task, task: Task) -> None:
    same_size = earlier.move_size == task.move_size
    if same_size and not np.array_equal(earlier.action_bounds, task.action_bounds):
        (low, high), (new_low, new_high) = earlier.action_bounds, task.action_bounds
        warnings.warn(
            f"The actions of {init} run from {low} to {high}. They are stretched to "
            f"those of {task.name}, from {new_low} to {new_high}.",
            stacklevel=2,
        )


def gentle(usual: Any, policy: Policy, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return fine-tuning's changes to the `usual` config. Schedules start at their end values."""
    guidance, noise = usual.guidance_final, _NOISE_SHARE * usual.learned_noise
    if usual.expert == "trained" and given.get("recipe") != "paper" and "expert" not in given:
        guidance = 0.0  # training an expert would take more steps than the whole run
    if "log_std.bias" in policy.weights or shared.is_shared(policy.weights):
        noise = usual.learned_noise or 1.0  # any size will do, since the layer is replaced
    dither = float(f"{policy.weights['dither']:.4g}")
    # `analytic` may end with no noise at all, and PPO cannot learn without noise.
    dither = dither if dither or noise else usual.dither_final
    rate: dict[str, Any] = {"learning_rate": float(f"{usual.learning_rate * _RATE_SHARE:.4g}")}
    if shared.is_shared(policy.weights):
        rate = _SHARED_RATES
    return {
        "steps": usual.steps * _STEPS_SHARE,
        **rate,
        **dict.fromkeys(("guidance_weight", "guidance_final"), guidance),
        "learned_noise": noise,
        "dither": dither,
        "dither_final": min(dither, usual.dither_final),
        "sway": float(f"{policy.weights.get('sway', 0):.4g}"),
    }


def on_one_copy(usual: Any) -> dict[str, Any]:
    """Return the changes for fine-tuning on one copy, where the actor must change very little.

    A gradient from a few hundred steps is mostly noise.
    """
    share = min(usual.decisions / _USUAL_BATCH, 1)
    return {
        "learning_rate": float(f"{usual.learning_rate * share:.4g}"),
        # New heads' errors would reshape the memory that the actor reads.
        "belief_weight": 0.0,
        "value_weight": 0.1,
    }


def warmup_updates(updates: int) -> int:
    """Return the number of updates for which the actor is frozen while a new critic learns.

    A policy file has no critic, and an untrained critic's advantages are only noise.
    """
    return min(math.ceil(_WARMUP_SHARE * updates), _LONGEST_WARMUP, updates - 1)


def require_same_units(policy: Policy, task: Task) -> None:
    """Refuse a user's measured `task` if its rewards are not on the scale that `policy` reads."""
    known = policy.readings
    if policy.observe != "reward" or known is None or not isinstance(task, CustomTask):
        return
    low, high = float(task.profile.signal_low), float(task.profile.signal_high)
    try:
        known.require_near(low)
        known.require_near(high)
        known.require_signal(max(abs(low), abs(high)))
    except InputError as error:
        raise InputError(f"{task.name} pays from {low:.3g} to {high:.3g}. {error}") from error


def frozen_profile(policy: Policy, task: Task) -> Profile | None:
    """Return `task`'s profile, but with the scales that `policy` was trained to read."""
    earlier, now = policy.task, task.profile
    if now is None:
        return earlier.profile if policy.features in MEASURED else None
    if policy.observe == "state":
        centre = -earlier.centred(np.zeros_like(earlier.state_scale))
        return dataclasses.replace(now, state_centre=centre, state_spread=1 / earlier.state_scale)
    if policy.features not in MEASURED or (then := earlier.profile) is None:
        return now
    # Action costs are in the units of actions, so they carry over only if the bounds are equal.
    same = np.array_equal((then.action_low, then.action_high), task.action_bounds)
    kept = {name: getattr(then, name) for name in _SCALES + _COSTS * same}
    return dataclasses.replace(now, **kept)

"""Starting a run from an earlier policy, which the setting `init` names."""

import contextlib
import dataclasses
import math
import os
import warnings
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import names_function
from rwojax.networks.actor import LAYERS, Actor
from rwojax.networks.layers import Params
from rwojax.networks.memories.registry import MEMORIES
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import find_policy, reading, shipped_policies
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.features import MEASURED
from rwojax.tasks.profile import Profile
from rwojax.tasks.task import Recipe, Task

_STEPS_SHARE, _RATE_SHARE = 0.2, 0.6  # of the recipe's
_WARMUP_SHARE, _LONGEST_WARMUP = 0.1, 20  # of the updates, and in updates
_NOISE_SHARE = 0.5  # of the recipe's first noise, for an actor that has no learned one
_FAR = 10  # a ratio of two rewards' spreads, or a distance in spreads

# The parts of a profile that a reward policy's inputs are made with.
_SCALES = (
    *("reward_centre", "reward_deviation", "change_spread"),
    *("signal_centre", "signal_spread", "signal_low", "signal_high"),
)
_COSTS = ("action_cost", "action_factor")

_UNSAVED: weakref.WeakValueDictionary[str, Policy] = weakref.WeakValueDictionary()


def with_init_named(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with text for an `init` that is a policy or a path, since a config holds text."""
    values = dict(values)
    init = values.pop("init", None)
    if isinstance(init, Policy):
        if init.task.custom_features:
            values.setdefault("features", init.task.custom_features)
        if (path := _file_of(init)) is None:
            _UNSAVED["<an unsaved policy>"] = init
        shipped = path in shipped_policies().values()
        init = str(path.stem if shipped else path) if path else "<an unsaved policy>"
    elif isinstance(init, os.PathLike):
        init = f"./{init}" if str(init) in shipped_policies() else str(init)
    elif not isinstance(init, str | None):
        raise InputError("init must be a trained reward or state policy, or its name or path.")
    return values if init is None else values | {"init": init}


def _file_of(policy: Policy) -> Path | None:
    """Its path, unless that file has gone or now holds other weights, as after a resume."""
    if policy.path:
        with contextlib.suppress(InputError), reading(policy.path, "policy") as (_, stored):
            if all(
                np.array_equal(stored.get(name, ()), each) for name, each in policy.weights.items()
            ):
                return policy.path
    return None


def earlier_policy(init: str, features: str) -> Policy:
    """`features` are those that the user has named, which may be a function of their own."""
    if init in _UNSAVED:
        return _UNSAVED[init]
    if ":" in init and not Path(init).exists():
        raise InputError(f"init must be a trained policy's name, run folder or file, not {init}.")
    try:
        return find_policy(init, features if names_function(features) else None)
    except InputError as error:
        raise InputError(f"init: {error}") from error


def _form_of(policy: Policy) -> dict[str, Any]:
    """The settings that made `policy`'s shapes and inputs."""
    actor, weights = Actor(np, policy.weights), policy.weights
    form = {
        "observe": policy.observe,
        "features": policy.features,
        "encoder_size": len(weights.get("encoder.bias", ())),
        "memory_size": actor.memory_size,
        "hidden_size": len(weights["actor.bias"]),
    }
    names = {kind: name for name, kind in MEMORIES.items()}
    return form | ({"memory": names[actor.memory_kind]} if actor.memory_kind else {})


def inherited(policy: Policy, task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that follow from `policy`. It is refused if it does not fit."""

    def misfit(has: str, wanted: str, fix: str = "Start from another, or from scratch.") -> None:
        raise InputError(f"Cannot start from {given['init']}: it has {has}, but {wanted}. {fix}")

    earlier, form, applying = policy.task, _form_of(policy), ("raw", *MEASURED, *task.feature_maps)
    if earlier.move_size != task.move_size:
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
    if not np.array_equal(earlier.action_bounds, task.action_bounds):
        (low, high), (new_low, new_high) = earlier.action_bounds, task.action_bounds
        warnings.warn(
            f"The actions of {given['init']} run from {low} to {high}. They are stretched to "
            f"those of {task.name}, from {new_low} to {new_high}.",
            stacklevel=2,
        )
    return form | {"action_repeat": policy.action_repeat}


def gentle(usual: Any, policy: Policy, given: Mapping[str, Any]) -> Recipe:
    """What changes in the `usual` config: its schedules begin where they would have ended."""
    guidance, noise = usual.guidance_final, _NOISE_SHARE * usual.learned_noise
    if usual.expert == "trained" and given.get("recipe") != "paper" and "expert" not in given:
        guidance = 0.0  # training an expert would take more steps than the whole run
    if "log_std.bias" in policy.weights:
        noise = usual.learned_noise or 1.0  # any size will do, since the layer is replaced
    dither = float(f"{policy.weights['dither']:.4g}")
    # `analytic` may end with no noise at all, and PPO cannot learn without.
    dither = dither if dither or noise else usual.dither_final
    return {
        "steps": usual.steps * _STEPS_SHARE,
        "learning_rate": float(f"{usual.learning_rate * _RATE_SHARE:.4g}"),
        **dict.fromkeys(("guidance_weight", "guidance_final"), guidance),
        "learned_noise": noise,
        "dither": dither,
        "dither_final": min(dither, usual.dither_final),
        "sway": float(f"{policy.weights.get('sway', 0):.4g}"),
    }


def warmup_updates(updates: int) -> int:
    """A policy file has no critic, and a new one's advantages would only push the actor about."""
    return min(math.ceil(_WARMUP_SHARE * updates), _LONGEST_WARMUP, updates - 1)


def frozen_profile(policy: Policy, task: Task) -> Profile | None:
    """`task`'s profile, but with the scales in which `policy` learned to read its inputs."""
    earlier, now = policy.task, task.profile
    if now is None:
        return earlier.profile if policy.features in MEASURED else None
    if policy.observe == "state":
        centre = -earlier.centred(np.zeros_like(earlier.state_scale))
        return dataclasses.replace(now, state_centre=centre, state_spread=1 / earlier.state_scale)
    if policy.features not in MEASURED or (then := earlier.profile) is None:
        return now
    shift = abs(now.signal_centre - then.signal_centre) / then.signal_spread
    if shift > _FAR or not 1 / _FAR < now.signal_spread / then.signal_spread < _FAR:
        warnings.warn(
            f"{task.name} pays {now.signal_centre:.3g} ± {now.signal_spread:.3g}, and the earlier "
            f"policy learned on {then.signal_centre:.3g} ± {then.signal_spread:.3g}. Its features "
            "keep those units, so give the reward in them.",
            stacklevel=2,
        )
    # Costs are of actions, and not of moves.
    same = np.array_equal((then.action_low, then.action_high), task.action_bounds)
    kept = {name: getattr(then, name) for name in _SCALES + _COSTS * same}
    return dataclasses.replace(now, **kept)


def with_actor_of(policy: Policy, params: Params) -> Params:
    """`params`, with each layer that `policy` has taken from it."""
    taken: Params = {}
    for name, array in policy.weights.items():
        layer, _, part = name.partition(".")
        if layer in LAYERS:
            if (wanted := params[layer][part].shape) != array.shape:
                raise InputError(
                    f"Cannot start from {policy.path}: its {name} has the shape {array.shape}, "
                    f"but this run needs {wanted}."
                )
            taken.setdefault(layer, {})[part] = params[layer][part].at[...].set(array)
    return params | taken

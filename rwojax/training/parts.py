"""The objects that a user may hand to a run. A config holds only their names."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from rwojax.config.schema import PARTS
from rwojax.core import user_code
from rwojax.core.errors import InputError
from rwojax.core.settings import respelled
from rwojax.policies import own_parts
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import file_of, shipped_policies


@dataclasses.dataclass(frozen=True)
class Parts:
    memory: Any = None  # a Flax RNN cell
    network: Any = None  # an `rl.Network`
    optimiser: Any = None  # an Optax transformation
    extra_loss: Any = None  # (outputs, trajectory) -> a number
    init: Policy | None = None  # if it was given as an object


def separated(values: Mapping[str, Any]) -> tuple[dict[str, Any], Parts]:
    """Split `values` into plain settings, and the `Parts` that the values held or named."""
    values, found = respelled(values), {}
    init = values.pop("init", None)
    if isinstance(init, Policy):
        if init.task.custom_features:
            values.setdefault("features", init.task.custom_features)
        if init.own and init.own.setting not in values:
            values[init.own.setting] = init.own.given
        found["init"] = init
    if init is not None:
        values["init"] = _name_of_init(init)
    for setting in PARTS:
        given = values.get(setting, "")
        if not isinstance(given, str) or user_code.names_function(given):
            values[setting], found[setting] = own_parts.admitted(setting, given)
    return user_code.with_names(values), Parts(**found)


def _name_of_init(init: Any) -> str:
    if isinstance(init, Policy):
        if (path := file_of(init)) is None:
            return "<an unsaved policy>"
        return path.stem if path in shipped_policies().values() else str(path)
    if isinstance(init, os.PathLike):
        return f"./{init}" if str(init) in shipped_policies() else str(init)
    if not isinstance(init, str):
        raise InputError("init must be a trained reward or state policy, or its name or path.")
    return init


def named_as_stored(values: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values`, with the `stored` run's names for a custom memory, network or optimiser.

    A run recognises those parts by their values, so they may be named differently when it resumes.
    That does not apply to a custom loss.
    """
    both, sampled = (values, stored), ("memory", "network", "optimiser")
    own = [key for key in sampled if all(user_code.names_function(str(x.get(key))) for x in both)]
    return {**values, **{key: stored[key] for key in own}}

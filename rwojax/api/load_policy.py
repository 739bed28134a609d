"""Finding a trained policy or a baseline by name."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rwojax.core import arguments, stops, user_code
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.evaluation.baselines import get_baseline
from rwojax.evaluation.seekers import Seeker
from rwojax.policies.controller import Controller
from rwojax.policies.policy_file import find_policy
from rwojax.profiling.lookup import named_task


@stops.raising()
def load_policy(
    source: str | os.PathLike,
    *,
    features: str | Callable | None = None,
    memory: Any = None,
    network: Any = None,
) -> Controller:
    """Load a shipped policy by name, a run folder, a policy file, or a baseline (`TASK:random`).

    A policy that was trained with the user's own `features`, `memory` or `network` needs it again.
    A seeker, such as `TASK:spsa` or `TASK:cobyqa`, is first tuned on the task, which takes a while.
    """
    arguments.require("text or a path", str | os.PathLike, source=source)
    found = find_controller(source, features, memory, network)
    return tuned_for(found, {}) if isinstance(found, Seeker) and not found.gains else found


def tuned_for(seeker: Seeker, settings: Mapping[str, Any]) -> Seeker:
    """A policy would be trained for the sensor and the physics in `settings`, so this is too."""
    from rwojax.evaluation.tuning import tuned  # inference must not import JAX

    conditions = {key: value for key, value in settings.items() if hasattr(Conditions, key)}
    return tuned(seeker, Conditions(**{**seeker.task.standard_sensor, **conditions}))


def find_controller(
    source: str | os.PathLike, features: Any = None, *own: Any, parameters: Mapping[str, Any] = {}
) -> Controller:
    """`load_policy`, but with no tuning. `own` are the user's memory and network.

    A baseline's task is opened with the `parameters` of the setting `env`.
    """
    arguments.functions(features=features)
    path, (task, _, baseline) = Path(source), str(source).rpartition(":")
    if task and not path.exists():
        if task in user_code.REGISTRIES:
            fix = f"Give a run's folder, or a baseline: {source}:random"
            raise InputError(f"{source} is a task. {fix}")
        custom = user_code.is_registered(task) or user_code.names_function(task)
        if custom or not (len(path.parts) > 1 or (path.suffix and "(" not in baseline)):
            return get_baseline(named_task(task, parameters), baseline)
    return find_policy(source, features, *own)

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
    """Load a trained policy or a baseline.

    A trained policy needs only NumPy, unless it has your own memory or network. A baseline that has
    gains, such as `TASK:spsa` or `TASK:cobyqa`, is first tuned on the task, which takes a while.

    Args:
        source: A shipped policy's name from `rwo list`, a run folder, a policy file, or a baseline
            as `TASK:BASELINE`, such as `"pointmass:random"`.
        features: Your own feature function, or its `module:function` name. Needed only for a policy
            that was trained with that function.
        memory: Your own Flax RNN cell, or its `module:function` name. Needed only for a policy that
            was trained with that cell.
        network: Your own `rwojax.rl.Network`, or its `module:function` name. Needed only for a
            policy that was trained with that network.

    Returns:
        A `Policy`, or the baseline's `Controller`. Call its `agent()` method to run it.

    Raises:
        InputError: If `source` is unknown or damaged, or the policy needs `features`, `memory` or
            `network` and was not given the same code that it was trained with.
    """
    arguments.require("text or a path", str | os.PathLike, source=source)
    found = find_controller(source, features, memory, network)
    return tuned_for(found, {}) if isinstance(found, Seeker) and not found.gains else found


def tuned_for(seeker: Seeker, settings: Mapping[str, Any]) -> Seeker:
    """Return `seeker` tuned for the sensor and physics in `settings`, as a policy would be."""
    from rwojax.evaluation.tuning import tuned  # inference must not import JAX

    conditions = {key: value for key, value in settings.items() if hasattr(Conditions, key)}
    return tuned(seeker, Conditions(**{**seeker.task.standard_sensor, **conditions}))


def find_controller(
    source: str | os.PathLike, features: Any = None, *own: Any, parameters: Mapping[str, Any] = {}
) -> Controller:
    """Load a policy or a baseline as `load_policy` does, but do not tune the baseline.

    `own` holds the user's memory and network. A baseline's task is opened with `parameters`, the
    value of the setting `env`.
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

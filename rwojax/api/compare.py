"""`rwojax.compare`: scoring several policies on the same episodes."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.api.evaluate import (
    Contender,
    Target,
    evaluate,
    is_bare_baseline,
    load_contender,
    own_parameters,
    parameters_for,
)
from rwojax.core import arguments, user_code
from rwojax.core.errors import InputError
from rwojax.core.files import check_new, replacing
from rwojax.evaluation.baselines import get_baseline
from rwojax.evaluation.comparison import INCIDENTAL, Comparison, Row
from rwojax.evaluation.own_controller import OwnController, Steppable
from rwojax.evaluation.targets import SOURCE
from rwojax.policies.controller import Controller
from rwojax.policies.own_parts import NeedsOwnPart
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE, RUN_FILE, shipped_policies
from rwojax.reporting.progress import say
from rwojax.runs.metrics_log import read_rows
from rwojax.tasks.custom import CustomTask

_PICTURES = (".png", ".pdf", ".svg")


def compare(
    policies: Mapping | Sequence[Contender | list],
    target: Target = None,
    *,
    episodes: int = 50,
    seed: int = 0,
    out: str | os.PathLike | None = None,
    features: str | Callable | None = None,
    memory: Any = None,
    network: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Score several policies on the same episodes, and test whether their scores differ.

    The command `rwo compare` does the same.

    Args:
        policies: A list of entries to compare, or a dict from display names to entries. An entry is
            any policy that `evaluate` takes, a sweep's folder, or a list of policies as `train`
            returns for a sweep. Runs of one entry that differ only in their seeds share a row. A
            baseline that is named without a task, such as `"spsa"`, uses the first policy's task.
            Your own controller also uses that task.
        target: The environment to score in, as for `evaluate`. A target is required if the policies
            learned on different tasks or targets.
        episodes: The number of episodes for each policy, from 1 to 10,000.
        seed: The seed from which the episodes are drawn.
        out: A new `.png`, `.pdf` or `.svg` file for the figure. By default no figure is saved.
        features: Your own feature function, or its `module:function` name. Needed only for a policy
            that was trained with that function.
        memory: Your own Flax RNN cell, or its `module:function` name. Needed only for a policy that
            was trained with that cell.
        network: Your own `rwojax.rl.Network`, or its `module:function` name. Needed only for a
            policy that was trained with that network.
        progress: Whether to show progress on stderr.
        **settings: The conditions of the evaluation, as for `evaluate`. The settings reference
            lists them. `video` and `trace` are refused, because each records a single policy.

    Returns:
        A `Comparison`. Print the comparison to see its tables.

    Raises:
        InputError: If an argument is invalid, a policy cannot be loaded, or `out` already exists.
    """
    arguments.paths(out=out)
    arguments.functions(features=features)
    entries = _entries(policies)
    for key in ("trace", "video"):
        if settings.get(key) is not None:
            raise InputError(f"A {key} records only one policy, so give {key}= to evaluate.")
    path = None if out is None else Path(out)
    if path and path.suffix.lower() not in _PICTURES:
        raise InputError(f"The figure's name must end in .png, .pdf or .svg, unlike {path}.")
    if path:
        check_new(path)
    if features:  # register the function, so that a policy that needs it finds it by name
        user_code.admit("features", user_code.with_names({"features": features})["features"])

    own, rows = {"memory": memory, "network": network}, list[Row]()
    parameters, settings = own_parameters(settings)
    contenders = _on_one_task(_loaded(entries, target, own, parameters or {}))
    trained = (each for _, members in contenders for each in members if isinstance(each, Policy))
    # Every policy must play the same episodes, whatever parameters it was trained with.
    settings = {"env": parameters_for(next(trained, None), target, parameters), **settings}
    if target in (None, "", SOURCE):
        _require_one_home(contenders)
    for name, members in contenders:
        if progress:
            say(f"Scoring {name} ...")
        options: dict[str, Any] = {"episodes": episodes, "seed": seed, "progress": progress}
        scores = [evaluate(each, target, **options, **settings) for each in members]
        config = _config_of(members[0], with_seed=len(members) == 1)
        curves = [curve for each in members if (curve := _curve_of(each)).size]
        while any(row.name == name for row in rows):
            name += "'"
        rows.append(Row(name, scores, config, curves))
    comparison = Comparison(rows)
    if path:
        with replacing(path) as partial:
            comparison.figure().savefig(partial)
    return comparison


def _entries(policies: Any) -> list[tuple[str | None, Any]]:
    """Return `(name, entry)` pairs. The name is None unless the user gave one."""
    if isinstance(policies, Mapping):
        entries: list = [(str(name), each) for name, each in policies.items()]
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        entries = [(None, each) for each in (policies if several else [policies])]
    for _, entry in entries:
        kinds = Controller, str, os.PathLike, Steppable, list
        arguments.require("policies, their names or paths, or lists of them", kinds, policies=entry)
    if not entries or any(isinstance(each, list) and not each for _, each in entries):
        raise InputError("There is nothing to compare. Name some runs, sweeps or baselines.")
    return entries


def _load(entry: Any, target: Target, own: dict[str, Any], parameters: dict) -> Any:
    """Load an entry. Pass the user's memory or network only to a policy that needs it."""
    try:
        return load_contender(entry, target, parameters=parameters)
    except NeedsOwnPart as missing:
        given = (own[key] if key == missing.setting else None for key in ("memory", "network"))
        return load_contender(entry, target, None, *given)


def _loaded(
    entries: list[tuple[str | None, Any]], target: Target, own: dict, parameters: dict
) -> list[tuple[str, list]]:
    """Return the name and the loaded members of each row.

    Everything is loaded before any scoring, so that a wrong name is reported at once.
    """
    loaded = [
        []
        if is_bare_baseline(entry)
        else [_load(each, target, own, parameters) for each in _members(entry)]
        for _, entry in entries
    ]
    tasks = [each.task for members in loaded for each in members if isinstance(each, Controller)]
    # Skip a task whose code is named only in a policy file. Such code is never imported, unless the
    # task is also the target.
    task = next((each for each in tasks if getattr(each, "environment", "ours")), None)
    if target in (None, "", SOURCE):
        for each in itertools.chain(*loaded):
            if isinstance(each, Policy) and isinstance(each.task, CustomTask):
                each.task.required_environment()  # its error asks for the target
    rows = []
    for (name, entry), members in zip(entries, loaded, strict=True):
        if not members:
            found: Any = (
                get_baseline(task, entry) if task else _load(entry, target, own, parameters)
            )
            mixed = len({each.name for each in tasks}) > 1
            rows.append((name or (f"{found.task.name}:{entry}" if mixed else entry), [found]))
            continue
        if len({type(each) for each in members}) > 1:
            raise InputError(
                "A list among the policies holds the runs of one method, which share a row. "
                "Give a baseline or a controller its own entry."
            )
        groups = _by_settings(members)
        for label, group in groups.items():
            rows.append((f"{name or _name_of(entry)} {label}".rstrip(), group))
    return rows


def _on_one_task(rows: list[tuple[str, list]]) -> list[tuple[str, list]]:
    """Give the user's own controllers the first policy's task, with its source and time limit."""
    tasks = [each.task for _, members in rows for each in members if isinstance(each, Controller)]

    def bound(each: Any) -> Any:
        return OwnController(tasks[0], each) if tasks and isinstance(each, Steppable) else each

    return [(name, [bound(each) for each in members]) for name, members in rows]


def _require_one_home(rows: list[tuple[str, list]]) -> None:
    """Refuse policies that learned on different tasks or targets.

    With no target, each policy is scored where it learned, so the scores would not be comparable.
    """
    members = [each for _, members in rows for each in members if isinstance(each, Controller)]
    homes = list(dict.fromkeys(getattr(each, "target", each.task.name) for each in members))
    if len(homes) > 1:
        raise InputError(
            f"These policies learned in different places: {', '.join(homes)}. "
            "Name the environment in which to compare them, with --target."
        )


def _members(entry: Any) -> list:
    """Return the run folders of a sweep, the items of a list, or else `[entry]`."""
    if isinstance(entry, list):
        return entry
    if isinstance(entry, str | os.PathLike) and entry not in shipped_policies():
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # it is no sweep
            record = json.loads(Path(entry, RUN_FILE).read_bytes())
            return [Path(entry, name) for name in record["sweep"]["members"]]
    return [entry]


def _name_of(entry: Any) -> str:
    if isinstance(entry, str | os.PathLike):
        return os.fspath(entry)
    if isinstance(entry, list):
        folders = {Path(_name_of(each)).parent for each in entry}
        return (
            str(folders.pop())
            if len(folders) == 1 and Path() not in folders
            else _name_of(entry[0])
        )
    if isinstance(entry, Controller) and (path := getattr(entry, "path", None)):
        shipped = path in shipped_policies().values()
        return path.stem if shipped else str(path.parent if path.name == POLICY_FILE else path)
    return type(entry).__name__


def _by_settings(members: list) -> dict[str, list]:
    """Group runs that differ only in their seeds. Each key lists the group's distinct settings."""
    configs = [_config_of(each, with_seed=False) for each in members]
    keys = [key for key in configs[0] if any(each.get(key) != configs[0][key] for each in configs)]
    groups: dict[str, list] = {}
    for member, config in zip(members, configs, strict=True):
        label = ",".join(f"{key}={config.get(key)}" for key in keys if key not in INCIDENTAL)
        groups.setdefault(label, []).append(member)
    return groups


def _config_of(contender: Any, with_seed: bool) -> dict[str, Any]:
    """Return the settings that `contender` was trained with, or `{}` if it was not trained.

    `steps` is the number of steps actually taken, which is below the plan in an unfinished run.
    """
    made = getattr(contender, "provenance", {}) if isinstance(contender, Controller) else {}
    if not isinstance(config := made.get("config"), dict):
        return {}
    config = config | {"steps": made.get("step")}
    return {key: value for key, value in config.items() if with_seed or key != "seed"}


def _curve_of(contender: Any) -> np.ndarray:
    """Return the learning curve [2, K], as steps and returns, from the contender's run folder.

    The curve has validation returns if the run logged any, and training returns otherwise.
    """
    path = getattr(contender, "path", None) if isinstance(contender, Controller) else None
    rows = read_rows(path.parent) if path and path.name == POLICY_FILE else []
    key = "validation_return" if any("validation_return" in row for row in rows) else "train_return"
    return np.array([(row["step"], row[key]) for row in rows if key in row], float).T

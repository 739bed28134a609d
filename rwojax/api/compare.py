"""`rwojax.compare`."""

import contextlib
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
    """Do what `rwo compare` does: score each of `policies` in the same episodes.

    Each is what `evaluate` takes, a sweep's folder, or a list of policies as `train` returns it.
    A dict gives them names. A bare baseline, such as `"spsa"`, is that of the first policy's task,
    and so is the user's own controller. The figure is saved as `out`, if that is given. The rest
    is as for `evaluate`.
    """
    arguments.paths(out=out)
    arguments.functions(features=features)
    entries = _entries(policies)
    for key in ("trace", "video"):
        if settings.get(key) is not None:
            raise InputError(f"A {key} is of one policy, so give {key}= to evaluate.")
    path = None if out is None else Path(out)
    if path and path.suffix.lower() not in _PICTURES:
        raise InputError(f"The figure's name must end in .png, .pdf or .svg, unlike {path}.")
    if path:
        check_new(path)
    if features:  # the policies that need them find them by their name
        user_code.admit("features", user_code.with_names({"features": features})["features"])

    own, rows = {"memory": memory, "network": network}, list[Row]()
    parameters, settings = own_parameters(settings)
    contenders = _on_one_task(_loaded(entries, target, own, parameters or {}))
    trained = (each for _, members in contenders for each in members if isinstance(each, Policy))
    # All must meet the same episodes, whatever each was trained with.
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
    """Each with the name that the user gave it, if any."""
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
    """Only a policy that was trained with the user's memory or network is given that."""
    try:
        return load_contender(entry, target, parameters=parameters)
    except NeedsOwnPart as missing:
        given = (own[key] if key == missing.setting else None for key in ("memory", "network"))
        return load_contender(entry, target, None, *given)


def _loaded(
    entries: list[tuple[str | None, Any]], target: Target, own: dict, parameters: dict
) -> list[tuple[str, list]]:
    """The name and the members of each row. All are read now, so that a mistake shows at once."""
    loaded = [
        []
        if is_bare_baseline(entry)
        else [_load(each, target, own, parameters) for each in _members(entry)]
        for _, entry in entries
    ]
    tasks = [each.task for members in loaded for each in members if isinstance(each, Controller)]
    # A task whose code a file names is not imported, unless it is the target.
    task = next((each for each in tasks if getattr(each, "environment", "ours")), None)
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
    """The user's own controllers take the others' task, and so its source and its time limit."""
    tasks = [each.task for _, members in rows for each in members if isinstance(each, Controller)]

    def bound(each: Any) -> Any:
        return OwnController(tasks[0], each) if tasks and isinstance(each, Steppable) else each

    return [(name, [bound(each) for each in members]) for name, members in rows]


def _require_one_home(rows: list[tuple[str, list]]) -> None:
    """With no target, each would be scored where it learned, and such scores do not compare."""
    members = [each for _, members in rows for each in members if isinstance(each, Controller)]
    homes = list(dict.fromkeys(getattr(each, "target", each.task.name) for each in members))
    if len(homes) > 1:
        raise InputError(
            f"These policies learned in different places: {', '.join(homes)}. "
            "Name the one on which to compare them, with --target."
        )


def _members(entry: Any) -> list:
    """The runs of a sweep, or else just `entry`."""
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
    """Those that differ only in their seeds, under the settings that set them apart."""
    configs = [_config_of(each, with_seed=False) for each in members]
    keys = [key for key in configs[0] if any(each.get(key) != configs[0][key] for each in configs)]
    groups: dict[str, list] = {}
    for member, config in zip(members, configs, strict=True):
        label = ",".join(f"{key}={config.get(key)}" for key in keys if key not in INCIDENTAL)
        groups.setdefault(label, []).append(member)
    return groups


def _config_of(contender: Any, with_seed: bool) -> dict[str, Any]:
    """Its `steps` are those that it has had, which are fewer in an unfinished run."""
    made = getattr(contender, "provenance", {}) if isinstance(contender, Controller) else {}
    if not isinstance(config := made.get("config"), dict):
        return {}
    config = config | {"steps": made.get("step")}
    return {key: value for key, value in config.items() if with_seed or key != "seed"}


def _curve_of(contender: Any) -> np.ndarray:
    """Steps and returns [2, K] from its run's folder: of validation, or else of training."""
    path = getattr(contender, "path", None) if isinstance(contender, Controller) else None
    rows = read_rows(path.parent) if path and path.name == POLICY_FILE else []
    key = "validation_return" if any("validation_return" in row for row in rows) else "train_return"
    return np.array([(row["step"], row[key]) for row in rows if key in row], float).T

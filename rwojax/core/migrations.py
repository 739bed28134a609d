"""Bringing what an earlier release stored up to today's format, one version at a time.

Nothing else in the product knows an earlier format. A new version adds a step to each table.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

VERSION = 5  # of the run folder, of its checkpoints and of the policy file

Step = Callable[[dict[str, Any]], dict[str, Any]]


def _upgraded(stored: Mapping[str, Any], version: int, steps: Mapping[int, Step]) -> dict[str, Any]:
    """Upgrade `stored` from `version`. `steps[n]` upgrades version n to version n + 1."""
    upgraded = dict(stored)
    for each in range(version, VERSION):
        upgraded = steps.get(each, dict)(upgraded)
    return upgraded


# A task's profile, which both a policy file and a run's record hold.


def _profile_2_to_3(profile: dict[str, Any]) -> dict[str, Any]:
    no_factor = [[0, 0, 0] for _ in profile["action_cost"]]
    return {"reward_deviation": profile["reward_spread"], "action_factor": no_factor} | profile


def _profile_3_to_4(profile: dict[str, Any]) -> dict[str, Any]:
    return {"action_choices": []} | profile


def _profile_4_to_5(profile: dict[str, Any]) -> dict[str, Any]:
    return {"move_scale": 1} | profile


_PROFILE_STEPS = {2: _profile_2_to_3, 3: _profile_3_to_4, 4: _profile_4_to_5}


# The header of a policy file.


def _header_1_to_2(header: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "policy"} | header


def _header_2_to_3(header: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "policy", "action_repeat": 1} | header


def _header_3_to_4(header: dict[str, Any]) -> dict[str, Any]:
    """Before version 4, a header left out any entry that had its default value."""
    usual = {"kind": "policy", "action_repeat": 1, "profile": None}
    return usual | {"feature_sample": None, "own": None} | header


def policy_header(header: Mapping[str, Any]) -> dict[str, Any]:
    steps = {1: _header_1_to_2, 2: _header_2_to_3, 3: _header_3_to_4}
    upgraded = _upgraded(header, header["version"], steps)
    if upgraded["profile"] is not None:
        upgraded["profile"] = _upgraded(upgraded["profile"], header["version"], _PROFILE_STEPS)
    return upgraded


# A run's record, `run.json`. A resumed run keeps the method that it began with.

_FITTING_IN_2 = {"optimiser": "adam", "weight_decay": 0, "change_gain": 0, "push": 0}
_FITTING_IN_2 |= {"mirror_images": False, "sees_moves": True, "rare_share": 0}
_CONFIG_IN_2: dict[str, dict[str, Any]] = {
    "train": {"optimiser": "adam"},
    "sweep": {"optimiser": "adam"},
    "distill": _FITTING_IN_2 | {"teacher_final": 0, "hindsight_steps": 0},
    "estimate": _FITTING_IN_2 | {"cutoff": 0},
}


def _record_1_to_2(record: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "train"} | record


def _record_2_to_3(record: dict[str, Any]) -> dict[str, Any]:
    return record | {"config": _CONFIG_IN_2.get(record["kind"], {}) | record["config"]}


def _record_3_to_4(record: dict[str, Any]) -> dict[str, Any]:
    """Before version 4, the recipe implied the algorithm, and every step drew a reset state."""
    if record["kind"] not in ("train", "sweep"):
        return record
    algorithm = "analytic" if record["config"].get("recipe") == "analytic" else "ppo"
    return record | {"config": {"algorithm": algorithm, "reset_interval": 1} | record["config"]}


def _record_4_to_5(record: dict[str, Any]) -> dict[str, Any]:
    """Before version 5, the dense network had no name."""
    unnamed = record["config"].get("network") == ""
    return record | {"config": record["config"] | ({"network": "dense"} if unnamed else {})}


def run_record(record: Mapping[str, Any]) -> dict[str, Any]:
    steps = {1: _record_1_to_2, 2: _record_2_to_3, 3: _record_3_to_4, 4: _record_4_to_5}
    upgraded = _upgraded(record, record["version"], steps)
    if record["version"] < VERSION and (text := upgraded["config"].get("profile")):
        # A release that resumed an older run raised its version, but left its profile as it was.
        profile = json.dumps(_upgraded(json.loads(text), 2, _PROFILE_STEPS))
        upgraded["config"] = upgraded["config"] | {"profile": profile}
    return upgraded


def is_name_in_2_of(old: str, name: str) -> bool:
    """Whether `old` could be format version 2's name for the lambda or closure now called `name`.

    Version 2's digests cannot be recomputed, so the names are compared without their digests.
    """
    stem, found, _ = name.rpartition(".<uses_")
    return bool(found and re.fullmatch(rf"{re.escape(stem)}\.<[0-9a-f]{{8}}>", old))


# The names of a checkpoint's arrays. Versions 1 to 3 spelled them alike, and stored no version.

UNVERSIONED_CHECKPOINT = 3
_RENAMED_IN_4 = {
    r"^actors-env_state": "rollout-env-physics",
    r"^actors-sensor-in_transit": "rollout-env-feedback-delay_buffer",
    r"^actors-(history|lots|error|blur)": r"rollout-env-feedback-\1",
    r"^actors-(memory|summary)": r"rollout-carry-\1",
    r"^actors-": "rollout-env-",
    r"^pupils-": "learners-",
    r"\beyes-": "",
}


def _arrays_3_to_4(arrays: dict[str, Any]) -> dict[str, Any]:
    for pattern, new in _RENAMED_IN_4.items():
        arrays = {re.sub(pattern, new, name): array for name, array in arrays.items()}
    return arrays


def checkpoint_arrays(arrays: Mapping[str, Any], version: int) -> dict[str, Any]:
    return _upgraded(arrays, version, {3: _arrays_3_to_4})

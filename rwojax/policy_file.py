"""The policy file (arrays and JSON in an `.npz`, never a pickle), and finding policies by name."""

import contextlib
import json
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.baselines import get_baseline
from rwojax.controller import Controller
from rwojax.errors import InputError, unknown
from rwojax.features import FEATURE_MAPS
from rwojax.files import replacing
from rwojax.history import History
from rwojax.policy import LAYERS, SETTINGS, Policy
from rwojax.tasks import Task, get_task

FORMAT = "rwojax-policy"
VERSION = 2
MAX_BYTES = 1 << 30
POLICY_FILE = "policy.npz"  # its name in a run folder
RUN_FILE = "run.json"

_SHIPPED = Path(__file__).with_name("pretrained")
_KINDS = {
    "policy": "it is a reward or state policy, for load_policy",
    "student": "it is a student, for load_student",
    "estimator": "it is an estimator, for --estimator",
}
_DAMAGE = (ValueError, LookupError, TypeError, EOFError, RuntimeError, MemoryError, zlib.error)


def shipped_policies() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _SHIPPED.glob("*.npz")))


def check_format(path: Path, header: Any, name: str, version: int) -> None:
    """Refuse a `header` of another format than `name`, or of a later version."""
    stored = header.get("version") if isinstance(header, dict) else None
    if not isinstance(stored, int) or header.get("format") != name:
        raise InputError(f"{path} is not in the {name} format.")
    if stored > version:
        raise InputError(
            f"{path} has format version {stored}, which is newer than this rwojax reads "
            f"({version}). Upgrade rwojax."
        )


def task_header(task: Task) -> dict[str, Any]:
    """The entries of a header that `task_in` reads, with the lowest version that holds them."""
    return {"version": 1, "task": task.name}


def task_in(header: Mapping[str, Any]) -> Task:
    return get_task(header["task"])


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, header=json.dumps({"format": FORMAT, **header}).encode(), **arrays)


def save_policy(policy: Policy, path: Path) -> None:
    header = {
        **task_header(policy.task),
        "observe": policy.observe,
        "features": policy.features,
        "provenance": policy.provenance,
    }
    write_arrays(path, header, policy.weights)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path} unpacks to more than a policy file's limit of 1 GiB.")
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def check_finite(weights: Mapping[str, np.ndarray]) -> None:
    for name, value in weights.items():
        if value.dtype != np.float32 or not np.isfinite(value).all():
            raise ValueError(f"{name} is not an array of finite float32")


def _check_runs(policy: Policy) -> None:
    """Take a step, so that missing or misshapen layers fail now and not in mid-episode."""
    check_finite(policy.weights)
    size = policy.task.move_size
    seen = {"reward": History.blank(np, size), "state": policy.task.state_scale}[policy.observe]
    policy.act(np, policy.blank_memory(np), seen, np.zeros(size))
    if policy.weights["mean.bias"].shape != (size,):
        raise ValueError(f"its actions do not fit {policy.task.name}")


def _novelty(header: dict, weights: dict[str, np.ndarray]) -> str | None:
    """What a later release may have added, which this one must not run without."""
    for key, known in (("features", FEATURE_MAPS), ("observe", ("reward", "state"))):
        if header[key] not in known:
            return f"{key}={header[key]!r}"
    strange = [name for name in weights if name.partition(".")[0] not in (*LAYERS, *SETTINGS)]
    return f"the array {strange[0]!r}" if strange else None


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[tuple[dict, dict[str, np.ndarray]]]:
    """Yield the header and arrays of a file of this `kind`. A failure in the block is damage."""
    try:
        weights = _read_arrays(path)
        header = json.loads(weights.pop("header").item())
        check_format(path, header, FORMAT, VERSION)
        if (found := header.get("kind", "policy")) != kind:
            raise InputError(f"{path} is no {kind}: {_KINDS.get(found, 'upgrade rwojax')}.")
        yield header, weights
    except InputError:
        raise
    except (OSError, zipfile.BadZipFile, *_DAMAGE) as error:
        raise InputError(
            f"{path} is damaged or is not a policy file ({type(error).__name__}: {error})."
        ) from error


def read_policy(path: Path) -> Policy:
    with reading(path, "policy") as (header, weights):
        if novelty := _novelty(header, weights):
            raise InputError(f"{path} has {novelty}, unknown to this rwojax. Upgrade rwojax.")
        task, provenance = task_in(header), dict(header["provenance"])
        policy = Policy(task, header["observe"], header["features"], weights, provenance, path)
        _check_runs(policy)
    return policy


def load_policy(source: str | os.PathLike) -> Controller:
    """Load a shipped policy by name, a run folder, a policy file, or a baseline (`car:random`)."""
    path, shipped = Path(source), shipped_policies()
    if isinstance(source, str) and source in shipped:
        if (path / RUN_FILE).exists():
            warnings.warn(
                f"Using the shipped {source!r}. For the run, say ./{source}", stacklevel=2
            )
        return read_policy(shipped[source])
    if path.is_dir():
        if not (path / POLICY_FILE).exists():
            raise InputError(f"{path} has no {POLICY_FILE}: it is not a run that has saved yet.")
        return read_policy(path / POLICY_FILE)
    if path.exists():
        return read_policy(path)
    if len(path.parts) > 1 or path.suffix:
        raise InputError(f"There is no policy file or run folder at {path}.")
    task, colon, baseline = str(source).partition(":")
    if colon:
        return get_baseline(get_task(task), baseline)
    raise unknown("policy", str(source), shipped)

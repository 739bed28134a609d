"""The policy file (arrays and JSON in an `.npz`, never a pickle), and finding policies by name."""

import contextlib
import json
import os
import shlex
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core import migrations, user_code
from rwojax.core.errors import InputError, unknown
from rwojax.core.files import replacing
from rwojax.core.history import History
from rwojax.core.json_text import json_text
from rwojax.core.settings import checked_number
from rwojax.networks import shared
from rwojax.networks.actor import LAYERS
from rwojax.policies import own_parts
from rwojax.policies.action_repeat import MAX_REPEAT
from rwojax.policies.policy import SETTINGS, Policy
from rwojax.tasks.custom import stored_task
from rwojax.tasks.features import sample_history
from rwojax.tasks.registry import FEATURE_NAMES
from rwojax.tasks.task import Task

FORMAT = "rwojax-policy"
MAX_BYTES = 1 << 30
POLICY_FILE = "policy.npz"  # its name in a run folder
RUN_FILE = "run.json"

_SHIPPED = Path(__file__).with_name("pretrained")
_KINDS = {
    "policy": "it is a reward or state policy, for load_policy",
    "student": "it is a student, for load_student",
    "tuner": "it is a tuner's state, for Tuner.load",
    "estimator": "it is an estimator, for --estimator",
}
_DAMAGE = (ValueError, LookupError, TypeError, EOFError, RuntimeError, MemoryError, zlib.error)


def shipped_policies() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in _SHIPPED.glob("*.npz")))


def earlier_versions(policy: Policy) -> list[Path]:
    """Return the files that earlier releases shipped under `policy`'s name, for stored runs."""
    if policy.path is None or policy.path.parent != _SHIPPED:
        return []
    return sorted(_SHIPPED.glob(f"retired/*/{policy.path.name}"))


def check_format(path: Path, header: Any, name: str) -> None:
    """Refuse a `header` of another format than `name`, or of a later version."""
    stored = header.get("version") if isinstance(header, dict) else None
    if not isinstance(stored, int) or header.get("format") != name:
        raise InputError(f"{path} is not in the {name} format.")
    if stored > migrations.VERSION:
        raise InputError(
            f"{path} has format version {stored}, which is newer than this rwojax reads "
            f"({migrations.VERSION}). Upgrade rwojax."
        )


def task_header(task: Task) -> dict[str, Any]:
    """The entries of a header that `task_in` reads."""
    return {"task": task.name, "profile": task.profile and json.loads(task.profile.to_json())}


def task_in(header: Mapping[str, Any]) -> Task:
    profile = header["profile"]
    return stored_task(header["task"], "" if profile is None else json.dumps(profile))


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json_text({"format": FORMAT, "version": migrations.VERSION, **header})
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, header=text.encode(), **arrays)


def save_policy(policy: Policy, path: Path) -> None:
    task, own = policy.task, policy.own
    header = {
        "kind": "policy",
        **task_header(task),
        "observe": policy.observe,
        "features": policy.features,
        "feature_sample": task.custom_features and _feature_sample(task, policy.features),
        "own": own
        and {"setting": own.setting, "name": own.name, "sample": own_parts.sample(policy)},
        "action_repeat": policy.action_repeat,
        "provenance": policy.provenance,
    }
    write_arrays(path, header, policy.weights)


def _feature_sample(task: Task, name: str) -> list:
    """Return the user's features of a fixed history, as a fingerprint of the function."""
    with user_code.blamed(f"The features {name}"), np.errstate(all="ignore"):
        sample = task.feature_map(name).inputs(np, sample_history(task.move_size))
    return np.nan_to_num(sample).tolist()


def _with_features(path: Path, header: dict, task: Task, given: str | Callable | None) -> Task:
    """Return `task` with the user's features, if needed. A name in the file is never imported."""
    name = header["features"]
    if not user_code.names_function(name):
        if given:
            raise InputError(f"{path} has the built-in features {name!r}, so it takes no others.")
        return task
    function = user_code.admit("features", given) if given else user_code.admitted("features", name)
    if function is None:
        raise InputError(
            f"{path} needs the features {name}, and code that a file names is never imported. "
            f"If you trust it, name it yourself: --features '{name}', or in Python "
            "load_policy(path, features=function)." + own_parts.target_hint(task)
        )
    task = task.replace(custom_features=function)
    now, then = np.array(_feature_sample(task, name)), np.array(header["feature_sample"])
    if now.shape != then.shape or not np.allclose(now, then, rtol=1e-3, atol=1e-3):
        raise InputError(
            f"The features {user_code.name_of(function)} give other values than {name} gave when "
            f"{path} was trained. Use the function as it was then."
        )
    return task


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
    seen = {"reward": History.initial(np, size), "state": policy.task.state_scale}[policy.observe]
    policy.act(np, policy.initial_memory(np), seen, np.zeros(size, np.float32))
    dense = not (policy.own or shared.is_shared(policy.weights))
    if dense and policy.weights["mean.bias"].shape != (size,):
        raise ValueError(f"its actions do not fit {policy.task.name}")


def _novelty(header: dict, weights: dict[str, np.ndarray]) -> str | None:
    """Describe an entry that only a later release understands, or return None if there is none."""
    features = header["features"]
    maps = (features,) if user_code.names_function(features) else FEATURE_NAMES
    for key, known in (("features", maps), ("observe", ("reward", "state"))):
        if header[key] not in known:
            return f"{key}={header[key]!r}"
    arrays = *LAYERS, *shared.LAYERS, *SETTINGS, "network"
    strange = [name for name in weights if name.partition(".")[0] not in arrays]
    return f"the array {strange[0]!r}" if strange else None


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[tuple[dict, dict[str, np.ndarray]]]:
    """Yield the header and arrays of a file of `kind`. An error in the block counts as damage."""
    try:
        weights = _read_arrays(path)
        header = json.loads(weights.pop("header").item())
        check_format(path, header, FORMAT)
        header = migrations.policy_header(header)
        if (found := header["kind"]) != kind:
            raise InputError(f"{path} is no {kind}: {_KINDS.get(found, 'upgrade rwojax')}.")
        yield header, weights
    except InputError:
        raise
    except (OSError, zipfile.BadZipFile, *_DAMAGE) as error:
        raise InputError(
            f"{path} is damaged or is not a policy file ({type(error).__name__}: {error})."
        ) from error


def read_policy(
    path: Path, features: str | Callable | None = None, memory: Any = None, network: Any = None
) -> Policy:
    """Read a policy file. Pass the user's `features`, `memory` or `network` if it needs them."""
    with reading(path, "policy") as (header, weights):
        if novelty := _novelty(header, weights):
            raise InputError(f"{path} has {novelty}, unknown to this rwojax. Upgrade rwojax.")
        task = _with_features(path, header, task_in(header), features)
        provenance = dict(header["provenance"])
        repeat = checked_number("action_repeat", header["action_repeat"], int, 1, MAX_REPEAT)
        kind = header["observe"], header["features"]
        policy = Policy(task, *kind, weights, provenance, path, repeat)
        policy = own_parts.restored(policy, header["own"], {"memory": memory, "network": network})
        _check_runs(policy)
    return policy


def refuse_if_shadowing(shipped_name: str) -> None:
    if Path(shipped_name, RUN_FILE).exists():
        raise InputError(
            f"{shipped_name!r} is ambiguous: it is both a shipped policy and a run in this folder. "
            f"For the run, say ./{shipped_name}. For the shipped one, rename that folder."
        )


def _without_policy(folder: Path) -> InputError:
    """Return an error that says why `folder` has no policy file, and what to give instead."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((folder / RUN_FILE).read_bytes())
        if record["kind"] == "sweep":
            runs = [folder / name for name in record["sweep"]["members"]]
            first = next((run for run in runs if run.is_dir()), runs[0])
            return InputError(
                f"{folder} is a sweep, which has a policy in the folder of each of its runs. "
                f"Name one of those, such as {shlex.quote(str(first))}"
            )
        if record["kind"] == "estimate":
            return InputError(
                f"{folder} holds estimators, which feed a policy. Name a policy, and give this "
                "folder as --estimator."
            )
    return InputError(f"{folder} has no {POLICY_FILE}: it is not a run that has saved yet.")


def find_policy(source: str | os.PathLike, *own: Any) -> Policy:
    """Load a policy by shipped name, run folder or file. `own` is passed to `read_policy`."""
    path, shipped = Path(source), shipped_policies()
    if isinstance(source, str) and source in shipped:
        refuse_if_shadowing(source)
        return read_policy(shipped[source], *own)
    if path.is_dir():
        if not (path / POLICY_FILE).exists():
            raise _without_policy(path)
        return read_policy(path / POLICY_FILE, *own)
    if path.exists():
        return read_policy(path, *own)
    if len(path.parts) > 1 or path.suffix:
        raise InputError(f"There is no policy file or run folder at {path}.")
    raise unknown("policy", str(source), shipped)


def file_of(policy: Policy) -> Path | None:
    """Return `policy.path`, or None if the file is gone or has new weights, as after a resume."""
    if policy.path:
        with contextlib.suppress(InputError), reading(policy.path, "policy") as (_, stored):
            weights = policy.weights.items()
            if all(np.array_equal(stored.get(name, ()), array) for name, array in weights):
                return policy.path
    return None

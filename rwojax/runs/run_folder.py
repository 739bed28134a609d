"""The run folder: claiming it without overwriting anything, and its record `run.json`."""

import contextlib
import dataclasses
import errno
import itertools
import json
import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import filelock

from rwojax.core import migrations, settings
from rwojax.core.errors import InputError, unwritable
from rwojax.core.files import PARTIAL_PREFIX, replacing
from rwojax.core.json_text import json_text
from rwojax.policies.policy_file import POLICY_FILE, RUN_FILE, check_format

FORMAT = "rwojax-run"

CURVE_FILE = "curve.png"
EXPERT_FILE, INIT_FILE = "expert.npz", "init.npz"
TEACHERS = "teachers"  # a folder, with each policy that teaches or drives on a target

_LOCK_FILE = ".lock"
_FREE_ON_RESUME = ("steps", "devices", "checkpoint_seconds", "workers", "form")

Settings = TypeVar("Settings")


@contextlib.contextmanager
def new_folder(stem: str) -> Iterator[Path]:
    """Create a folder under `runs/` with a name that no other run has."""
    stem = re.sub(r"[^\w.]+", "-", stem)
    with _made(Path("runs")) as runs:
        for count in itertools.count(1):
            folder = runs / f"{stem}-{count}"
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise _unwritable(runs, error) from error
        with _removed_on_failure([folder]):
            yield folder


@contextlib.contextmanager
def _made(folder: Path) -> Iterator[Path]:
    """Create `folder` and its parents, where they are missing."""
    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    with _removed_on_failure(missing):
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise _unwritable(folder, error) from error
        yield folder


@contextlib.contextmanager
def _removed_on_failure(folders: Sequence[Path]) -> Iterator[None]:
    """If the block fails, remove each of `folders` that is empty."""
    try:
        yield
    except Exception:
        for folder in folders:
            with contextlib.suppress(OSError):
                folder.rmdir()
        raise


def _unwritable(folder: Path, error: OSError) -> Exception:
    return unwritable(folder, error, "Choose another --out.")


def stored_record(folder: Path, resume: bool, kind: str = "train") -> dict[str, Any] | None:
    """Return the record of the run to resume in `folder`, or None if the folder is free."""
    path = folder / RUN_FILE
    try:
        names = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
    except OSError as error:
        raise _unwritable(folder, error) from error
    if names <= {_LOCK_FILE, PARTIAL_PREFIX + RUN_FILE}:
        return None
    if RUN_FILE not in names:
        raise InputError(f"{folder} holds something other than a run. Choose another --out.")
    if not resume:
        raise InputError(f"{folder} already holds a run. Add --resume, or choose another --out.")
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}).") from error
    check_format(path, record, FORMAT)
    if not isinstance(record.get("config"), dict):
        raise InputError(f"{path} is damaged: it has no config.")
    try:
        record = migrations.run_record(record)
        found = record["kind"]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}).") from error
    if found != kind:
        raise InputError(f"{folder} holds another kind of run ({found}). Choose another --out.")
    implied = ("format", "version", "kind") if kind == "train" else ("format", "version")
    return {key: value for key, value in record.items() if key not in implied}


def resumed(schema: type[Settings], record: Mapping, values: Mapping[str, Any]) -> Settings:
    """Return the stored config. `values` may repeat it, but change only `_FREE_ON_RESUME`."""
    stored: Any = schema(**settings.checked(schema, record["config"]))
    given = settings.checked(schema, values)
    for key, value in given.items():
        if key not in _FREE_ON_RESUME and value != getattr(stored, key):
            raise InputError(
                f"This run has {key}={getattr(stored, key)}, so it cannot resume with {value}. "
                "Leave the setting out, or choose another --out."
            )
    # one copy: a total budget
    if "steps" in given and (other := getattr(stored, "other_steps", 0)):
        if stored.init and given["steps"] > stored.steps + other:  # fine-tuning is judged again
            other += 2 * stored.judging_steps
        updates = max((given["steps"] - other) // stored.batch_size, 1)
        # What is left of an update counts as other steps, so that the total stays as it was given.
        given["other_steps"] = max(given["steps"] - updates * stored.batch_size, other)
        given["steps"] = updates * stored.batch_size
    elif "steps" in given:
        given["steps"] = math.ceil(given["steps"] / stored.batch_size) * stored.batch_size
    return dataclasses.replace(stored, **given)


def require_writable(folder: Path) -> None:
    """Refuse a `folder` that cannot be created, before any steps are spent on measuring."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise _unwritable(folder, OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR)))
    if not os.access(nearest, os.W_OK):
        raise _unwritable(folder, OSError(errno.EACCES, os.strerror(errno.EACCES)))


def check_resumable(folder: Path, step: int, steps: int) -> None:
    """Refuse to go on from the checkpoint of `step` (0 for none) if that would lose work."""
    if step > steps:
        raise InputError(f"This run is at step {step}, past --steps {steps}.")
    if step and not folder.is_dir():
        raise missing_member(folder)
    products = [*folder.glob(POLICY_FILE), *folder.glob("*-estimator.npz")]
    if products and not step:
        raise InputError(
            f"{folder} has {products[0].name} but no checkpoint, so resuming would start again and "
            "overwrite it. Choose another --out, or move that file away."
        )


def missing_member(folder: Path) -> InputError:
    return InputError(
        f"The sweep's run {folder} is gone, and its runs go on only together. Put it back, or make "
        "an empty folder of that name: with --resume, its policy comes back from the checkpoint."
    )


def note_resume(folder: Path, record: Mapping, config: Any, launch: Mapping) -> dict[str, Any]:
    """Add a later `launch` to the folder's record, and return the new record."""
    resumes = [*record.get("resumes", []), launch]
    record = {**record, "config": dataclasses.asdict(config), "resumes": resumes}
    write_record(folder, record)
    return record


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Create `folder`, and lock other trainers out of it. The lock ends with the process.

    If the block fails, the lock file and any empty folders are removed, if this call created them.
    """
    path = folder / _LOCK_FILE
    lock, is_new = filelock.FileLock(path.absolute(), blocking=False), not os.path.lexists(path)
    with _made(folder):
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise InputError(f"Another process is training in {folder}.") from error
        except OSError as error:
            raise _unwritable(folder, error) from error
        try:
            yield
        except Exception:
            if is_new:
                with contextlib.suppress(OSError):
                    path.unlink()
            raise
        finally:
            lock.release()


@contextlib.contextmanager
def recorded(folder: Path, record: Mapping[str, Any]) -> Iterator[None]:
    """Write a new run's record. Remove it again if the run fails before it learns anything."""
    write_record(folder, record)
    try:
        yield
    except Exception:
        with contextlib.suppress(OSError):
            names = EXPERT_FILE, INIT_FILE, RUN_FILE
            if {entry.name for entry in folder.iterdir()} <= {_LOCK_FILE, TEACHERS, *names}:
                shutil.rmtree(folder / TEACHERS, ignore_errors=True)
                for name in names:
                    (folder / name).unlink(missing_ok=True)
        raise


def write_record(folder: Path, provenance: Mapping[str, Any]) -> None:
    record = {"format": FORMAT, "version": migrations.VERSION, "kind": "train", **provenance}
    try:
        with replacing(folder / RUN_FILE) as partial:
            partial.write_text(json_text(record, indent=2) + "\n")
    except OSError as error:
        raise _unwritable(folder, error) from error

"""The JSON file of results: for each section, its data and where and when they were measured."""

import datetime
import json
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.figures import has_failure
from benchmarks.session import Session
from rwojax.core.errors import InputError
from rwojax.core.files import replacing
from rwojax.reporting import machine
from rwojax.reporting.progress import say

Record = dict[str, dict[str, Any]]


def read(path: Path) -> Record:
    try:
        record = json.loads(path.read_text())
    except FileNotFoundError:
        return {}
    except ValueError:
        record = None
    if not isinstance(record, dict) or not all(
        isinstance(entry, dict) and "data" in entry for entry in record.values()
    ):
        raise InputError(f"{path} is not a record of benchmarks. Choose another --out.")
    return record


def entry(name: str, session: Session, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """What `measure` gives, or its failure, with where and when that was."""
    say(f"Measuring {name}")
    now, started = datetime.datetime.now(datetime.UTC), time.perf_counter()
    try:
        data = measure()
    except Exception as error:  # the sections after it still run
        traceback.print_exc()
        data = {"failed": f"{type(error).__name__}: {error}"}
    return {
        "started": now.isoformat(timespec="seconds"),
        "seconds": time.perf_counter() - started,
        "quick": session.quick,
        "hardware": session.hardware,
        "versions": machine.versions(),
        "commit": machine.commit(),
        "data": data,
    }


def finished(path: Path) -> set[str]:
    """The sections that this very commit has measured with no failure."""
    commit = machine.commit()
    is_current = commit is None or not commit.endswith("-dirty")
    whole = {name: entry for name, entry in read(path).items() if not has_failure(entry)}
    return {name for name, entry in whole.items() if is_current and entry["commit"] == commit}


def check_alike(path: Path, hardware: dict[str, Any], quick: bool) -> None:
    """Refuse to mix machines, or smoke sizes with real ones, in one file."""
    for entry in read(path).values():
        if entry["hardware"] != hardware:
            raise InputError(f"{path} is from other hardware. Move it, or choose another --out.")
        if entry["quick"] != quick:
            raise InputError(f"{path} is of other sizes than these. Choose another --out.")


def store(path: Path, name: str, entry: dict[str, Any]) -> None:
    """Set one section and keep the others. What this displaces goes to a file beside them."""
    record = read(path)
    if name in record:
        displaced, archive = record[name], path.with_suffix(".replaced.jsonl")
        with archive.open("a") as file:
            print(json.dumps({name: displaced}), file=file)
        warning = ", though the new ones hold a failure" if has_failure(entry) else ""
        say(f"The earlier results of {name} have moved to {archive}{warning}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps(record | {name: entry}, indent=1) + "\n")

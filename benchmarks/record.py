"""The JSON file of results: for each section, its data and where and when they were measured."""

import json
from pathlib import Path
from typing import Any

from benchmarks.figures import has_failure
from rwojax.core.errors import InputError
from rwojax.core.files import replacing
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

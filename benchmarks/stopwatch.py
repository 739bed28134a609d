"""Watch a real `rwo train` from outside, as its user does."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.figures import Measurement
from benchmarks.session import ROOT, Session, failure
from rwojax.reporting.progress import say
from rwojax.runs.metrics_log import read_rows

_POLL_SECONDS = 0.1
_KEPT = ("step", "steps_per_second", "validation_return")


def watch_training(
    session: Session,
    task: str,
    cache: Path,
    enough: Callable[[dict[str, Any]], bool],
    settings: Mapping[str, Any] | None = None,
) -> Measurement:
    """Train until a row of metrics is `enough`, noting the `seconds` from launch to each row."""
    say(f"  rwo train {task} ...")
    folder = session.new_folder()
    run, errors = folder / "run", folder / "errors.txt"
    command = [sys.executable, "-m", "rwojax.cli", "train", task, "--out", str(run)]
    command += [f"--set={key}={value}" for key, value in (settings or {}).items()]
    rows: list[dict[str, Any]] = []
    allowed = session.seconds_left
    with errors.open("w") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=ROOT, env=session.variables(cache), stdout=log, stderr=log
        )
    try:
        while time.perf_counter() - started < allowed:
            status = process.poll()  # before reading, so that its last rows are not missed
            for row in read_rows(run)[len(rows) :]:
                kept = {key: row[key] for key in _KEPT if key in row}
                rows.append(kept | {"seconds": time.perf_counter() - started})
                if enough(row):
                    return {"rows": rows}
            if status is not None:
                return failure(status, errors.read_text()) if status else {"rows": rows}
            time.sleep(_POLL_SECONDS)
        return {"failed": f"not done in {allowed:.0f} s"}
    finally:
        process.kill()
        process.wait()

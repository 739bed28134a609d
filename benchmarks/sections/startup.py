"""The time to a first update: of a first `rwo train`, and of a second that finds its cache."""

from pathlib import Path
from typing import Any

from benchmarks.figures import BLANK, Check, Measurement, absence, rounded
from benchmarks.sections.time_to_score import tasks
from benchmarks.session import Session
from benchmarks.stopwatch import watch_training
from rwojax.reporting.tables import markdown


def _first_update(run: Measurement) -> Measurement:
    return run if absence(run) else {"seconds": run["rows"][0]["seconds"]}


def _programs(cache: Path) -> set[Path]:
    return set(cache.rglob("*-cache"))  # as JAX names its entries


def _twice(session: Session, task: str) -> dict[str, Any]:
    if task in session.first_runs:
        cache, first = session.first_runs[task]
    else:
        cache = session.new_folder()
        first = watch_training(session, task, cache, lambda row: True)
    cached = _programs(cache)
    second = watch_training(session, task, cache, lambda row: True)
    return {
        "first": _first_update(first) | {"cached_programs": len(cached)},
        "second": _first_update(second) | {"cached_programs": len(_programs(cache) - cached)},
    }


def measure(session: Session) -> dict[str, Any]:
    return {task: _twice(session, task) for task in tasks(session)}


def _ratio(runs: dict[str, Measurement]) -> float | None:
    if any(map(absence, runs.values())):
        return None
    return runs["second"]["seconds"] / runs["first"]["seconds"]


def table(data: dict[str, Any]) -> str:
    rows = [
        [
            f"`rwo train {task}`",
            *(absence(run) or rounded(run["seconds"], " s") for run in runs.values()),
            rounded(_ratio(runs), "×"),
            ", then ".join(str(run.get("cached_programs", BLANK)) for run in runs.values()),
        ]
        for task, runs in data.items()
    ]
    return markdown(["Command", "First", "Second", "Second ÷ first", "Programs cached"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    return [
        Check(f"Second start over first, {task}", _ratio(runs), 0.5, False)
        for task, runs in data.items()
    ]

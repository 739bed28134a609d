"""Whole runs with thousands of environments: their speed, time to a score, and agreement."""

import itertools
import statistics
from multiprocessing.pool import ThreadPool
from typing import Any

from benchmarks.figures import BLANK, Check, Measurement, absence, rounded
from benchmarks.sections.time_to_score import SCORES, reaches, tasks
from benchmarks.session import Session
from benchmarks.stopwatch import watch_training
from rwojax.config.sizes import ACCELERATOR_ENVS
from rwojax.reporting.tables import markdown

_COMPARED_UPDATES = 3


def measure(session: Session) -> dict[str, Any]:
    settings: dict[str, Any] = {"envs": ACCELERATOR_ENVS}
    settings |= {"steps": 200_000} if session.quick else {}
    data: dict[str, Any] = {}
    for task in tasks(session):
        cache = session.new_folder()
        data[task] = {"run": watch_training(session, task, cache, lambda row: False, settings)}
        if not (session.on_cpu or session.quick):  # where this is the default run
            session.first_runs[task] = cache, data[task]["run"]

    def compare(task: str, optimiser: str) -> None:
        data[task][optimiser] = session.measure(
            "agreement",
            settings=settings | {"task": task, "optimiser": optimiser},
            updates=_COMPARED_UPDATES,
        )

    # SOAP gives full steps in directions that have only rounding, so Adam is the finer test.
    # These are not timed, so they may share a CPU. An accelerator serves one process at a time.
    with ThreadPool(max(session.hardware["cores"] // 2, 1) if session.on_cpu else 1) as pool:
        pool.starmap(compare, itertools.product(data, ("adam", "soap")))
    return data


def _run_cells(run: Measurement, score: float) -> list[str]:
    if absence(run):
        return [absence(run), *[BLANK] * 4]
    rows = run["rows"]
    reached = next((row["seconds"] for row in rows if reaches(row, score)), None)
    return [
        rounded(statistics.median(row["steps_per_second"] for row in rows)),
        rounded(rows[0]["seconds"], " s"),
        f"{score} at {rounded(reached, ' s')}" if reached else f"{score} not reached",
        rounded(rows[-1]["seconds"], " s"),
        rounded(rows[-1]["validation_return"]),
    ]


def _gap_cells(adam: Measurement, soap: Measurement) -> list[str]:
    if reason := absence(adam) or absence(soap):
        return [reason, BLANK, BLANK]
    gaps = (f"{adam[key]:.0e}, {soap[key]:.0e}" for key in ("reward_gap", "weight_gap"))
    return [adam["device"], *gaps]


def table(data: dict[str, Any]) -> str:
    rows = [
        [task, *_run_cells(found["run"], SCORES[task]), *_gap_cells(found["adam"], found["soap"])]
        for task, found in data.items()
    ]
    timed = ["Steps a second", "First update", "Score", "Last update", "Last score"]
    return markdown(["Task", *timed, "Compared on", "Gap in reward", "Gap in weights"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    gaps = [found["adam"].get("weight_gap") for found in data.values()]
    worst = None if None in gaps else max(gaps)
    return [Check("Gap in weights between the two forms with Adam, at worst", worst, 0.001, False)]

"""The time from launching `rwo train` to a fixed score, with nothing compiled beforehand."""

import math
from typing import Any

from matplotlib.figure import Figure

from benchmarks.charts import finish_lines
from benchmarks.figures import BLANK, Check, absence, rounded
from benchmarks.session import Session
from benchmarks.stopwatch import watch_training
from rwojax.reporting.tables import markdown

SCORES = {"pointmass": 95, "cartpole": 950, "car": 700}


def tasks(session: Session) -> list[str]:
    return ["pointmass"] if session.quick else list(SCORES)


def reaches(row: dict[str, Any], score: float) -> bool:
    return row.get("validation_return", -math.inf) >= score


def _train(session: Session, task: str) -> dict[str, Any]:
    cache = session.new_folder()
    run = watch_training(session, task, cache, lambda row: reaches(row, SCORES[task]))
    session.first_runs[task] = cache, run
    return run | {"score": SCORES[task]}


def measure(session: Session) -> dict[str, Any]:
    return {task: _train(session, task) for task in tasks(session)}


def table(data: dict[str, Any]) -> str:
    rows = []
    for task, run in data.items():
        cells = [absence(run), BLANK, BLANK]
        if not absence(run):
            last = run["rows"][-1]
            seconds = rounded(last["seconds"], " s")
            outcome = seconds if reaches(last, run["score"]) else f"not reached in {seconds}"
            cells = [outcome, rounded(last["step"]), rounded(last.get("validation_return"))]
        rows.append([f"`rwo train {task}`", run["score"], *cells])
    return markdown(["Command", "Score to reach", "Time", "Steps", "Score then"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    return []


def draw(data: dict[str, Any], figure: Figure) -> None:
    panels = figure.subplots(1, len(data), squeeze=False)[0]
    for axes, (task, run) in zip(panels, data.items(), strict=True):
        scored = [row for row in run.get("rows", []) if "validation_return" in row]
        seconds = [row["seconds"] for row in scored]
        axes.plot(seconds, [row["validation_return"] for row in scored], "o-", label="validation")
        axes.axhline(run["score"], color="grey", linestyle="--", label="score to reach")
        axes.set(title=task, xlabel="seconds since launch", ylabel="return")
        axes.set(xlim=(0, 1.1 * max(seconds, default=1)), ylim=(0, 1.15 * run["score"]))
        finish_lines(axes)

"""An experiment's results as JSON, and the table that is made from that JSON alone."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rwojax.reporting.statistics import mean_interval
from rwojax.reporting.tables import markdown
from rwojax.reproduce.lab import Lab
from rwojax.reproduce.plan import Experiment, Run, Score

QUICK_LABEL = "SMOKE RUN, not results"

Results = Mapping[str, Any]
Seeds = Sequence[Mapping[str, Any]]  # a cell: for each seed its `score`, and its `run` or `policy`


def collect(experiment: Experiment, lab: Lab, quick: bool) -> dict[str, Any]:
    def entry(score: Score) -> dict[str, Any]:
        policy = score.policy
        made: dict[str, Any] = {"policy": policy}
        if isinstance(policy, Run):
            made = {"name": policy.name, "run": lab.result(policy)}
        estimator = {"estimator": lab.result(score.estimator)} if score.estimator else {}
        return {**made, **estimator, "score": lab.result(score)}

    return {
        "title": f"{experiment.title} ({QUICK_LABEL})" if quick else experiment.title,
        "quick": quick,
        "corner": experiment.corner,
        "table": {
            name: {
                column: cell if isinstance(cell, str) else [entry(score) for score in cell]
                for column, cell in row.items()
            }
            for name, row in experiment.table.items()
        },
    }


def columns_of(results: Results) -> list[str]:
    return list(dict.fromkeys(column for row in results["table"].values() for column in row))


class Summary(NamedTuple):
    mean: float
    margin: float  # of the 95% interval: over the seeds, or over the episodes of a single one


def summary(seeds: Seeds) -> Summary:
    means = np.array([seed["score"]["mean_return"] for seed in seeds])
    low, high = mean_interval(means) or seeds[0]["score"]["return_ci95"] or (0.0, 0.0)
    return Summary(float(means.mean()), (high - low) / 2)


def _cell_text(cell: Seeds | str) -> str:
    if isinstance(cell, str):
        return cell
    scores, (mean, margin) = [seed["score"] for seed in cell], summary(cell)

    def average(key: str) -> float:
        return float(np.mean([score[key] for score in scores]))

    notes = [f"{len(scores)} seeds"] if len(scores) > 1 else []
    if "upright" in scores[0]:
        notes.append(f"{average('upright'):.0%} upright")
    if scores[0]["settings"].get("lap") or "mean_route_metres" in scores[0]:
        notes.append(f"{average('completed'):.0%} finished")
    elif "mean_laps" in scores[0]:
        notes.append(f"{average('mean_distance'):z.0f} units, {average('mean_laps'):z.2f} laps")
    text = f"{mean:.1f} ± {margin:.1f}" if scores[0]["episodes"] > 1 else f"{mean:.1f}"
    return f"{text} ({'; '.join(notes)})" if notes else text


def table(results: Results) -> str:
    columns = columns_of(results)
    rows = [
        [name, *(_cell_text(row.get(column, "-")) for column in columns)]
        for name, row in results["table"].items()
    ]
    return markdown([results["corner"], *columns], rows)

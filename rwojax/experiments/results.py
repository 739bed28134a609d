"""An experiment's results as JSON, and the table that is made from that JSON alone."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rwojax.experiments.lab import Lab, in_order
from rwojax.experiments.plan import Check, Experiment, Run, Score
from rwojax.reporting.statistics import mean_interval
from rwojax.reporting.tables import markdown

QUICK_LABEL = "SMOKE RUN, not results"

_WIDE_RANGE = 0.03  # of the seeds' mean
_MOST_OUTPUTS = 5  # that are listed of a state
_ERROR_COLUMNS = {
    "rms_error": "Held-out error (rms)",
    "spread": "The truth's own spread",
    "correlation": "The error's correlation, a step apart",
}

Results = Mapping[str, Any]
Seeds = Sequence[Mapping[str, Any]]  # a cell: for each seed its `score`, and its `run` or `policy`


def collect(experiment: Experiment, lab: Lab, quick: bool) -> dict[str, Any]:
    def entry(score: Score) -> dict[str, Any]:
        policy = score.policy
        made: dict[str, Any] = {"policy": policy}
        if isinstance(policy, Run) and score.expert:
            made = {"policy": f"the expert of {policy.name}"}
        elif isinstance(policy, Run):
            made = {"name": policy.name, "run": lab.result(policy)}
        estimator = {"estimator": lab.result(score.estimator)} if score.estimator else {}
        return {**made, **estimator, "score": lab.result(score)}

    def filled(cell: Any) -> Any:
        if isinstance(cell, Check):
            found = lab.result(cell)
            known = f" ({found['direction']['known']:.0%} known)" if found["direction"] else ""
            return ("success" if found["promising"] else "failure") + known
        return cell if isinstance(cell, str) else [entry(score) for score in cell]

    commits = {
        lab.result(work).get("commit")
        for work in in_order(experiment.scores(), experiment.checks())
    }
    return {
        "title": f"{experiment.title} ({QUICK_LABEL})" if quick else experiment.title,
        "quick": quick,
        "commits": sorted(map(str, commits)),
        "corner": experiment.corner,
        "reference": experiment.reference,
        **({"rivals": experiment.rivals} if experiment.rivals else {}),
        **({"simulator": experiment.simulator} if experiment.simulator else {}),
        "table": {
            name: {column: filled(cell) for column, cell in row.items()}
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


def _seeds_note(means: Sequence[float]) -> str:
    """Each seed's score where they differ much, since an interval over three hides its shape."""
    if np.ptp(means) > _WIDE_RANGE * abs(np.mean(means)):
        return "seeds " + ", ".join(f"{mean:.{0 if abs(mean) >= 100 else 1}f}" for mean in means)
    return f"{len(means)} seeds"


def _cell_text(cell: Seeds | str, reference: Seeds | None) -> str:
    if isinstance(cell, str):
        return cell
    scores, (mean, margin) = [seed["score"] for seed in cell], summary(cell)

    def average(key: str) -> float:
        return float(np.mean([score[key] for score in scores]))

    notes = [_seeds_note([score["mean_return"] for score in scores])] if len(scores) > 1 else []
    if reference and cell is not reference and "run" in cell[0]:
        notes.insert(0, f"{mean / summary(reference).mean:.1%}")
    if "upright" in scores[0]:
        notes.append(f"{average('upright'):.0%} upright")
    if "mean_steps_to_90" in scores[0]:
        notes.append(f"{average('mean_steps_to_90'):.1f} steps to 90%")
    if scores[0]["settings"].get("lap") or "mean_route_metres" in scores[0]:
        notes.append(f"{average('completed'):.0%} finished")
    elif "mean_laps" in scores[0]:
        notes.append(f"{average('mean_distance'):z.0f} units, {average('mean_laps'):z.2f} laps")
    text = f"{mean:.1f} ± {margin:.1f}" if scores[0]["episodes"] > 1 else f"{mean:.1f}"
    return f"{text} ({'; '.join(notes)})" if notes else text


def scores_table(results: Results, columns: Sequence[str]) -> str:
    rows = []
    for name, row in results["table"].items():
        reference = row.get(results.get("reference"))
        rows.append([name, *(_cell_text(row.get(column, "-"), reference) for column in columns)])
    return markdown([results["corner"], *columns], rows)


def _rivals_table(results: Results) -> str:
    """Each row's best rival stands for them all, and each cell has its worst episode."""

    def text(cell: Seeds | str) -> str:
        if isinstance(cell, str):
            return cell
        means = [seed["score"]["mean_return"] for seed in cell]
        worst = min(seed["score"]["worst_return"] for seed in cell)
        return ", ".join(f"{mean:.1f}" for mean in means) + f" ({worst:.1f})"

    rivals, rows = results["rivals"], []
    columns = [column for column in columns_of(results) if column not in rivals]
    for name, row in results["table"].items():
        means = {rival: summary(row[rival]).mean for rival in rivals if rival in row}
        best = max(means, key=means.__getitem__, default=None)
        cells = [text(row.get(column, "-")) for column in columns]
        rows.append([name, *cells, f"{best}: {text(row[best])}" if best else "-"])
    return markdown([results["corner"], *columns, "Best tuned baseline"], rows)


def _entries(results: Results) -> list[Mapping[str, Any]]:
    cells = [cell for row in results["table"].values() for cell in row.values()]
    return [entry for cell in cells if not isinstance(cell, str) for entry in cell]


def _numbers(values: Sequence[float]) -> str:
    shown = [f"{value:.2g}" for value in values[:_MOST_OUTPUTS]]
    return ", ".join(shown + ["…"] * (len(values) > _MOST_OUTPUTS))


def _estimators_table(results: Results) -> str:
    runs = [entry["estimator"] for entry in _entries(results) if "estimator" in entry]
    rows = [
        [f"`{command}`", name, *(_numbers(errors[key]) for key in _ERROR_COLUMNS)]
        for command, run in {run["command"]: run for run in runs}.items()
        for name, errors in run["held_out"].items()
    ]
    return markdown(["Run", "Estimator", *_ERROR_COLUMNS.values()], rows) if rows else ""


def _pixel_runs_table(results: Results) -> str:
    runs = [entry["run"] for entry in _entries(results) if "run" in entry]
    rows = [
        [
            f"`{command}`",
            f"{run['steps']:,}",
            f"{run.get('validation_steps', 0):,}",
            _numbers(run.get("label_error", [])) or "-",
        ]
        for command, run in {run["command"]: run for run in runs}.items()
        if "--target" in command
    ]
    header = ["Run", "Target steps learned from", "Spent on the curve", "Label error (rms)"]
    return markdown(header, rows) if rows else ""


def table(results: Results) -> str:
    """The scores, and then the facts of any runs that learned on a target."""
    if "rivals" in results:
        return _rivals_table(results)
    scores = scores_table(results, columns_of(results))
    tables = scores, _pixel_runs_table(results), _estimators_table(results)
    version = f"Run on {results['simulator']}." if "simulator" in results else ""
    return "\n\n".join(filter(None, (*tables, version)))

"""The benchmark's tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.tuner.scores import BUDGETS, FOUND, HELD
from rwojax.reporting.tables import markdown

RESULTS = Path(__file__).parents[1] / "results/tuner.json"
TUNER = "Tuner"


def _scores(row: Mapping[str, Any], cell: str) -> dict[str, list[float]]:
    return {
        name: each["cells"][cell]["scores"] for name, each in row.items() if cell in each["cells"]
    }


def _beside_the_best(row: Mapping[str, Any], cell: str) -> str:
    """The tuner, and the best of the baselines that played all of its episodes."""
    scores = _scores(row, cell)
    ours = np.mean(own := scores.pop(TUNER))
    means = {name: np.mean(each) for name, each in scores.items() if len(each) == len(own)}
    rival = max(means, key=means.__getitem__)
    mark = "**" * bool(round(ours, 2) >= round(means[rival], 2))
    return f"{mark}{ours:.2f}{mark} / {means[rival]:.2f} {rival}"


def _by_budget(rows: Mapping[str, Any], score: str) -> str:
    body = [
        [name, *(_beside_the_best(row, f"{score} {budget}") for budget in BUDGETS)]
        for name, row in rows.items()
    ]
    return markdown(["Tuner / best baseline", *(f"{each} readings" for each in BUDGETS)], body)


def _beside_xopt(rows: Mapping[str, Any]) -> str:
    """In the few episodes that Xopt played."""
    cells = [f"{score} {budget}" for score in (FOUND, HELD) for budget in BUDGETS[:2]]

    def pair(row: Mapping[str, Any], cell: str) -> str:
        scores = _scores(row, cell)
        ours, theirs = np.mean(scores[TUNER][: len(scores["Xopt"])]), np.mean(scores["Xopt"])
        mark = "**" * bool(round(ours, 2) >= round(theirs, 2))
        return f"{mark}{ours:.2f}{mark} / {theirs:.2f}"

    played = {name: row for name, row in rows.items() if "Xopt" in row}
    body = [[name, *(pair(row, cell) for cell in cells)] for name, row in played.items()]
    return markdown(["Tuner / Xopt", *(each.capitalize() for each in cells)], body)


def _holding(found: Mapping[str, Any]) -> str:
    powers, step = ", ".join(f"{each:.3f}" for each in found["mean_powers"]), found["step"]
    rows = [["Mean power over 10,000 readings", powers]]
    for spell, counts in found["recoveries"].items():
        text = ", ".join("not within 400" if each is None else str(each) for each in counts)
        rows.append([f"Readings to regain 0.9, after {int(spell):,} in darkness", text])
    times = f"{step['first_ms']:.2f} ms at first, and {step['last_ms']:.2f} ms after 9,000 readings"
    rows.append(["A step with 32 axes", times])
    rows.append(["Memory gained in 1,100 more steps", f"{step['bytes_gained']:,} bytes"])
    return markdown(["Holding a peak", "Result"], rows)


def tables(results: Mapping[str, Any]) -> dict[str, str]:
    """By the name of its block in the docs. An instrument needs the tuner and a baseline."""
    rows = results["instruments"].items()
    rows = {name: row for name, row in rows if TUNER in row and len(row) > 1}
    return {
        "tuner-found": _by_budget(rows, FOUND),
        "tuner-held": _by_budget(rows, HELD),
        "tuner-xopt": _beside_xopt(rows),
        "tuner-holding": _holding(results["holding"]),
    }

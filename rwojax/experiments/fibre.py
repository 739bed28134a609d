"""Fibre coupling against the methods that laboratories use, in simulation and on the bench."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rwojax.experiments import charts
from rwojax.experiments.lab import Lab
from rwojax.experiments.plan import Cell, Experiment, Scale
from rwojax.experiments.results import Results

_BENCH, _EPISODES, _SEEDS = "fibre-bench", 500, 3
_METHODS = {"SPSA": "spsa", "Extremum seeking": "extremum-seeking"}


def fibre(at: Scale) -> Experiment:
    def on_both(policies: list | str) -> dict[str, Cell]:
        moved = at.scores(policies, _EPISODES, target=_BENCH)
        return {"Simulation": at.scores(policies, _EPISODES), "Bench": moved}

    def on_bench(**settings: Any) -> dict[str, Cell]:
        return {"Bench": at.scores(at.runs("train", _BENCH, _SEEDS, **settings), _EPISODES)}

    table = {
        "Trained in simulation": on_both(at.runs("train", "fibre", _SEEDS)),
        "Fine-tuned on the bench, 0.8M steps": on_bench(init="fibre"),
    }
    if not at.quick:
        table["From scratch on the bench, 4M steps"] = on_bench()
        table["Fine-tuned on the bench, 0.16M steps"] = on_bench(init="fibre", steps=160_000)
        table["From scratch on the bench, 0.8M steps"] = on_bench(steps=800_000)
    for label, name in at.some(list(_METHODS.items())):
        table[f"{label}, tuned in simulation"] = on_both(f"fibre:{name}")
        table[f"{label}, tuned on the bench"] = {"Bench": at.scores(f"{_BENCH}:{name}", _EPISODES)}
    table |= {"Scripted, from the state": on_both("fibre:scripted"), "Idle": on_both("fibre:idle")}
    return Experiment("Fibre coupling", "Controller", table, _bench_curves)


def _bench_curves(results: Results, lab: Lab) -> Figure:
    """What learned on the bench has a curve. The rest are level lines."""
    figure = charts.titled(results, 9, 4.2)
    axes = figure.subplots()
    row: dict[str, Any] = {}
    for name, cells in results["table"].items():
        if "Simulation" in cells:
            row[name] = [{"score": seed["score"]} for seed in cells["Bench"]]
        else:
            row[name] = cells["Bench"]
    del row["Idle"]
    charts.draw_curves(axes, row)
    axes.set(xlabel="steps on the bench", xscale="log", ylim=(85, 100))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(loc="outside right center", fontsize="small")
    return figure

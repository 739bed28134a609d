"""Charts of an experiment's results. Bands and whiskers are as `docs/results.md` describes."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rwojax.experiments.lab import Lab
from rwojax.experiments.results import Results, Seeds, columns_of, summary

_MOST_PANELS = 4  # side by side


def titled(results: Results, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=100, layout="constrained")
    figure.suptitle(_plain(results["title"]))
    return figure


def _plain(markdown: str) -> str:
    return markdown.replace("`", "")


def _measured(results: Results) -> dict[str, dict[str, Seeds]]:
    """The cells by column and then row, less those that only quote."""
    found = {
        column: {
            name: row[column]
            for name, row in results["table"].items()
            if isinstance(row.get(column), list)
        }
        for column in columns_of(results)
    }
    return {column: cells for column, cells in found.items() if cells}


def _lines(results: Results) -> tuple[Figure, Any]:
    """A line for each column, over rows that are numbers."""
    figure = titled(results, 8, 4.2)
    axes = figure.subplots()
    for column, cells in _measured(results).items():
        means, margins = np.transpose([summary(cell) for cell in cells.values()])
        axes.errorbar(list(map(float, cells)), means, margins, marker="o", label=_plain(column))
    axes.set(xlabel=results["corner"], ylabel="return")
    axes.grid(alpha=0.3)
    return figure, axes


def lines(results: Results, lab: Lab) -> Figure:
    """With the first figure that each row quotes as one more line."""
    figure, axes = _lines(results)
    quoted = {name: next(iter(row.values())).split()[0] for name, row in results["table"].items()}
    points = [(float(name), float(text)) for name, text in quoted.items() if text != "-"]
    axes.plot(*np.transpose(points), "k--x", label="The paper's reward-only")
    figure.legend(loc="outside right center")
    return figure


def log_lines(results: Results, lab: Lab) -> Figure:
    figure, axes = _lines(results)
    axes.set_xscale("symlog", linthresh=1e-4, linscale=0.5)
    axes.set(xlim=0, ylim=0)
    figure.legend(loc="outside right center")
    return figure


def _draw_bars(axes: Any, rows: list[str], columns: dict[str, dict[str, Seeds]]) -> None:
    thickness = 0.8 / len(columns)
    for index, (column, cells) in enumerate(columns.items()):
        means, margins = np.transpose([summary(cell) for cell in cells.values()])
        places = [rows.index(name) - 0.4 + thickness * (index + 0.5) for name in cells]
        axes.barh(places, means, thickness, xerr=margins, label=_plain(column))
    axes.set(xlabel="return", ylim=(len(rows) - 0.5, -0.5), axisbelow=True)
    axes.set_yticks(range(len(rows)), map(_plain, rows))
    axes.grid(alpha=0.3, axis="x")


def bars(results: Results, lab: Lab) -> Figure:
    rows, columns = list(results["table"]), _measured(results)
    figure = titled(results, 8, 1.6 + 0.4 * len(rows))
    _draw_bars(figure.subplots(), rows, columns)
    figure.legend(loc="outside lower center", ncols=min(len(columns), 4))
    return figure


def panels(results: Results, lab: Lab) -> Figure:
    """Bars with a panel for each column, since their scales differ."""
    rows, columns = list(results["table"]), _measured(results)
    figure = titled(results, 3 + 2.5 * len(columns), 1.6 + 0.3 * len(rows))
    grid = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for axes, (column, cells) in zip(grid, columns.items(), strict=True):
        _draw_bars(axes, rows, {column: cells})
        axes.set_title(_plain(column))
    return figure


def draw_curves(axes: Any, row: dict[str, Seeds | str]) -> None:
    """The validation returns of each column's runs, and a level line for what was not trained."""
    measured = {column: cell for column, cell in row.items() if not isinstance(cell, str)}
    for index, (column, seeds) in enumerate(measured.items()):
        style = {"color": f"C{index}", "label": _plain(column)}
        if "run" not in seeds[0]:
            axes.axhline(summary(seeds).mean, linestyle=":", **style)
            continue
        curves = [np.transpose(seed["run"]["curve"]) for seed in seeds]
        steps = curves[0][0]
        returns = np.array([np.interp(steps, *curve) for curve in curves])
        axes.plot(steps, returns.mean(axis=0), marker=".", **style)
        axes.fill_between(steps, returns.min(0), returns.max(0), color=f"C{index}", alpha=0.2, lw=0)
    axes.set(xlabel="environment steps", ylabel="return")
    axes.grid(alpha=0.3)


def curves(results: Results, lab: Lab) -> Figure:
    """Learning curves, with a panel for each row."""
    rows = results["table"]
    across = min(len(rows), _MOST_PANELS)
    down = math.ceil(len(rows) / across)
    figure = titled(results, max(3.8 * across, 8), 0.8 + 3 * down)
    grid = figure.subplots(down, across, squeeze=False).ravel()
    for axes, (name, row) in zip(grid, rows.items(), strict=False):
        draw_curves(axes, row)
        axes.set_title(name)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for spare in grid[len(rows) :]:
        spare.set_visible(False)
    fullest = max(grid, key=lambda axes: len(axes.lines))
    lines, labels = fullest.get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside lower center", ncols=8)
    return figure


def log_curves(results: Results, lab: Lab) -> Figure:
    """The first row's learning curves, on a logarithmic axis."""
    figure = titled(results, 7, 4)
    axes = figure.subplots()
    draw_curves(axes, next(iter(results["table"].values())))
    axes.set(xscale="log", xlabel="target steps", ylim=0)
    axes.legend()
    return figure


def budgets(results: Results, lab: Lab) -> Figure:
    """Each seed's return and share of laps, against the steps that its row's name begins with."""
    figure = titled(results, 9, 3.8)
    shown = {"1,000 steps": ("mean_return", "return"), "A lap": ("completed", "laps finished")}
    for axes, (column, (key, label)) in zip(figure.subplots(1, 2), shown.items(), strict=True):
        kinds: dict[str, list[tuple[int, float]]] = {}
        for name, row in results["table"].items():
            steps, _, kind = name.partition(", ")
            values = [seed["score"][key] for seed in row[column]]
            if steps[0].isdigit():
                points = [(int(steps.replace(",", "")), value) for value in values]
                kinds.setdefault(kind or "students", []).extend(points)
            else:
                axes.axhline(values[0], color="grey", linestyle="--", label=name.lower())
        for kind, points in kinds.items():
            axes.scatter(*np.transpose(points), alpha=0.7, label=kind)
        axes.set(xlabel="target steps", ylabel=label, xlim=0, ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure

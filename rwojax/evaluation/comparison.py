"""Several controllers' scores in the same episodes, as tables and as a figure."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rwojax.evaluation.pairs import Pair
from rwojax.evaluation.results import MEANS, SHARES, Evaluation
from rwojax.reporting import tables
from rwojax.reporting.statistics import mean_interval

# These say how a run was carried out or recorded, and not what it learned.
INCIDENTAL = ("profile", "devices", "workers", "checkpoint_seconds", "validation_episodes")
_LONGEST_NAME = 40  # characters, in a figure


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    """One policy's row in a comparison. Runs that differ only in their seeds share a row.

    Attributes:
        name: The row's label.
        evaluations: An `Evaluation` for each training seed.
        config: The settings of training. It is empty for a baseline.
        curves: A learning curve [2, K], of steps and returns, for each run that logged a curve.
    """

    name: str
    evaluations: Sequence[Evaluation]
    config: Mapping[str, Any]
    curves: Sequence[np.ndarray]

    @property
    def mean_return(self) -> float:
        """The mean return over all seeds and episodes."""
        return statistics.fmean(each.mean_return for each in self.evaluations)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% confidence interval of `mean_return`, as `(low, high)`.

        The interval is over the training seeds. With a single seed, it is over the episodes. With a
        single seed and a single episode, it is None.
        """
        means = np.array([each.mean_return for each in self.evaluations])
        return mean_interval(means if len(means) > 1 else self.evaluations[0].returns)

    @property
    def returns(self) -> np.ndarray:
        """The return of each episode for each training seed [seeds, episodes]."""
        return np.stack([each.returns for each in self.evaluations])

    def to_dict(self) -> dict[str, Any]:
        """Summarise the row in plain Python types.

        Returns:
            A dict with `name`, `task`, `target`, `settings`, `seeds`, `mean_return`, `return_ci95`,
            `worst_return`, `seed_returns`, and the means of the target's other results.
        """
        summaries = [each.to_dict() for each in self.evaluations]
        shared = [key for key in (*MEANS, *SHARES) if all(key in each for each in summaries)]
        return {
            "name": self.name,
            **{key: summaries[0][key] for key in ("task", "target", "settings")},
            "seeds": len(summaries),
            "mean_return": self.mean_return,
            "return_ci95": self.interval,
            "worst_return": float(self.returns.min()),
            "seed_returns": [each["mean_return"] for each in summaries],
            **{key: statistics.fmean(each[key] for each in summaries) for key in shared},
            **({"tuned": summaries[0]["tuned"]} if "tuned" in summaries[0] else {}),
        }


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The scores of several policies on the same episodes, as `compare` returns them.

    Print a comparison to see its tables.

    Attributes:
        rows: A `Row` for each policy, in the order given.
    """

    rows: Sequence[Row]

    def differences(self) -> dict[str, dict[str, Any]]:
        """Find the training settings in which the rows differ.

        Returns:
            A dict from each such setting to `{row name: value}`. A row without that setting, such
            as a baseline, is left out.
        """
        keys = dict.fromkeys(key for row in self.rows for key in row.config)
        values = {
            key: {row.name: row.config[key] for row in self.rows if key in row.config}
            for key in keys
            if key not in INCIDENTAL
        }
        return {
            key: by_row
            for key, by_row in values.items()
            if any(each != next(iter(by_row.values())) for each in by_row.values())
        }

    def pairs(self) -> list[Pair]:
        """Test the first row against each other row.

        Returns:
            A `Pair` for each row after the first.
        """
        first, *others = self.rows
        return [
            Pair.of(first.name, first.returns, row.name, row.returns, len(others)) for row in others
        ]

    def to_dict(self) -> dict[str, Any]:
        """Summarise the comparison in plain Python types, as `rwo compare --json` does.

        Returns:
            A dict with `episodes`, `seed`, `rows`, `pairs` and `differences`.
        """
        first = self.rows[0].evaluations[0]
        rows = [row.to_dict() for row in self.rows]
        played = {"episodes": first.episodes, "seed": first.seed}
        pairs = [pair._asdict() | {"verdict": str(pair)} for pair in self.pairs()]
        return played | {"rows": rows, "pairs": pairs, "differences": self.differences()}

    def _title(self) -> str:
        played = [row.evaluations[0] for row in self.rows]
        places = dict.fromkeys(e.task if e.target == "source" else e.target for e in played)
        return f"{played[0].episodes} episodes from seed {played[0].seed}, on {', '.join(places)}"

    def __repr__(self) -> str:
        rows = [row.to_dict() for row in self.rows]
        extras = {
            key: label
            for key, label in (MEANS | SHARES).items()
            if any(key in row for row in rows)
            and (key != "mean_length" or len({row[key] for row in rows}) > 1)
        }
        header = ["", "return", "95% CI", "CI is over", "worst", *extras.values()]
        parts = [self._title(), tables.aligned(header, [_cells(row, extras) for row in rows])]
        if pairs := self.pairs():
            parts.append("\n".join(map(str, pairs)))
        if differences := self.differences():
            names = [row.name for row in self.rows if row.config]
            lines = [[key, *(_text(by.get(n)) for n in names)] for key, by in differences.items()]
            parts.append(tables.aligned(["Settings that differ", *names], lines))
        return "\n\n".join(parts)

    def figure(self) -> Any:
        """Plot the scores, with the learning curves above them if any row has a curve.

        Returns:
            The Matplotlib `Figure`.
        """
        from matplotlib.figure import Figure  # slow, and a table does not need it

        heights = [3.4] * any(row.curves for row in self.rows) + [0.7 + 0.26 * len(self.rows)]
        figure = Figure(figsize=(8, sum(heights) + 0.5), dpi=100, layout="constrained")
        *curves, scores = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        for index, row in enumerate(self.rows):
            low, high = row.interval or (row.mean_return,) * 2
            scores.errorbar(row.mean_return, index, xerr=(high - low) / 2, fmt=f"C{index % 10}o")
        names = [row.name[-_LONGEST_NAME:] for row in self.rows]
        scores.set_yticks(range(len(names)), names, parse_math=False)
        scores.set(xlabel="return, with its 95% interval", ylim=(len(names) - 0.5, -0.5))
        scores.set_title(self._title(), parse_math=False)
        scores.grid(alpha=0.3)
        for axes in curves:
            self._draw_curves(axes)
        return figure

    def _draw_curves(self, axes: Any) -> None:
        """Draw each row's learning curve in the colour of its score.

        A band spans the seeds. A row with no curve is a horizontal line at its score.
        """
        from matplotlib.ticker import EngFormatter

        for index, row in enumerate(self.rows):
            colour = f"C{index % 10}"
            if not row.curves:
                axes.axhline(row.mean_return, color=colour, linestyle=":")
                continue
            steps = row.curves[0][0]
            returns = np.array([np.interp(steps, *curve) for curve in row.curves])
            axes.plot(steps, returns.mean(axis=0), color=colour, marker=".")
            axes.fill_between(steps, returns.min(0), returns.max(0), color=colour, alpha=0.2, lw=0)
        axes.set(title="Learning curves, each on its own task", xlim=0)
        axes.set(xlabel="environment steps", ylabel="return")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)


def _cells(row: Mapping[str, Any], extras: Mapping[str, str]) -> list[str]:
    interval = " to ".join(map(tables.figure, row["return_ci95"] or ())) or "-"
    over = f"{row['seeds']} seeds" if row["seeds"] > 1 else "episodes"
    rest = [format(row[k], ".0%" if k in SHARES else ".2f") if k in row else "-" for k in extras]
    return [
        row["name"],
        tables.figure(row["mean_return"]),
        interval,
        over,
        tables.figure(row["worst_return"]),
        *rest,
    ]


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):  # a range
        return "..".join(map(str, value))
    return "-" if value is None or value == "" else str(value)

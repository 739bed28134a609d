"""The learning curve of a run, and the trace of an episode."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core.files import replacing

_CURVES = {
    "validation_return": {"label": "whole validation episodes", "marker": "o", "markersize": 4},
    "train_return": {"label": "training episodes, which may be cut short", "alpha": 0.5},
}
_REFERENCES = {"expert": "--", "idle": ":"}  # in the last row of a run with a trained expert
_ERRORS = ("reward_error", "state_error")  # in the rows of an estimator's run
_MOST_BELIEFS, _MOST_LABELS = 12, 8  # that a trace's plot shows


def save_learning_curve(rows: Sequence[dict], title: str, path: Path) -> None:
    """Draw the returns in `rows` from `metrics.jsonl`, or else an estimator's errors."""
    from matplotlib.figure import Figure  # slow, and bad input should not wait for it
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    last = rows[-1] if rows else {}
    errors = {name: {"label": name.replace("_", " ")} for name in _ERRORS if name in last}
    for name, style in (errors or _CURVES).items():
        known = [row for row in rows if name in row]
        axes.plot([row["step"] for row in known], [row[name] for row in known], **style)
    for name, dashes in _REFERENCES.items():
        if f"{name}_return" in last:
            axes.axhline(last[f"{name}_return"], color="grey", linestyle=dashes, label=name)
    axes.set(title=title, xlabel="environment steps", ylabel="return", xlim=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if errors:
        axes.set(ylabel="rms error on each new round, before learning from it", yscale="log")
    axes.grid(alpha=0.3)
    axes.legend()
    with replacing(path) as partial:
        figure.savefig(partial)


def trace_figure(columns: Mapping[str, np.ndarray], title: str) -> Any:
    """The rewards, the actions, and each belief beside its true state. `columns` are all [T]."""
    from matplotlib.figure import Figure

    believed = [name for name in columns if name.startswith("belief_")][:_MOST_BELIEFS]
    rows: list[Any] = [["reward"] * 2, ["action"] * 2]
    rows += [[*believed, "."][at : at + 2] for at in range(0, len(believed), 2)]
    figure = Figure(figsize=(8, 0.8 + 1.7 * len(rows)), dpi=100, layout="constrained")
    panels, steps = figure.subplot_mosaic(rows, sharex=True), columns["step"]
    if not np.allclose(columns.get("reading", columns["reward"]), columns["reward"], atol=0):
        panels["reward"].plot(steps, columns["reading"], "C1.", markersize=3, label="as read")
    panels["reward"].plot(steps, columns["reward"], "C0", label="true")
    actions = [name for name in columns if name.startswith("action_")]
    for name in actions:
        panels["action"].plot(steps, columns[name], linewidth=1, label=name.rpartition("_")[2])
    for name in believed:
        if (state := name.replace("belief", "state")) in columns:
            panels[name].plot(steps, columns[state], "k", label="true")
        panels[name].plot(steps, columns[name], "C3", linewidth=1, label="belief")
    for name, axes in panels.items():
        axes.set(ylabel=name.replace("belief_", "state "))
        axes.tick_params(labelbottom=True)
        axes.grid(alpha=0.3)
        if name in ("reward", *believed[:1]) or (name == "action" and len(actions) <= _MOST_LABELS):
            axes.legend(ncols=_MOST_LABELS, fontsize="small")
    figure.suptitle(title, parse_math=False)
    figure.supxlabel("step", fontsize="medium")
    return figure

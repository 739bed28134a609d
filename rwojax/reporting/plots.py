"""The learning curve of a run."""

from collections.abc import Sequence
from pathlib import Path

from rwojax.core.files import replacing

_CURVES = {
    "validation_return": {"label": "whole validation episodes", "marker": "o", "markersize": 4},
    "train_return": {"label": "training episodes, which may be cut short", "alpha": 0.5},
}
_REFERENCES = {"expert": "--", "idle": ":"}  # in the last row of a run with a trained expert
_ERRORS = ("reward_error", "state_error")  # in the rows of an estimator's run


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

"""The learning curve of a run."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from rwojax.files import replacing

_CURVES = {
    "validation_return": {"label": "whole validation episodes", "marker": "o", "markersize": 4},
    "train_return": {"label": "training episodes, which may be cut short", "alpha": 0.5},
}


def save_learning_curve(rows: Sequence[dict], title: str, path: Path) -> None:
    """Draw the returns in `rows` from `metrics.jsonl`."""
    figure = Figure(figsize=(7, 4), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, style in _CURVES.items():
        known = [row for row in rows if name in row]
        axes.plot([row["step"] / 1e6 for row in known], [row[name] for row in known], **style)  # type: ignore[arg-type]
    axes.set(title=title, xlabel="environment steps (millions)", ylabel="return", xlim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    with replacing(path) as partial:
        figure.savefig(partial)

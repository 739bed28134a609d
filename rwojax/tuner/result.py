"""What `tune` returns."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.files import check_new

_MOST_LABELS = 8


def check_picture(path: Path) -> None:
    """Matplotlib would add a suffix of its own to any other name, and overwrite that file."""
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"A plot's name must end in .png, .pdf or .svg, unlike {path}.")
    check_new(path)


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """The best setting, and the history of N readings."""

    x: np.ndarray  # [A]: the estimate of the best setting
    reading: float  # the one taken at `x`, or NaN if there is none
    settings: np.ndarray = dataclasses.field(repr=False)  # [N, A]
    readings: np.ndarray = dataclasses.field(repr=False)  # [N], with NaN for a missing one
    bounds: np.ndarray = dataclasses.field(repr=False)  # [A, 2]

    def to_dict(self) -> dict[str, Any]:
        """What `rwo tune --json` prints."""
        return {"x": self.x.tolist(), "reading": self.reading, "readings": len(self.readings)}

    def plot(self, path: str | os.PathLike | None = None) -> Any:
        """A Matplotlib figure of the readings and the settings. It is saved to a new `path`."""
        from matplotlib.figure import Figure  # tuning itself needs only NumPy

        figure = Figure(figsize=(7, 5), dpi=120, layout="constrained")
        above, below = figure.subplots(2, sharex=True)
        numbers = 1 + np.arange(len(self.readings))
        above.plot(numbers, self.readings, ".", markersize=4)
        low, high = self.bounds.T
        lines = below.plot(numbers, (self.settings - low) / (high - low), linewidth=1)
        above.set(ylabel="reading")
        below.set(xlabel="number of the reading", ylabel="setting, as a share of its range")
        for axes in (above, below):
            axes.grid(alpha=0.3)
        if len(lines) <= _MOST_LABELS:
            labels = [f"x{axis}" for axis in range(len(lines))]
            figure.legend(
                lines, labels, loc="outside lower center", ncols=len(lines), frameon=False
            )
        if path is not None:
            check_picture(Path(path))
            figure.savefig(path)
        return figure

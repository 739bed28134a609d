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
    """Refuse a plot's path if the file exists, or if its suffix is not .png, .pdf or .svg.

    Matplotlib could add its own suffix to another name, and overwrite the file of that name.
    """
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"A plot's name must end in .png, .pdf or .svg, unlike {path}.")
    check_new(path)


@dataclasses.dataclass(frozen=True, eq=False)
class Result:
    """The best setting that `tune` found for A knobs, and the history of all N readings.

    Attributes:
        x: The best setting [A]. This is usually the tuner's estimate from all the readings, where
            the last reading was taken. If the last reading is missing, `x` is the setting of the
            latest usable reading. If repeating the best reading gave exactly the same value, the
            instrument is taken to have no noise, and `x` is the setting of the best reading.
        reading: The reading that was taken at `x`. It is NaN if no reading was usable, or if the
            run stopped before its budget was spent.
        settings: The setting of each reading [N, A], in the order taken.
        readings: Each reading [N], with NaN for a missing reading.
        bounds: The low and the high bound of each knob [A, 2].
    """

    x: np.ndarray
    reading: float
    settings: np.ndarray = dataclasses.field(repr=False)
    readings: np.ndarray = dataclasses.field(repr=False)
    bounds: np.ndarray = dataclasses.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Summarise the result in plain Python types, as `rwo tune --json` does.

        Returns:
            A dict of `x` as a list, `reading`, and `readings`, which is the number of readings.
        """
        return {"x": self.x.tolist(), "reading": self.reading, "readings": len(self.readings)}

    def plot(self, path: str | os.PathLike | None = None) -> Any:
        """Plot the history of the readings and the settings. This needs Matplotlib.

        Args:
            path: A new `.png`, `.pdf` or `.svg` file in which to save the figure. By default the
                figure is not saved.

        Returns:
            The Matplotlib `Figure`.

        Raises:
            InputError: If `path` already exists or has another suffix.
        """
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

"""Drawing that several sections share."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from benchmarks.figures import Measurement, absence, median, rounded


def draw_rates(axes: Axes, contenders: Mapping[str, Measurement], log: bool = False) -> None:
    """A bar for each measured contender, with its range. Colours follow the contenders' order."""
    for index, (name, each) in enumerate(contenders.items()):
        if absence(each):
            continue
        middle, low, high = median(each), min(each["rates"]), max(each["rates"])
        error = [[middle - low], [high - middle]]
        bars = axes.barh(name, middle, xerr=error, color=f"C{index}", log=log, capsize=3)
        axes.bar_label(bars, [rounded(middle)], padding=4)
    axes.invert_yaxis()
    right = axes.dataLim.xmax if axes.has_data() else 1
    axes.set_xlim((1, right * 400) if log else (0, right * 1.45))  # with room for the labels
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.set_xlabel("steps a second: median and range" + " (log scale)" * log)


def finish_lines(axes: Axes) -> None:
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        axes.legend()

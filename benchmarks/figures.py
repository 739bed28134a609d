"""Measurements, and how they read in a table.

A measurement is a JSON object. One that was not taken has a `skipped` or a `failed` reason; one of
speed has the `rates` of its rounds.
"""

import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

Measurement = dict[str, Any]
BLANK = "–"


class Check(NamedTuple):
    """A goal of the project, and the `value` that was measured, if any was."""

    claim: str
    value: float | None
    bound: float
    at_least: bool
    flaw: str = ""  # why the goal is missed, whatever the value
    unit: str = "×"

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "unmeasured"
        if self.flaw:
            return f"MISSED: {self.flaw}"
        met = self.value >= self.bound if self.at_least else self.value <= self.bound
        return "met" if met else "MISSED"


def absence(measurement: Measurement) -> str:
    """Why there is no figure, or nothing if there is one."""
    return "".join(
        f"{why}: {measurement[why]}" for why in ("skipped", "failed") if why in measurement
    )


def has_failure(data: Any) -> bool:
    """Whether a measurement anywhere in `data` failed."""
    return isinstance(data, dict) and ("failed" in data or any(map(has_failure, data.values())))


def median(measurement: Measurement) -> float:
    return statistics.median(measurement["rates"])


def fastest(by_setting: Mapping[str, Measurement]) -> Measurement:
    """The best of a contender's settings. If one is missing so is the best, which it may be."""
    if missing := [each for each in by_setting.values() if absence(each)]:
        return missing[0]
    setting = max(by_setting, key=lambda name: median(by_setting[name]))
    return by_setting[setting] | {"setting": setting}


def speed_up(ours: Measurement, peer: Measurement) -> float | None:
    return None if absence(ours) or absence(peer) else median(ours) / median(peer)


def rounded(value: float | None, unit: str = "") -> str:
    """Three significant digits."""
    return BLANK if value is None else f"{float(f'{value:.3g}'):,.15g}{unit}"


def spread(measurement: Measurement, unit: float = 1) -> str:
    """The median and range of the rates, or why there are none."""
    if reason := absence(measurement):
        return reason
    rates = [rate / unit for rate in measurement["rates"]]
    return f"{rounded(statistics.median(rates))} ({rounded(min(rates))} to {rounded(max(rates))})"

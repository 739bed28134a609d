"""Steps a second and peak memory as the environments grow tenfold and all else stays the same."""

import itertools
from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.charts import finish_lines
from benchmarks.figures import Check, Measurement, absence, median, rounded, spread
from benchmarks.session import Session
from rwojax.reporting.tables import markdown

ENVS = (64, 640, 6400, 65_536)
WINDOW = 16
_LARGE = 1 << 19  # steps in an update that keeps a CPU busy for many seconds


def measure(session: Session) -> dict[str, Any]:
    data: dict[str, Measurement] = {}
    for envs in ENVS[:2] if session.quick else ENVS:
        if any(map(absence, data.values())):
            data[str(envs)] = {"skipped": "a smaller size failed"}
            continue
        batch = envs * WINDOW
        rounds = 2 if session.on_cpu and batch >= _LARGE else min(session.rounds, 3)
        steps = max(session.workload["steps"], (1 + rounds) * batch)
        workload = session.workload | {"envs": envs, "window": WINDOW, "steps": steps}
        data[str(envs)] = session.measure("rwojax_ppo", workload=workload, rounds=rounds)
    return data


def _update_seconds(envs: int, run: Measurement) -> float:
    return envs * WINDOW / median(run)


def _memory(envs: int, run: Measurement) -> float:
    return run["peak_memory_mb"]


def _measured(data: dict[str, Any]) -> list[tuple[int, Measurement]]:
    return [(int(envs), run) for envs, run in data.items() if not absence(run)]


def _growth(data: dict[str, Any], cost: Callable[[int, Measurement], float]) -> dict[int, float]:
    """By size, its `cost` over the last size's, in proportion to exactly ten times as many."""
    return {
        large[0]: cost(*large) / cost(*small) * 10 * small[0] / large[0]
        for small, large in itertools.pairwise(_measured(data))
    }


def table(data: dict[str, Any]) -> str:
    time, memory = _growth(data, _update_seconds), _growth(data, _memory)
    rows = [
        [
            f"{int(envs):,}",
            spread(run),
            rounded(time.get(int(envs)), "×"),
            rounded(run.get("peak_memory_mb"), " MB"),
            rounded(memory.get(int(envs)), "×"),
            rounded(run.get("compile_seconds"), " s"),
        ]
        for envs, run in data.items()
    ]
    header = ["Environments", "Steps a second", "Growth of an update's time", "Peak memory"]
    return markdown([*header, "Growth of memory", "Compiling"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    largest = max((envs for envs, _ in _measured(data)), default=0)
    return [
        Check(
            f"{name} for ten times the environments, at worst, up to {largest:,}",
            max(_growth(data, cost).values(), default=None),
            bound,
            False,
        )
        for name, cost, bound in (("Time", _update_seconds, 12), ("Memory", _memory, 10))
    ]


def draw(data: dict[str, Any], figure: Figure) -> None:
    speed, memory = figure.subplots(1, 2)
    sizes, runs = [envs for envs, _ in _measured(data)], [run for _, run in _measured(data)]
    speed.plot(sizes, [median(run) for run in runs], "o-", label="median")
    lows, highs = ([pick(run["rates"]) for run in runs] for pick in (min, max))
    speed.fill_between(sizes, lows, highs, alpha=0.2, label="range")
    speed.yaxis.set_major_formatter(EngFormatter())
    memory.plot(sizes, [run["peak_memory_mb"] for run in runs], "o-")
    for axes, label in ((speed, "steps a second"), (memory, "peak memory (MB)")):
        axes.set(xscale="log", xlabel="environments", ylabel=label, ylim=0)
        axes.set_xticks(sizes, [f"{envs:,}" for envs in sizes])
        axes.set_xticks([], minor=True)
        finish_lines(axes)

"""The report's record as Markdown. A part that is missing or has failed says so in its place."""

import statistics
from collections.abc import Callable
from typing import Any

from benchmarks import report
from benchmarks.accelerator.parts import GRAPH_FLAGS, PARTS
from benchmarks.figures import BLANK, Check, Measurement, absence, median, rounded, speed_up, spread
from benchmarks.record import Record
from benchmarks.sections.time_to_score import reaches
from benchmarks.session import ROOT
from rwojax.config.sizes import ACCELERATOR_ENVS
from rwojax.reporting.tables import markdown

RECORD = ROOT / "benchmarks/results/accelerator.json"
UNMEASURED = "GPU and TPU times are unmeasured."
REHEARSAL = "A rehearsal on a CPU, at small sizes: these figures only show that the report runs."
SCORE = 770

_USUAL = str(ACCELERATOR_ENVS)

Data = dict[str, Measurement]  # by part


def _within(measurement: Measurement, name: str) -> Measurement:
    """One of its measurements, or why there is none."""
    return measurement if absence(measurement) else measurement[name]


def _seconds_to_score(run: Measurement) -> float | None:
    return next((row["seconds"] for row in run.get("rows", []) if reaches(row, SCORE)), None)


def _agreement(data: Data) -> str:
    found = data["agreement"]
    gaps = [f"{found[key]:.0e}" for key in ("reward_gap", "weight_gap") if key in found]
    row = ["The car after three updates, beside the CPU's", *(gaps or [absence(found), BLANK])]
    return markdown(["Agreement", "Gap in reward", "Gap in weights, over their change"], [row])


def _run_cells(run: Measurement) -> list[str]:
    if absence(run):
        return [absence(run), *[BLANK] * 4]
    rows, reached = run["rows"], _seconds_to_score(run)
    return [
        rounded(rows[0]["seconds"], " s"),
        rounded(reached, " s") if reached else "not reached",
        rounded(rows[-1]["seconds"], " s"),
        rounded(rows[-1]["validation_return"]),
        rounded(statistics.median(row["steps_per_second"] for row in rows)),
    ]


def _runs(data: Data) -> str:
    runs = {
        "A cold start": _within(data["starts"], "cold"),
        "A warm start": _within(data["starts"], "warm"),
        "A cold start, in TF32 (on a TPU, bfloat16)": data["tf32"],
    }
    header = ["`rwo train car`", "First update", f"Score of {SCORE}", "Last update", "Last score"]
    rows = [[name, *_run_cells(run)] for name, run in runs.items()]
    return markdown([*header, "Steps a second"], rows)


def _speeds(data: Data) -> str:
    found = {"All": data["speed"]} if absence(data["speed"]) else dict(data["speed"])
    found[f"{_USUAL}, with `{GRAPH_FLAGS}`"] = _within(data["graphs"], _USUAL)
    rows = [
        [name, spread(run), rounded(run.get("memory_mb"), " MB")] for name, run in found.items()
    ]
    return markdown(["The car's environments", "Steps a second", "Memory a device"], rows)


def _against_flax(data: Data) -> dict[str, tuple[Measurement, Measurement]]:
    if absence(found := data["flax"]):
        return {"All": (found, found)}
    return {envs: (_within(found["ours"], envs), peer) for envs, peer in found["peer"].items()}


def _flax(data: Data) -> str:
    rows = [
        [envs, spread(ours), spread(peer), rounded(speed_up(ours, peer), "×")]
        for envs, (ours, peer) in _against_flax(data).items()
    ]
    header = ["The reference workload's environments", "rwojax", "Flax scan", "Our lead"]
    return markdown(header, rows)


def _kernels(data: Data) -> str:
    run = _within(data["speed"], _USUAL)
    profile = _within(run, "profile")
    rows = [
        [f"`{name[:60]}`", rounded(calls), rounded(seconds * 1e6, " µs")]
        for name, calls, seconds in profile.get("kernels", [])
    ]
    header = ["The largest kernels of the car's update", "Launches", "Their time"]
    return markdown(header, rows or [[absence(profile), BLANK, BLANK]])


def checks(data: Data) -> list[Check]:
    usual = _within(data["speed"], _USUAL)
    leads = [speed_up(*pair) for pair in _against_flax(data).values()]
    warm = _within(data["starts"], "warm")
    seconds, flaw = _seconds_to_score(warm), ""
    if seconds is None and not absence(warm):
        seconds, flaw = warm["rows"][-1]["seconds"], "the run ended below that score"
    return [
        Check("Gap in weights", data["agreement"].get("weight_gap"), 0.001, False),
        Check(
            "Steps a second", None if absence(usual) else median(usual), 20_000_000, True, unit=""
        ),
        Check("Lead over the Flax scan, at its widest", leads[-1], 2, True),
        Check(f"The car at {SCORE}, from a warm start", seconds, 10, False, flaw, " s"),
    ]


def text(record: Record) -> str:
    if not record:
        return UNMEASURED
    unmeasured: Any = {"data": {"skipped": "not measured yet"}}
    data = {name: record.get(name, unmeasured)["data"] for name in PARTS}
    rehearsed = any(entry["quick"] for entry in record.values())
    tables: tuple[Callable[[Data], str], ...] = _agreement, _runs, _speeds, _flax, _kernels
    found = [report.machine(record), report.goals([(each, rehearsed) for each in checks(data)])]
    return "\n\n".join([REHEARSAL] * rehearsed + found + [table(data) for table in tables])

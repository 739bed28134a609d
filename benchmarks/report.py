"""A record's tables and plots."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from benchmarks.figures import Check, absence, rounded
from benchmarks.record import Record
from benchmarks.sections import SECTIONS
from rwojax.reporting.tables import markdown

SMOKE = "Smoke sizes (--quick): these figures only show that the suite runs."


def _hardware(entry: dict[str, Any]) -> str:
    hardware = entry["hardware"]
    devices = f"{len(hardware['devices'])} × {hardware['devices'][0]}"
    return f"{hardware['processor']}, {hardware['cores']} cores; JAX devices: {devices}"


def _versions(data: Any) -> set[str]:
    """Every package version that is named anywhere in `data`."""
    if not isinstance(data, dict):
        return set()
    named = {f"{package} {version}" for package, version in data.get("versions", {}).items()}
    return named.union(*map(_versions, data.values()))


def machine(record: Record) -> str:
    entries = record.values()
    rows = [
        ["Hardware", "; ".join(sorted(set(map(_hardware, entries))))],
        ["Versions", ", ".join(sorted(_versions(record)))],
        ["Commit", ", ".join(sorted({entry.get("commit") or "unknown" for entry in entries}))],
        ["Date", ", ".join(sorted({entry["started"][:10] for entry in entries}))],
        ["Time taken", rounded(sum(entry["seconds"] for entry in entries) / 60, " min")],
    ]
    return markdown(["Measured with", ""], rows)


def goals(checks: Sequence[tuple[Check, bool]]) -> str:
    """Each check comes with whether it was measured at smoke sizes."""
    rows = []
    for check, quick in checks:
        goal = f"{'at least' if check.at_least else 'at most'} {check.bound:,}{check.unit}"
        verdict = "not judged" if quick else check.verdict
        rows.append([check.claim, goal, rounded(check.value, check.unit), verdict])
    return markdown(["Figure", "Goal", "Measured", "Verdict"], rows)


def tables(record: Record) -> dict[str, str]:
    """By name: the machine, each section that the record holds, and the goals."""
    found, checks = {"machine": machine(record)}, []
    for name, section in SECTIONS.items():
        if name not in record:
            continue
        data = record[name]["data"]
        found[name] = absence(data) or section.table(data)
        if not absence(data):
            checks += [(check, record[name]["quick"]) for check in section.checks(data)]
    return found | {"goals": goals(checks)}


def text(record: Record) -> str:
    parts = [f"## {name}\n\n{table}" for name, table in tables(record).items()]
    quick = any(entry["quick"] for entry in record.values())
    return "\n\n".join([SMOKE, *parts, SMOKE] if quick else parts)


def save_plots(record: Record, path: Path) -> None:
    """Draw each section that has a plot, beside the record's file at `path`."""
    for name, entry in record.items():
        plot = path.with_name(f"{path.stem}-{name}.png")
        if absence(entry["data"]):
            plot.unlink(missing_ok=True)  # it would show results that the record no longer holds
        elif draw := getattr(SECTIONS.get(name), "draw", None):
            figure = Figure(figsize=(10, 3.6), dpi=100, layout="constrained")
            draw(entry["data"], figure)
            caption = f"{_hardware(entry)}; jax {entry['versions']['jax']}"
            figure.suptitle(f"{SMOKE}\n{caption}" if entry["quick"] else caption, fontsize="small")
            figure.savefig(plot)

"""The kernel launches of a whole run with thousands of environments, compiled for a GPU."""

from typing import Any

from benchmarks import h100
from benchmarks.figures import BLANK, Check, Measurement, absence, rounded
from benchmarks.sections.time_to_score import tasks
from benchmarks.session import Session
from rwojax.config.sizes import ACCELERATOR_ENVS
from rwojax.reporting.tables import markdown

_ROLLED = "car, with no loop unrolled"


def measure(session: Session) -> dict[str, Any]:
    plugin = session.peer_environments[h100.NAME]
    has_gpu = session.hardware["platform"] == "gpu"
    if not (has_gpu or h100.is_installed(plugin)):
        return {"skipped": f"run `python -m benchmarks --setup {h100.NAME}`"}

    def counted(task: str, unrolled: bool = True) -> Measurement:
        settings = {"task": task, "envs": ACCELERATOR_ENVS}
        folder = "" if has_gpu else str(plugin.absolute())
        return session.measure("gpu_program", settings=settings, plugin=folder, unrolled=unrolled)

    data = {task: counted(task) for task in tasks(session)}
    return data if session.quick else data | {_ROLLED: counted("car", unrolled=False)}


def _in_all(run: Measurement) -> int:
    training = run["updates"] * run["update"]["launches"]
    return training + run["validations"] * run["validation"]["launches"]


def table(data: dict[str, Any]) -> str:
    rows = []
    for name, run in data.items():
        cells = [absence(run), *[BLANK] * 5]
        if not absence(run):
            update, validation = run["update"], run["validation"]
            cells = [
                f"{run['updates']} × {update['launches']:,}",
                f"{run['validations']} × {validation['launches']:,}",
                f"{_in_all(run):,}",
                rounded(run["steps"] / _in_all(run)),
                f"{update['waits']}, {validation['waits']}",
                rounded(update["compile_seconds"] + validation["compile_seconds"], " s"),
            ]
        rows.append([name, *cells])
    header = ["Run", "Updates × launches", "Validations × launches", "Launches in all"]
    return markdown([*header, "Steps a launch", "Waits in each", "Compiling"], rows)


def checks(data: dict[str, Any]) -> list[Check]:
    counted = {name: run for name, run in data.items() if not absence(run)}
    car = _in_all(counted["car"]) if "car" in counted else None
    waits = max((run["update"]["waits"] for run in counted.values()), default=None)
    return [
        Check("GPU launches in the car's run", car, 1_000_000, False, unit=""),
        Check("Waits for the host in an update, at worst", waits, 2, False, unit=""),
    ]

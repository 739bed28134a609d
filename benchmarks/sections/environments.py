"""Environment steps alone: our car against Box2D, our cartpole against dm_control and MJX."""

from typing import Any

from matplotlib.figure import Figure

from benchmarks.charts import draw_rates
from benchmarks.figures import BLANK, Check, Measurement, fastest, rounded, speed_up, spread
from benchmarks.peers import missing_extras
from benchmarks.session import Session
from rwojax.reporting.tables import markdown

OURS, BOX2D, MJX = "rwojax", "Box2D, drawing off", "MJX"


def measure(session: Session) -> dict[str, Any]:
    """Measurements by task, then simulator, then batch size."""
    # Each size is compiled anew, which for MJX takes far longer than timing it.
    batches = [512, 4096] if session.on_cpu else [4096, 32_768, 262_144]
    batches = batches[:1] if session.quick else batches

    def run(worker: str, needs: tuple[str, ...], **arguments: Any) -> dict[str, Measurement]:
        if advice := missing_extras(*needs):
            return {"any": {"skipped": advice}}
        result = session.measure(worker, rounds=session.rounds, **arguments)
        return result.get("by_batch", {"1": result})

    def batched(simulator: str, task: str, *needs: str) -> dict[str, Measurement]:
        return run("batched_steps", needs, simulator=simulator, task=task, batches=batches)

    def box2d(steps: int, drawing: bool) -> dict[str, Measurement]:
        return run("host_steps", ("box2d",), task="car", steps=steps, drawing=drawing)

    return {
        "car": {
            OURS: batched(OURS, "car"),
            BOX2D: box2d(500, drawing=False),
            "Box2D, drawing on": box2d(60, drawing=True),
        },
        "cartpole": {
            OURS: batched(OURS, "cartpole"),
            MJX: batched("mjx", "cartpole", "dm-control", "mujoco-mjx"),
            "dm_control": run("host_steps", ("dm-control",), task="cartpole", steps=1000),
        },
    }


def _lead(simulators: dict[str, Any], peer: str) -> float | None:
    return speed_up(fastest(simulators[OURS]), fastest(simulators[peer]))


def table(data: dict[str, Any]) -> str:
    rows = []
    for task, simulators in data.items():
        for name, by_batch in simulators.items():
            best = fastest(by_batch)
            batch = f"{int(best['setting']):,}" if "setting" in best else BLANK
            lead = rounded(None if name == OURS else _lead(simulators, name), "×")
            compiling = rounded(best.get("compile_seconds"), " s")
            rows.append([task, name, batch, spread(best), lead, compiling])
    header = ["Task", "Simulator", "Best batch", "Steps a second", "rwojax's lead", "Compiling"]
    return markdown(header, rows)


def checks(data: dict[str, Any]) -> list[Check]:
    return [
        Check(f"Car steps over {BOX2D}", _lead(data["car"], BOX2D), 200, True),
        Check(f"Cartpole steps over {MJX}", _lead(data["cartpole"], MJX), 10, True),
    ]


def draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_figheight(3)
    for axes, (task, simulators) in zip(figure.subplots(1, 2), data.items(), strict=True):
        draw_rates(axes, {name: fastest(each) for name, each in simulators.items()}, log=True)
        axes.set_title(task)

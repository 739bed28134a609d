"""The shipped policies behind sensors that they are not told about."""

from typing import Any

from rwojax.experiments import charts
from rwojax.experiments.paper import SIMULATORS, TASKS
from rwojax.experiments.plan import Experiment, Scale


def drawn_sensor(task: str) -> dict[str, Any]:
    """What `<task>-robust` was trained behind."""
    noise = 0.005 if task == "cartpole" else 0.02
    scale = {"reward_gain": "0.9..1.1", "reward_offset": "-0.03..0.03"}
    return scale | {"reward_delay": "0..3", "reward_noise": f"0..{noise}"}


def sensors(at: Scale) -> Experiment:
    table = {}
    for name, (task, target, episodes) in at.some(list(SIMULATORS.items())):
        drawn = drawn_sensor(task)
        table[name] = {
            "Plain, drawn sensor": at.scores(task, episodes, target=target, **drawn),
            "Robust, drawn sensor": at.scores(f"{task}-robust", episodes, target=target, **drawn),
            "Robust, perfect sensor": at.scores(f"{task}-robust", episodes, target=target),
        }
    return Experiment("A sensor that each episode draws", "Task", table, charts.bars)


def _against(at: Scale, setting: str, values: list[float], corner: str) -> Experiment:
    table = {
        str(value): {
            f"`{task}-robust`": at.scores(f"{task}-robust", 100, **{setting: value})
            for task in at.some(list(TASKS.values()))
        }
        for value in at.some(values)
    }
    return Experiment(f"Robust policies against {corner.lower()}", corner, table, charts.panels)


def gain(at: Scale) -> Experiment:
    return _against(at, "reward_gain", [0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3], "Gain")


def delay(at: Scale) -> Experiment:
    return _against(at, "reward_delay", [0, 1, 2, 3, 4, 6, 10], "Delay")

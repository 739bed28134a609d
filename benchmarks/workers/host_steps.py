"""Time a host simulator's own `step`, with no wrapper around it. Its resets are not timed."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workers.actions import random_actions
from benchmarks.workers.timing import serve, versions


class Simulator(NamedTuple):
    reset: Callable[[], Any]
    step: Callable[[np.ndarray], Any]
    versions: dict[str, str]


def _box2d(drawing: bool) -> Simulator:
    from gymnasium.envs.box2d.car_racing import CarRacing

    env: Any = CarRacing()
    if not drawing:
        env._render = lambda mode: None  # Gymnasium has no switch for it
    env.reset(seed=0)
    return Simulator(env.reset, env.step, versions("gymnasium", "box2d"))


def _dm_control() -> Simulator:
    from dm_control import suite

    env = suite.load("cartpole", "balance", task_kwargs={"random": 0})
    return Simulator(env.reset, env.step, versions("dm-control", "mujoco"))


def measure(task: str, steps: int, rounds: int, drawing: bool = False) -> dict[str, Any]:
    """A round is the first `steps` of an episode. One more comes first, to warm up."""
    simulator = _box2d(drawing) if task == "car" else _dm_control()
    rates = []
    for actions in random_actions(task, (1 + rounds, steps)):
        simulator.reset()
        started = time.perf_counter()
        for action in actions:
            simulator.step(action)
        rates.append(steps / (time.perf_counter() - started))
    return {"rates": rates[1:], "versions": simulator.versions}


if __name__ == "__main__":
    serve(measure)

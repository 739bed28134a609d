"""The Stretch robot in buildings: students in MuJoCo, and the paper's Fig. 6 in Habitat-Sim."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rwojax.api.load_policy import load_policy
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.seeds import episode_seeds
from rwojax.evaluation import host_episodes, targets
from rwojax.experiments import charts
from rwojax.experiments.lab import Lab
from rwojax.experiments.plan import Cell, Experiment, Run, Scale
from rwojax.experiments.results import Results

_ROUTES = 30
_DRAWN_ROUTES, _FILMED_STEP = 4, 60
_TEACHER = "Reward policy"


def _students(at: Scale, target: str, seeds: int = 1, **where: Any) -> list[Run]:
    return at.runs("distill", "car", seeds, target=target, validation_episodes=0, **where)


def stretch(at: Scale) -> Experiment:
    row = {"Teacher": at.scores("car", _ROUTES, target="stretch")}
    for seed, student in enumerate(_students(at, "stretch", 3)):
        row[f"Student, seed {seed}"] = at.scores([student], _ROUTES, target="stretch")
    table = {"Generated plans": row}
    return Experiment("Students on the Stretch in MuJoCo", "Building", table, charts.bars)


def _buildings(scenes: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """The settings of each row."""
    rows: dict[str, dict[str, Any]] = {"Generated plans": {}}
    for path in scenes:
        if (name := Path(path).stem) in rows:
            raise InputError(f"Two scenes are named {name}. Rename one.")
        rows[name] = {"map" if Path(path).suffix.lower() in (".yaml", ".yml") else "scene": path}
    return rows


def habitat_version(scenes: tuple[str, ...]) -> str:
    """It opens each building, so that a bad one is refused before any training."""
    for path in scenes:
        if not Path(path).is_file():
            raise InputError(f"The scene {path} is missing.")
    task = load_policy("car").task
    for where in _buildings(scenes).values():
        with contextlib.closing(targets.open_target("habitat", task, where, "reward")) as env:
            version = env.get_wrapper_attr("version")
    return version


def habitat(at: Scale) -> Experiment:
    """The last student learns in the first scene, so the others are new to it."""
    buildings = _buildings(at.scenes)
    drivers: dict[str, Any] = {
        _TEACHER: "car",
        "Student from MuJoCo": _students(at, "stretch"),
        "Student from Habitat's generated plans": _students(at, "habitat"),
    }
    for name, where in list(buildings.items())[1:2]:
        drivers[f"Student from {name}"] = _students(at, "habitat", **where)
    table: dict[str, dict[str, Cell]] = {
        name: {
            column: at.scores(driver, _ROUTES, target="habitat", **where)
            for column, driver in drivers.items()
        }
        for name, where in buildings.items()
    }
    return Experiment("Fig. 6: a Stretch in Habitat-Sim", "Building", table, _routes_driven)


def _routes_driven(results: Results, lab: Lab) -> Figure:
    """For each building, a frame of the reward policy's first route, and a plan of a few."""
    figure = charts.titled(results, max(2.6 * len(results["table"]), 5), 5.8)
    grid = figure.subplots(2, len(results["table"]), squeeze=False)
    for (name, row), (above, below) in zip(results["table"].items(), grid.T, strict=True):
        above.set_title(name, parse_math=False, fontsize="medium")
        _drive(row[_TEACHER][0]["score"]["settings"], above, below)
        above.set_axis_off()
    grid[1, 0].set_ylabel("metres")
    figure.supxlabel("orange: the route; blue: the robot's path, from the dot", fontsize="medium")
    return figure


def _drive(where: dict[str, str], picture: Axes, plan: Axes) -> None:
    policy = load_policy("car")
    env = targets.open_target("habitat", policy.task, where, policy.observe, film=True)
    robot: Any = env.unwrapped
    path: list[tuple[float, float]] = []

    def follow(step: int) -> None:
        path.append(robot.pose[:2])
        if step == _FILMED_STEP and not picture.images:
            picture.imshow(robot.render())

    first_floor = None
    with contextlib.closing(env):
        for seed in episode_seeds(0, _DRAWN_ROUTES if where else 1).tolist():
            path.clear()
            host_episodes.play(env, policy, Conditions(), seed, follow)
            first_floor = first_floor or robot.plan
            if robot.plan is first_floor:
                plan.plot(*robot.route.T, color="orange", linewidth=3)
                plan.plot(*np.transpose(path), "C0o-", markevery=[0], linewidth=1, markersize=4)
    assert first_floor is not None
    height, width = np.multiply(first_floor.cells.shape, first_floor.resolution)
    shades: Any = {"cmap": "gray", "vmin": -1.5, "vmax": 1}
    plan.imshow(first_floor.free, origin="lower", extent=(0, width, 0, height), **shades)

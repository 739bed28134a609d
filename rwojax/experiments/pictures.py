"""The figures that show what the targets look like."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rwojax.api.load_policy import load_policy
from rwojax.core.conditions import Conditions
from rwojax.core.seeds import episode_seeds
from rwojax.evaluation import host_episodes, targets
from rwojax.experiments.charts import titled
from rwojax.experiments.lab import Lab
from rwojax.experiments.results import Results
from rwojax.policies.controller import Controller
from rwojax.policies.vision_file import load_student

_STRIP_STEPS = range(100, 700, 100)


def _frames(
    policy: Controller, target: str, steps: Sequence[int], **options: Any
) -> dict[int, np.ndarray]:
    """Video frames from the first evaluation episode, at those of `steps` that it reaches."""
    frames = {}
    env = targets.open_target(target, policy.task, options, policy.observe, film=True)

    def film(step: int) -> None:
        if step in steps:
            frames[step] = np.asarray(env.render())

    with contextlib.closing(env), targets.missing_parts_reported():
        host_episodes.play(env, policy, Conditions(), int(episode_seeds(0, 1)[0]), film)
    return frames


def _gallery(results: Results, rows: Mapping[str, Mapping[str, np.ndarray | None]]) -> Figure:
    width = len(next(iter(rows.values())))
    figure = titled(results, max(1.7 * width + 0.4, 6), 1.8 * len(rows) + 0.6)
    grid = figure.subplots(len(rows), width, squeeze=False)
    for line, (name, pictures) in zip(grid, rows.items(), strict=True):
        line[0].set_ylabel(name)
        for axes, (caption, picture) in zip(line, pictures.items(), strict=True):
            axes.set(xticks=[], yticks=[], title=caption if axes in grid[0] else "")
            if picture is not None:
                axes.imshow(picture)
    return figure


def palettes(results: Results, lab: Lab) -> Figure:
    tasks = {
        name: load_policy(row["Original"][0]["policy"]) for name, row in results["table"].items()
    }

    def picture(policy: Controller, palette: str) -> np.ndarray:
        step = 200 if policy.task.name == "car" else 0
        return _frames(policy, "pixels", [step], palette=palette)[step]

    rows = {
        palette: {name: picture(policy, palette) for name, policy in tasks.items()}
        for palette in ("original", "swapped")
    }
    return _gallery(results, rows)


def strip(results: Results, lab: Lab) -> Figure:
    teacher, student = (row["Return"][0] for row in results["table"].values())
    drives = {
        "teacher, 2D": _frames(load_policy(teacher["policy"]), "pixels", _STRIP_STEPS),
        "student, 3D": _frames(load_student(lab.runs / student["name"]), "car-3d", _STRIP_STEPS),
    }
    rows = {
        name: {f"step {step}": frames.get(step) for step in _STRIP_STEPS}
        for name, frames in drives.items()
    }
    return _gallery(results, rows)

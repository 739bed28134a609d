"""Pointmass: its controller and recipes."""

import re
from typing import Any, ClassVar

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.tasks.pointmass import features, kalman
from rwojax.tasks.pointmass.presets import presets_for
from rwojax.tasks.task import Task, pixels_target

MAX_DIMENSIONS = 64
_PPO_UP_TO = 2  # dimensions; with more, analytic gradients score higher


class PointmassTask(Task):
    env_id = "rwo/Pointmass-v0"
    steps_per_second = 10
    note = "; pointmass-<D>d has D dimensions"
    faulty_recipe = "robust"
    differentiable = features_span_one_step = True
    physics = ("motor",)
    feature_maps = features.FEATURE_MAPS | kalman.FEATURE_MAPS
    reward_baselines: ClassVar = {"trilateration": features.trilateration}
    targets = pixels_target("Pointmass2D-v0")

    def __init__(self, dimensions: int) -> None:
        self.name = "pointmass" if dimensions == 2 else f"pointmass-{dimensions}d"
        self.move_size = dimensions
        self.state_scale = np.ones(dimensions, np.float32)
        self.belief_fields = np.arange(dimensions)
        self.presets = presets_for(dimensions)
        self.default_recipe = "ppo" if dimensions <= _PPO_UP_TO else "analytic"

    @classmethod
    def examples(cls) -> list[Task]:
        return [cls(2), cls(6)]

    @classmethod
    def named(cls, name: str) -> Task | None:
        if not (match := re.fullmatch(r"pointmass(?:-([0-9]{1,9})d)?", name)):
            return None
        dimensions = int(match[1] or 2)
        if not 1 <= dimensions <= MAX_DIMENSIONS:
            raise InputError(f"Pointmass has 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}.")
        return cls(dimensions)

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {"dimensions": self.move_size}

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        return xp.clip(-observation, -1.0, 1.0)

    def tracking_error(self, xp: Namespace, observation: Array) -> Array:
        return xp.sqrt(xp.sum(observation**2, axis=-1) + 1e-12)


TASKS = [PointmassTask]

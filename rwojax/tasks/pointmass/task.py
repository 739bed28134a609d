"""Pointmass: its controller and recipes."""

import re
from typing import Any, ClassVar

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.tasks.features import GENERIC
from rwojax.tasks.pointmass import features, kalman
from rwojax.tasks.task import Recipe, Task, pixels_target

MAX_DIMENSIONS = 64
_FILTERED_FROM = 5  # dimensions, from which the Kalman filter's features win


class PointmassTask(Task):
    env_id = "rwo/Pointmass-v0"
    steps_per_second = 10
    note = "; pointmass-<D>d has D dimensions"
    default_recipe = "analytic"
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
        width = 64 if dimensions <= 16 else 128
        filtered = {"memory_size": width, "hidden_size": width, "dither": 0.1, "dither_final": 0.02}
        self.feature_recipes = {
            GENERIC: {"steps": 1.5e6 * max(dimensions, 2)},
            "pointmass-kalman": filtered | {"steps": 1.5e6 + 5e4 * dimensions},
        }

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

    def large_batch_recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        recipe = super().large_batch_recipe(name, observe, noisy)
        if name == "analytic":  # a round of probes is longer to learn in more dimensions
            return recipe | {"updates": (350 if noisy else 100) * max(self.move_size, 2)}
        return recipe | ({"updates": 60} if observe == "state" else {})

    def _state_recipe(self) -> Recipe:
        return {"steps": 1e6, "window": 16, "envs": 256, "episode_steps": 8, "discount": 0.8}

    def _paper_recipe(self) -> Recipe:
        return {
            "steps": 5e6,
            "window": 32,
            "envs": 256,
            "episode_steps": 32,
            "discount": 0.9,
            "guidance_weight": 0.1,
            "guidance_final": 0.1,
        }

    def _network(self) -> Recipe:
        """Memory must hold a number for each axis, and the history that it was worked out from."""
        width = 64 if self.move_size <= 8 else 96 if self.move_size <= 12 else 128
        return {"memory_size": width, "hidden_size": width, "encoder_size": 0}

    def _for_faults(self) -> Recipe:
        """The law of cosines needs true distances, and finding a sensor's peak takes a while."""
        whole_episodes = {"episode_steps": 100, "steps": 4e6 * max(self.move_size, 2)}
        return {"features": GENERIC, "encoder_size": 32, **whole_episodes}

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        return {
            **self._network(),
            "encoder_size": 32,
            "steps": 1e6 * max(self.move_size, 2),
            "envs": 256,
            "window": 16,
            # In few dimensions the goal is soon found, and what is left to learn is staying there.
            "episode_steps": 64 if self.move_size <= 3 else 20 + 2 * self.move_size,
            "discount": 0.8 if self.move_size <= 3 else 0.9,
            "dither": 0.03,
            "dither_final": 0.02,
        } | (self._for_faults() | {"window": 32, "discount": 0.93} if noisy else {})

    def _analytic_recipe(self, noisy: bool) -> Recipe:
        # A window holds a round of probes and the way home, which is longer in more dimensions.
        window = self.move_size + 8
        recipe = {
            **self._network(),
            "steps": 6e5 * max(self.move_size, 2),
            "envs": 32,
            "window": window,
            "episode_steps": 2 * window,
            "learning_rate": 5e-3,
            "shaping_weight": 0.2,
            "dither": 0.05,
            "dither_final": 0.0,
        }
        if noisy:
            dither = {"dither": 0.1, "dither_final": 0.03}
            return recipe | self._for_faults() | dither | {"envs": 64, "window": window + 15}
        return recipe | (
            {"features": "pointmass-kalman"} if self.move_size >= _FILTERED_FROM else {}
        )


TASKS = [PointmassTask]

"""Fibre coupling, in simulation and on a bench: its sensor, controller and recipes."""

from typing import ClassVar

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.tasks.fibre.features import FEATURE_MAPS
from rwojax.tasks.task import Recipe, Task


class FibreTask(Task):
    name = "fibre"
    env_id = "rwo/Fibre-v0"
    move_size = 4
    state_scale = np.full(4, 2, np.float32)
    belief_fields = np.arange(4)
    steps_per_second = 10
    feature_maps = FEATURE_MAPS
    default_recipe = "analytic"
    differentiable = True
    drawable = False
    physics = ("motor",)
    standard_sensor: ClassVar = {"reward_noise": 0.01}

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        """Straight back to no tilt. A full move is 0.15."""
        return xp.clip(-observation / 0.15, -1.0, 1.0)

    def tracking_error(self, xp: Namespace, observation: Array) -> Array:
        return xp.sqrt(xp.sum(observation**2, axis=-1) + 1e-12)

    def _state_recipe(self) -> Recipe:
        return {"steps": 1e6, "window": 16, "envs": 256, "episode_steps": 16, "discount": 0.8}

    def _paper_recipe(self) -> Recipe:
        return {"steps": 4e6, "window": 32, "episode_steps": 50, "discount": 0.9}

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        return {**self._paper_recipe(), "dither": 0.1, "dither_final": 0.05}

    def _analytic_recipe(self, noisy: bool) -> Recipe:
        sizes = {"steps": 3e6, "envs": 64, "window": 25, "episode_steps": 50}
        return {**sizes, "learning_rate": 5e-3, "shaping_weight": 0.1, "dither": 0.1}


class BenchTask(FibreTask):
    """Like a real bench, it gives training no gradients and no state."""

    name = "fibre-bench"
    env_id = "rwo/FibreBench-v0"
    note = "; fibre with other motors, to fine-tune on"
    default_recipe = "ppo"
    differentiable = False

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        # With no belief loss, it is predicting the power that teaches the memory about the motors.
        blind = {"privileged_critic": False, "belief_weight": 0.0, "value_weight": 200.0}
        return super()._ppo_recipe(noisy) | blind | {"episode_steps": 100}  # or it drifts later


TASKS = [FibreTask, BenchTask]

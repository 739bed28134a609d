"""Cartpole balance and swing-up: their controllers and recipes."""

from typing import Any

import numpy as np

from envs_jax.cartpole_rules import action_penalty
from rwojax.core.arrays import Array, Namespace
from rwojax.tasks.cartpole import robust
from rwojax.tasks.cartpole.features import FEATURE_MAPS
from rwojax.tasks.cartpole.presets import BALANCE, SWINGUP, UPRIGHT_ANGLE
from rwojax.tasks.task import LOOK_AND_PHYSICS, Target, Task, pixels_target

# State feedback on x, sin θ, speed and spin, from LQR on the linearised cartpole.
_BALANCE_GAINS = np.array([0.69, 0, 5.31, 0.77, 1.40], np.float32)


class CartpoleTask(Task):
    name = "cartpole"
    env_id = "rwo/Cartpole-v0"
    move_size = 1
    state_scale = np.array([3, 1, 15, 3, 4], np.float32)
    belief_fields = np.array([0, 2, 3, 4])
    steps_per_second = 100
    presets, faulty_recipe = BALANCE, "robust"
    differentiable = True
    feature_maps = FEATURE_MAPS | robust.FEATURE_MAPS
    delay_finding_features = tuple(robust.FEATURE_MAPS)
    targets = pixels_target("Cartpole2D-v0") | {
        "dm-control": Target(
            "DeepMind Control's own cartpole", "DMCartpole-v0", "dm-control", LOOK_AND_PHYSICS
        )
    }

    def known_factor(self, move: Array) -> Array:
        return action_penalty(move[..., 0])

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        return xp.clip(xp.sum(observation * _BALANCE_GAINS, axis=-1, keepdims=True), -1.0, 1.0)

    def tracking_error(self, xp: Namespace, observation: Array) -> Array:
        return xp.abs(xp.arctan2(observation[..., 2], observation[..., 1]))

    def held(self, xp: Namespace, observation: Array) -> dict[str, Array]:
        return {"upright": self.tracking_error(xp, observation) < UPRIGHT_ANGLE}


class SwingupTask(CartpoleTask):
    name = "cartpole-swingup"
    env_id = "rwo/CartpoleSwingup-v0"
    state_scale = np.array([1, 1, 2, 0.7, 0.4], np.float32)
    belief_fields = np.arange(5)
    presets, faulty_recipe = SWINGUP, ""

    @property
    def target_kwargs(self) -> dict[str, Any]:
        return {"swingup": True}

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        """Pump energy into the pole until it would just reach the top, then balance it."""
        x, cos, _, speed, spin = (observation[..., field, None] for field in range(5))
        surplus = 0.0351 * spin**2 + cos - 1  # in units of the pole's weight × half length
        pump = xp.clip(4 * (surplus - 0.1) * spin * cos, -0.7, 0.7) - 0.3 * x - 0.2 * speed
        kick = 0.5 * (surplus < -1.98)
        swing = xp.clip(pump + kick, -1.0, 1.0)
        return xp.where(cos > 0.85, super().scripted(xp, observation), swing)

    def held(self, xp: Namespace, observation: Array) -> dict[str, Array]:
        return {}


TASKS = [CartpoleTask, SwingupTask]

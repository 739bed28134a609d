"""Cartpole balance and swing-up: their controllers and recipes."""

from typing import Any

import numpy as np

from envs_jax.arrays import Array, Namespace
from envs_jax.cartpole_rules import action_penalty
from rwojax.tasks.cartpole import robust
from rwojax.tasks.cartpole.features import FEATURE_MAPS
from rwojax.tasks.task import LOOK_AND_PHYSICS, Recipe, Target, Task, pixels_target

UPRIGHT_ANGLE = 0.5

# State feedback on x, sin θ, speed and spin, from LQR on the linearised cartpole.
_BALANCE_GAINS = np.array([0.69, 0, 5.31, 0.77, 1.40], np.float32)


class CartpoleTask(Task):
    name = "cartpole"
    env_id = "rwo/Cartpole-v0"
    move_size = 1
    state_scale = np.array([3, 1, 15, 3, 4], np.float32)
    belief_fields = np.array([0, 2, 3, 4])
    steps_per_second = 100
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

    def large_batch_recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        recipe = super().large_batch_recipe(name, observe, noisy)
        if observe == "state":
            return recipe | {"updates": 80, "learning_rate": 5e-3}
        if name == "ppo":
            sizes = {"minibatches": 8 if noisy else 4, "updates": 300 if noisy else 260}
            return recipe | sizes | {"learning_rate": 8e-3}
        return recipe

    def _state_recipe(self) -> Recipe:
        # On its own, PPO drops the pole in some episodes of most seeds, which would be too weak a
        # baseline. Guidance by the LQR mends that.
        guided = {"guidance_weight": 30.0, "guidance_final": 30.0, "value_weight": 10.0}
        # Here Adam ends higher than SOAP.
        return {"steps": 1.5e6, "cutoff": UPRIGHT_ANGLE, "optimiser": "adam", **guided}

    def _paper_recipe(self) -> Recipe:
        return {
            "steps": 2.6e7,
            "cutoff": UPRIGHT_ANGLE,
            # One step's push barely moves the reward, beside its own action penalty.
            "action_repeat": 4,
            "window": 32,
            "epochs": 1,
            "minibatches": 4,
            "guidance_weight": 30.0,
            "guidance_final": 30.0,
            "learned_noise": 0.0,
            "dither": 0.15,
            "dither_final": 0.1,
        }

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        imitation = {
            "cutoff": UPRIGHT_ANGLE,
            "epochs": 1,
            "minibatches": 4,
            "imitation_share": 1.0,
            "guidance_weight": 10.0,
            "guidance_final": 10.0,
            "learned_noise": 0.0,
            "dither": 0.15,
        }
        recipe = imitation | {"steps": 5e6, "learning_rate": 4e-3, "dither_final": 0.07}
        # The sway costs its square in action penalty, so it is as small as keeps the pole up.
        swaying = {"features": "cartpole-robust", "sway": 0.45, "dither": 0.1, "dither_final": 0.05}
        return recipe | swaying | {"steps": 1e7} if noisy else recipe

    def _analytic_recipe(self, noisy: bool) -> Recipe:
        return {"steps": 6e6, "envs": 32, "cutoff": UPRIGHT_ANGLE, "dither": 0.1}


class SwingupTask(CartpoleTask):
    name = "cartpole-swingup"
    env_id = "rwo/CartpoleSwingup-v0"
    state_scale = np.array([1, 1, 2, 0.7, 0.4], np.float32)
    belief_fields = np.arange(5)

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

    def large_batch_recipe(self, name: str, observe: str, noisy: bool) -> Recipe:
        return Task.large_batch_recipe(self, name, observe, noisy)

    def _state_recipe(self) -> Recipe:
        return {"steps": 4e6, "episode_steps": 500}

    def _paper_recipe(self) -> Recipe:
        return {"steps": 6e6, "episode_steps": 500}

    def _ppo_recipe(self, noisy: bool) -> Recipe:
        return {
            **self._paper_recipe(),
            "guidance_weight": 3.0,
            "guidance_final": 1.0,
            "dither": 0.1,
        }

    def _analytic_recipe(self, noisy: bool) -> Recipe:
        return {**super()._analytic_recipe(noisy), "cutoff": 0.0}


TASKS = [CartpoleTask, SwingupTask]

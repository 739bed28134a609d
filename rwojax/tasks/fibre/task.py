"""Fibre coupling, in simulation and on a bench: its sensor, controller and recipes."""

from typing import ClassVar

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.tasks.fibre.features import FEATURE_MAPS
from rwojax.tasks.presets import ANALYTIC, PAPER, PPO, STATE, Preset
from rwojax.tasks.task import Task

_SHORT = {"steps": 4e6, "window": 32, "episode_steps": 50, "discount": 0.9}
_PPO = {**PPO, **_SHORT, "features": "fibre", "dither": 0.1, "dither_final": 0.05}
_ANALYTIC = {"features": "fibre", "steps": 5e6, "envs": 64, "window": 25, "episode_steps": 75}
_ANALYTIC |= {"learning_rate": 5e-3, "shaping_weight": 0.1, "dither": 0.1}
_ANALYTIC |= {"reward_outage": 0.3}  # or a blocked beam would send the policy to the end stops
_STATE = {"steps": 1e6, "window": 16, "envs": 256, "episode_steps": 16, "discount": 0.8}
_PRESETS = {
    "analytic": Preset({**ANALYTIC, **_ANALYTIC}, large={"updates": 400, "episode_steps": 50}),
    "ppo": Preset(_PPO),
    "paper": Preset({**PAPER, **_SHORT}),
    "state": Preset({**STATE, **_STATE}),
}
# With no belief loss, the critic's prediction of the power teaches the memory about the motors.
_BLIND = {"privileged_critic": False, "belief_weight": 0.0, "value_weight": 200.0}
_BENCH_PRESETS = {
    # with shorter episodes, the policy drifts late in a run
    "ppo": Preset(_PPO | _BLIND | {"episode_steps": 100}),
    **{name: _PRESETS[name] for name in ("paper", "state")},
}


class FibreTask(Task):
    name = "fibre"
    env_id = "rwo/Fibre-v0"
    move_size = 4
    state_scale = np.full(4, 2, np.float32)
    belief_fields = np.arange(4)
    steps_per_second = 10
    feature_maps = FEATURE_MAPS
    presets, default_recipe = _PRESETS, "analytic"
    differentiable = True
    drawable = False
    faint_share = 2e-3  # a fifth of the meter's noise
    physics = ("motor",)
    standard_sensor: ClassVar = {"reward_noise": 0.01}

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        """Straight back to no tilt. A full move is 0.15."""
        return xp.clip(-observation / 0.15, -1.0, 1.0)

    def tracking_error(self, xp: Namespace, observation: Array) -> Array:
        return xp.sqrt(xp.sum(observation**2, axis=-1) + 1e-12)


class BenchTask(FibreTask):
    """Like a real bench, it gives training no gradients and no state."""

    name = "fibre-bench"
    env_id = "rwo/FibreBench-v0"
    note = "; fibre with other motors, to fine-tune on"
    presets, default_recipe = _BENCH_PRESETS, "ppo"
    differentiable = False


TASKS = [FibreTask, BenchTask]

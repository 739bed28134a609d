"""Random instruments: their sizes, their coach and their recipes."""

import re
from typing import Any, ClassVar

import numpy as np

from envs_jax import landscape_shape as shapes
from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.tasks.presets import SHARED, STATE, Preset
from rwojax.tasks.task import Coach, Task

# The number of axes of each update, in turn. Each size compiles separately; large sizes are slow.
_TURNS = 2, 5, 8, 3, 16, 1, 5, 8, 3, 32
_SCORED_AXES = 5  # of `landscapes` itself, when it is validated or evaluated

_PPO = {
    **SHARED,
    "axis_embedding": 0,
    "learned_noise": 0.5,
    "privileged_critic": True,
    "steps": 50e6,
    "envs": 64,
    "window": 24,
    "reset_interval": 24,
    "epochs": 1,
    "minibatches": 1,
    "learning_rate": 1.5e-3,
    "discount": 0.97,
    "gae_lambda": 0.7,
    "ppo_weight": 0.3,
    "value_weight": 30.0,
    "guidance_weight": 30.0,
    "guidance_final": 30.0,
    "validation_episodes": 256,
}
_PRESETS = {
    "ppo": Preset(_PPO, large={"updates": 3000, "minibatches": 4, "learning_rate": 3e-3}),
    "state": Preset({**STATE, "guidance_weight": 1.0, "guidance_final": 1.0}),
}


class LandscapesTask(Task):
    """Random instruments. With `axes=0`, a run's updates take several sizes in turn."""

    env_id = "rwo/Landscapes-v0"
    note = "; landscapes-<A>d has A axes"
    steps_per_second = 10
    feature_maps: ClassVar = {}  # type: ignore[misc]
    belief_fields = np.arange(0)
    drawable = False
    physics = ()
    coach = Coach(shapes.quality_after, shapes.misses_after, shapes.SUMMARY_SIZE)

    def __init__(self, axes: int = 0) -> None:
        self.name = f"landscapes-{axes}d" if axes else "landscapes"
        self.move_size = axes or _SCORED_AXES
        self.state_scale = np.ones(shapes.observation_size(self.move_size), np.float32)
        self.presets = _PRESETS if axes else {"ppo": _PRESETS["ppo"]}
        self.turns = () if axes else tuple(f"landscapes-{each}d" for each in _TURNS)

    @classmethod
    def named(cls, name: str) -> Task | None:
        if not (match := re.fullmatch(r"landscapes(?:-([0-9]{1,9})d)?", name)):
            return None
        if match[1] and not 1 <= int(match[1]) <= shapes.MAX_AXES:
            raise InputError(f"A landscape has 1 to {shapes.MAX_AXES} axes, not {match[1]}.")
        return cls(int(match[1] or 0))

    @property
    def env_kwargs(self) -> dict[str, Any]:
        return {"axes": self.move_size}

    def state_preset(self, algorithm: str) -> Preset:
        if self.turns:
            raise InputError(f"A state-based policy needs one size, such as {self.turns[1]}.")
        return super().state_preset(algorithm)

    def scripted(self, xp: Namespace, observation: Array) -> Array:
        return xp.clip(-shapes.offset_in(observation, self.move_size), -1.0, 1.0)


TASKS = [LandscapesTask]

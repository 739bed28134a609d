"""A trained actor, which runs on NumPy alone."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from envs_jax.arrays import Array, Namespace
from rwojax.networks.memories.lstm import Memory, lstm_update
from rwojax.policies.controller import Controller
from rwojax.tasks.task import Task

LAYERS = ("encoder", "gates", "actor", "mean", "log_std")  # as `ActorCritic` names them
SETTINGS = ("dither", "sway", "state_scale")


@dataclasses.dataclass(frozen=True, eq=False)
class Policy(Controller):
    """`agent()` runs it. `provenance` records the command, config and versions that made it.

    `weights` holds `<layer>.kernel` and `<layer>.bias` for the layers that it has, `dither` (the
    floor under its noise), and `sway` for a reward policy or `state_scale` for a state-based one.
    """

    task: Task
    observe: str
    features: str
    weights: Mapping[str, Array] = dataclasses.field(repr=False)
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    path: Path | None = None  # of the file that it was read from

    def _has(self, layer: str) -> bool:
        return f"{layer}.kernel" in self.weights

    def _dense(self, layer: str, inputs: Array) -> Array:
        return inputs @ self.weights[f"{layer}.kernel"] + self.weights[f"{layer}.bias"]

    @property
    def memory_size(self) -> int:
        return len(self.weights["gates.bias"]) // 4 if self._has("gates") else 0

    def blank_memory(self, xp: Namespace) -> Memory:
        return Memory.blank(xp, self.memory_size)

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        features = self.task.feature_map(self.features)
        if self.observe == "reward":
            summary = features.inputs(xp, seen)
        else:
            summary = self.task.centred(seen) * self.weights["state_scale"]
        if self._has("encoder"):
            summary = xp.tanh(self._dense("encoder", summary))
        if self._has("gates"):
            gates = self._dense("gates", xp.concatenate([summary, memory.output], axis=-1))
            memory = lstm_update(xp, memory, gates)
            summary = memory.output
        hidden = xp.tanh(self._dense("actor", summary))
        std = self.weights["dither"]
        if self._has("log_std"):
            std = std + xp.exp(xp.minimum(self._dense("log_std", hidden), 0.0))
        sample = self._dense("mean", hidden) + std * noise
        if self.observe == "state":
            return memory, xp.clip(sample, -1.0, 1.0)
        return memory, features.move(xp, seen, sample, self.weights["sway"])

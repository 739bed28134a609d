"""A trained actor, which runs on NumPy alone."""

import dataclasses
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.networks.actor import Actor
from rwojax.policies.action_repeat import Held
from rwojax.policies.controller import Controller
from rwojax.tasks.task import Task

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
    action_repeat: int = 1  # the steps for which it holds each move

    @property
    def memory_size(self) -> int:
        return Actor(np, self.weights).memory_size

    def initial_memory(self, xp: Namespace, batch: tuple[int, ...] = ()) -> Any:
        memory = Actor(xp, self.weights).initial_memory(batch)
        if (features := self.task.feature_map(self.features)).tracker:
            memory = memory, features.initial_summary(xp, self.task.move_size, batch)
        if self.action_repeat == 1:
            return memory
        return Held.initial(xp, self.task.move_size, memory, batch)

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        decide = functools.partial(self._decide, xp, noise)
        if self.action_repeat == 1:
            return decide(memory, seen)
        held = memory.after(xp, self.action_repeat, seen, decide)
        return held, held.move

    def _decide(self, xp: Namespace, noise: Array, memory: Any, seen: Any) -> tuple[Any, Array]:
        actor, features = Actor(xp, self.weights), self.task.feature_map(self.features)
        memory, summary = memory if features.tracker else (memory, None)
        if self.observe == "reward":
            summary, inputs = features.step(xp, summary, seen)
        else:
            inputs = self.task.centred(seen) * self.weights["state_scale"]
        memory, hidden = actor.step(memory, inputs)
        memory = (memory, summary) if features.tracker else memory
        mean, std = actor.gaussian(hidden, self.weights["dither"])
        if self.observe == "state":
            return memory, xp.clip(mean + std * noise, -1.0, 1.0)
        return memory, features.move(xp, seen, mean + std * noise, self.weights["sway"])

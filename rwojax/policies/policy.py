"""A trained policy. With a built-in network, a policy runs on NumPy alone."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conditions import OwnParameters
from rwojax.core.settings import checked
from rwojax.core.trees import leaves
from rwojax.networks.actor import Actor
from rwojax.networks.shared import SharedActor, is_shared
from rwojax.policies.action_repeat import Held
from rwojax.policies.controller import Controller
from rwojax.policies.readings import Readings
from rwojax.tasks.differences import DIFFERENCES
from rwojax.tasks.task import Task

SETTINGS = ("dither", "sway", "state_scale")


@dataclasses.dataclass(frozen=True, eq=False)
class Policy(Controller):
    """A trained policy, as `train` and `load_policy` return it. Call `agent()` to run it.

    A policy with a built-in network needs only NumPy. A policy with your own memory or network runs
    that part in JAX, even when the caller passes NumPy arrays.

    Attributes:
        task: The task that the policy was trained on.
        observe: `"reward"` for a reward-only policy, or `"state"` for a state-based policy.
        features: The name of the features that the policy computes from rewards and actions.
        weights: The arrays, by name. Each layer has `<layer>.kernel` and `<layer>.bias`. `dither`
            is the floor of the probing noise. A reward policy also has `sway`, and a state-based
            policy has `state_scale`.
        provenance: The command, the settings and the package versions that made the policy.
        path: The file that the policy was read from, or None.
        action_repeat: The number of steps for which the policy holds each action.
        own: Your own memory or network, or None for a built-in network.
    """

    task: Task
    observe: str
    features: str
    weights: Mapping[str, Array] = dataclasses.field(repr=False)
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    path: Path | None = None
    action_repeat: int = 1
    own: Any = dataclasses.field(default=None, repr=False)  # from `networks.own`

    def actor(self, xp: Namespace) -> Any:
        """Bind the policy's network to its weights.

        Args:
            xp: The array module, `numpy` or `jax.numpy`.

        Returns:
            The network, which computes with `xp`.
        """
        if is_shared(self.weights):
            return SharedActor(xp, self.weights, self.task.move_size)
        return (self.own.actor if self.own else Actor)(xp, self.weights, self.task.choices)

    @property
    def memory_size(self) -> int:
        """The size of the recurrent memory, or 0 for a policy with no memory."""
        if self.own:
            return self.own.size if leaves(self.actor(np).initial_memory()) else 0
        return self.actor(np).memory_size

    @functools.cached_property
    def readings(self) -> Readings | None:  # type: ignore[override]
        """The range of readings seen in training, or None if the policy accepts any units."""
        if self.features == DIFFERENCES:
            return None
        return Readings.of(self.task, self.provenance)

    @property
    def parameters(self) -> dict[str, Any]:
        """The environment's parameters in training, which the setting `env` gave."""
        config = self.provenance.get("config")
        stored = {"env": config.get("env", {})} if isinstance(config, dict) else {"env": {}}
        return checked(OwnParameters, stored)["env"]

    def initial_memory(self, xp: Namespace, batch: tuple[int, ...] = ()) -> Any:
        memory = self.actor(xp).initial_memory(batch)
        if (features := self.task.feature_map(self.features)).tracker:
            memory = memory, features.initial_summary(xp, self.task.move_size, batch)
        if self.action_repeat == 1:
            return memory
        return Held.initial(xp, self.task.move_size, memory, batch)

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        if self.own and xp is np:
            return self._compiled_act(memory, seen, noise)
        decide = functools.partial(self._decide, xp, noise)
        if self.action_repeat == 1:
            return decide(memory, seen)
        held = memory.after(xp, self.action_repeat, seen, decide)
        return held, held.move

    @functools.cached_property
    def _compiled_act(self) -> Callable:
        return self.own.for_numpy(self.act)

    def _decide(self, xp: Namespace, noise: Array, memory: Any, seen: Any) -> tuple[Any, Array]:
        actor, features = self.actor(xp), self.task.feature_map(self.features)
        memory, summary = memory if features.tracker else (memory, None)
        if self.observe == "reward":
            summary, inputs = features.step(xp, summary, seen)
        else:
            inputs = self.task.centred(seen) * self.weights["state_scale"]
        memory, hidden = actor.step(memory, inputs)
        memory = (memory, summary) if features.tracker else memory
        distribution = actor.distribution(hidden)
        if self.observe == "state":
            return memory, xp.clip(distribution.mode(xp), -1.0, 1.0)
        sample = distribution.dithered(self.weights["dither"]).sample(xp, noise)
        return memory, features.move(xp, seen, sample, self.weights["sway"])


def weights_digest(weights: Mapping[str, Any]) -> str:
    """Return the SHA-256 of `weights`, by which a stored run or log knows its policy."""
    arrays = (weights[name].tobytes() for name in sorted(weights))
    return hashlib.sha256(b"".join(arrays)).hexdigest()

"""Trained CNN-LSTMs, which run on NumPy alone: students, which act, and estimators, which read."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.networks.memories.lstm import Memory, lstm_update
from rwojax.networks.vision import CONVOLUTIONS, Sight, see
from rwojax.policies.controller import Controller
from rwojax.policies.observation_spec import Senses
from rwojax.tasks.cartpole.task import CartpoleTask, action_penalty
from rwojax.tasks.task import Task

LAYERS = (*CONVOLUTIONS, "encoder", "gates", "actor", "mean")


@dataclasses.dataclass(frozen=True, eq=False)
class Viewer:
    """`weights` holds `backdrop`, and `<layer>.kernel` and `<layer>.bias` for its `LAYERS`.

    `target` is where it learned, and `looks` the settings that changed what it saw there.
    """

    task: Task
    senses: Senses
    target: str
    looks: Mapping[str, Any]
    weights: Mapping[str, np.ndarray] = dataclasses.field(repr=False)
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    path: Path | None = None  # of the file that it was read from

    def _dense(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        flat = inputs.reshape(-1, inputs.shape[-1]) @ self.weights[f"{layer}.kernel"]
        return (flat + self.weights[f"{layer}.bias"]).reshape(*inputs.shape[:-1], -1)

    @property
    def memory_size(self) -> int:
        return len(self.weights["gates.bias"]) // 4

    def view(self, memory: Memory, sight: Sight) -> tuple[Memory, np.ndarray]:
        """The next memory, and the outputs [..., K]."""
        encoded = see(np, self._dense, self.weights["backdrop"], sight)
        gates = self._dense("gates", np.concatenate([encoded, memory.output], axis=-1))
        memory = lstm_update(np, memory, gates)
        return memory, self._dense("mean", np.tanh(self._dense("actor", memory.output)))


class Watch:
    """A viewer's pass through one episode."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._memory = viewer, Memory.blank(np, viewer.memory_size)
        self._earlier: tuple[np.ndarray, np.ndarray] | None = None

    def look(self, observation: Any, move: np.ndarray) -> np.ndarray:
        """The outputs [K] for the `observation` that `move` [A] led to."""
        now = self._viewer.senses.read(observation)
        earlier, self._earlier = self._earlier or now, now
        sight = Sight(now[0], earlier[0], now[1], earlier[1], move)
        self._memory, outputs = self._viewer.view(self._memory, sight)
        return outputs


class Student(Viewer, Controller):
    """A policy that sees observations and its own actions, and never a reward."""

    observe = "pixels"

    def agent(self, seed: int = 0) -> "StudentAgent":
        """A student has no noise, so `seed` changes nothing."""
        return StudentAgent(self)


class StudentAgent:
    """Runs one episode after another. Bad input raises `InputError` and leaves it as it was."""

    def __init__(self, student: Student) -> None:
        self._student = student
        self._watch: Watch | None = None

    def reset(self, observation: Any) -> np.ndarray:
        """The first action of a new episode."""
        still = np.zeros(self._student.task.move_size, np.float32)
        return self._act(Watch(self._student), observation, still)

    def step(self, observation: Any) -> np.ndarray:
        if self._watch is None:
            raise RuntimeError("Call agent.reset(observation) before agent.step(observation).")
        return self._act(self._watch, observation, self._move)

    def _act(self, watch: Watch, observation: Any, move: np.ndarray) -> np.ndarray:
        self._move: np.ndarray = watch.look(observation, move).clip(-1.0, 1.0)
        self._watch = watch
        return np.array(self._student.task.to_action(np, self._move), np.float32)


class Estimator(Viewer):
    """Its outputs are the state, or else the reward less its `known_factor`."""


def known_factor(task: Task, move: np.ndarray) -> np.ndarray:
    """The factor [...] of the reward that depends on `move` [..., A] alone, so no picture shows."""
    return action_penalty(move) if isinstance(task, CartpoleTask) else np.ones_like(move[..., 0])

"""Trained CNN-LSTMs, which run on NumPy alone: students, which act, and estimators, which read."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.actor import Actor
from rwojax.networks.vision import VisionInput
from rwojax.policies.controller import Controller
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.tasks.task import Task


@dataclasses.dataclass(frozen=True, eq=False)
class VisionModel:
    """`weights` holds `backdrop`, and `<layer>.kernel` and `<layer>.bias` for each layer.

    `target` is where it learned, and `looks` the settings that changed what it saw there.
    """

    task: Task
    observation_spec: ObservationSpec
    target: str
    looks: Mapping[str, Any]
    weights: Mapping[str, np.ndarray] = dataclasses.field(repr=False)
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    path: Path | None = None  # of the file that it was read from

    def initial_memory(self, xp: Namespace = np, batch: tuple[int, ...] = ()) -> Any:
        return Actor(xp, self.weights).initial_memory(batch)

    def step(self, memory: Any, seen: VisionInput, xp: Namespace = np) -> tuple[Any, Array]:
        """The next memory, and the outputs [..., K]."""
        actor = Actor(xp, self.weights)
        memory, hidden = actor.step(memory, seen)
        return memory, actor.output(hidden)


class ModelStream:
    """A model's pass through one episode."""

    def __init__(self, model: VisionModel) -> None:
        self._model, self._memory = model, model.initial_memory()
        self._earlier: tuple[np.ndarray, np.ndarray] | None = None

    def predict(self, observation: Any, move: np.ndarray) -> np.ndarray:
        """The outputs [K] for the `observation` that `move` [A] led to."""
        now = self._model.observation_spec.read(observation)
        earlier, self._earlier = self._earlier or now, now
        seen = VisionInput(now[0], earlier[0], now[1], earlier[1], move)
        self._memory, outputs = self._model.step(self._memory, seen)
        return outputs


class Student(VisionModel, Controller):
    """A policy that sees observations and its own actions, and never a reward."""

    observe = "pixels"

    def agent(self, seed: int = 0, check_units: bool = True) -> "StudentAgent":
        """A student has no noise, so `seed` changes nothing."""
        return StudentAgent(self)


class StudentAgent:
    """Runs one episode after another. Bad input raises `InputError` and leaves it as it was."""

    def __init__(self, student: Student) -> None:
        self._student = student
        self._stream: ModelStream | None = None

    def reset(self, observation: Any) -> np.ndarray:
        """The first action of a new episode."""
        still = np.zeros(self._student.task.move_size, np.float32)
        return self._act(ModelStream(self._student), observation, still)

    def step(self, observation: Any) -> np.ndarray:
        if self._stream is None:
            raise RuntimeError("Call agent.reset(observation) before agent.step(observation).")
        return self._act(self._stream, observation, self._move)

    def _act(self, stream: ModelStream, observation: Any, move: np.ndarray) -> np.ndarray:
        self._move: np.ndarray = stream.predict(observation, move).clip(-1.0, 1.0)
        self._stream = stream
        return np.array(self._student.task.to_action(np, self._move), np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Estimator(VisionModel):
    """Its outputs are the state, or else the reward less the task's `known_factor`."""

    predicts: str = ""  # "reward" or "state", once it has been read from a file

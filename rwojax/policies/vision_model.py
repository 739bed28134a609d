"""Trained CNN-LSTMs, which run on NumPy alone.

A student outputs actions. An estimator outputs the reward or the state.
"""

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
    """A trained network that reads a target's observations: a student or an estimator.

    Attributes:
        task: The task that the model was trained for.
        observation_spec: How the target's observations are turned into the network's inputs.
        target: The name of the target that the model learned on.
        looks: The settings that changed the target's appearance in training, such as `palette`.
        weights: The arrays, by name: `backdrop`, and `<layer>.kernel` and `<layer>.bias` for each
            layer.
        provenance: The command, the settings and the package versions that made the model.
        path: The file that the model was read from, or None.
    """

    task: Task
    observation_spec: ObservationSpec
    target: str
    looks: Mapping[str, Any]
    weights: Mapping[str, np.ndarray] = dataclasses.field(repr=False)
    provenance: Mapping[str, Any] = dataclasses.field(default_factory=dict, repr=False)
    path: Path | None = None

    def initial_memory(self, xp: Namespace = np, batch: tuple[int, ...] = ()) -> Any:
        return Actor(xp, self.weights).initial_memory(batch)

    def step(self, memory: Any, seen: VisionInput, xp: Namespace = np) -> tuple[Any, Array]:
        """Return the next memory, and the outputs [..., K]."""
        actor = Actor(xp, self.weights)
        memory, hidden = actor.step(memory, seen)
        return memory, actor.output(hidden)


class ModelStream:
    """Runs a model through one episode, and keeps its memory and the previous observation."""

    def __init__(self, model: VisionModel) -> None:
        self._model, self._memory = model, model.initial_memory()
        self._earlier: tuple[np.ndarray, np.ndarray] | None = None

    def predict(self, observation: Any, move: np.ndarray) -> np.ndarray:
        """Return the outputs [K] for the `observation` that `move` [A] led to."""
        now = self._model.observation_spec.read(observation)
        earlier, self._earlier = self._earlier or now, now
        seen = VisionInput(now[0], earlier[0], now[1], earlier[1], move)
        self._memory, outputs = self._model.step(self._memory, seen)
        return outputs


class Student(VisionModel, Controller):
    """A policy that sees a target's observations and its own actions, and never a reward.

    `distill` and `load_student` return this class. Call `agent()` to run the student. Its
    attributes, such as `target`, `provenance` and `path`, are those of `VisionModel`.
    """

    observe = "pixels"

    def agent(self, seed: int = 0, check_units: bool = True) -> "StudentAgent":
        """Create an agent, which runs this student step by step and keeps its memory.

        Args:
            seed: Ignored, because a student adds no noise to its actions.
            check_units: Ignored, because a student reads no rewards.

        Returns:
            A new `StudentAgent`.
        """
        return StudentAgent(self)


class StudentAgent:
    """Runs a student on a target's observations.

    Get an agent from `student.agent()`. Call `reset` at the start of each episode, and then `step`
    with each observation.
    """

    def __init__(self, student: Student) -> None:
        self._student = student
        self._stream: ModelStream | None = None

    def reset(self, observation: Any) -> np.ndarray:
        """Clear the memory, and start a new episode.

        Args:
            observation: The target's first observation, in the form that the student learned on.

        Returns:
            The first action, as a float32 array in the task's own units.

        Raises:
            InputError: If `observation` is invalid. The agent is then left unchanged.
        """
        still = np.zeros(self._student.task.move_size, np.float32)
        return self._act(ModelStream(self._student), observation, still)

    def step(self, observation: Any) -> np.ndarray:
        """Choose the next action.

        Args:
            observation: The observation that the last action led to.

        Returns:
            The next action, as a float32 array in the task's own units.

        Raises:
            InputError: If `observation` is invalid. The agent is then left unchanged.
            RuntimeError: If `reset` has not been called.
        """
        if self._stream is None:
            raise RuntimeError("Call agent.reset(observation) before agent.step(observation).")
        return self._act(self._stream, observation, self._move)

    def _act(self, stream: ModelStream, observation: Any, move: np.ndarray) -> np.ndarray:
        self._move: np.ndarray = stream.predict(observation, move).clip(-1.0, 1.0)
        self._stream = stream
        return np.array(self._student.task.to_action(np, self._move), np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Estimator(VisionModel):
    """A model that outputs the state, or the reward divided by the task's `known_factor`."""

    predicts: str = ""  # "reward" or "state", once it has been read from a file

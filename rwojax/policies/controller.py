"""What trained policies and baselines have in common, and the agents that run them on the host."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conditions import LARGEST_REWARD, Conditions
from rwojax.core.errors import InputError
from rwojax.core.feedback import Feedback
from rwojax.core.seeds import MAX_SEED, agent_generator, sensor_generator
from rwojax.core.settings import checked_number
from rwojax.policies.readings import FAINT_READINGS, Readings
from rwojax.tasks.task import Task

_PERFECT = Conditions()


class Controller:
    """A pure function from what it has seen to a move, on NumPy or JAX arrays."""

    task: Task
    observe: str  # "reward": it is given a `History`. "state": the true observation [..., O].
    readings: Readings | None = None  # that it was trained on

    def initial_memory(self, xp: Namespace) -> Any:
        return ()

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        """The next memory, and a move [A] in [-1, 1]. `noise` [A] is standard normal."""
        raise NotImplementedError

    def agent(self, seed: int = 0, check_units: bool = True) -> Any:
        """A `RewardAgent`, or a `StateAgent` if this controller observes the state."""
        if self.observe == "reward":
            return RewardAgent(self, seed, check_units=check_units)
        return StateAgent(self, seed)


class _Agent:
    def __init__(self, controller: Controller, seed: int) -> None:
        self._controller, self._task = controller, controller.task
        self._seed = checked_number("seed", seed, int, 0, MAX_SEED)
        self._rng = agent_generator(self._seed)
        self._memory: Any = None

    def _require_reset(self) -> None:
        if self._memory is None:
            raise RuntimeError("Call agent.reset() before agent.step().")

    def _act(self, memory: Any, seen: Any) -> np.ndarray:
        noise = self._rng.standard_normal(self._task.move_size, np.float32)
        self._memory, self._move = self._controller.act(np, memory, seen, noise)
        action = self._task.to_action(np, self._move)
        # One choice is a number and not an array, so that it can be a key or an index.
        typed = np.array(action, np.int64 if self._task.choices else np.float32)
        return typed[()] if self._task.choices else typed


def _flattened(value: Any) -> np.ndarray:
    """The numbers in an array, or in nested tuples and dicts, in the order that JAX gives them."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, tuple | list):
        return np.concatenate([_flattened(part) for part in value])
    return np.asarray(value, np.float32).ravel()


def _finite_vector(name: str, value: Any, size: int) -> np.ndarray:
    try:
        vector = _flattened(value)
    except (TypeError, ValueError):
        vector = np.empty(0, np.float32)
    if vector.shape != (size,) or not np.isfinite(vector).all():
        raise InputError(f"{name} must be {size} finite numbers, not {value!r}.")
    return vector


class RewardAgent(_Agent):
    """Runs one episode after another from rewards alone, with the policy's probing noise."""

    def __init__(
        self,
        controller: Controller,
        seed: int,
        sensor: Conditions = _PERFECT,
        check_units: bool = True,
    ) -> None:
        """`sensor` is for evaluations: it adds its faults to the rewards that `step` is given."""
        super().__init__(controller, seed)
        self._sensor, self._sensor_rng = sensor, sensor_generator(self._seed)
        self._known = controller.readings if check_units else None
        self._count, self._strongest = 0, 0.0  # of all its readings
        self._far = 0  # the latest ones in a row that lay outside the known range

    @property
    def reading(self) -> float:
        """What the sensor made of the last reward."""
        return float(self._feedback.history.reward)

    def reset(self) -> np.ndarray:
        """The first action of a new episode."""
        lots = self._sensor_rng.random(self._sensor.lot_count, np.float32)
        self._feedback = Feedback.initial(np, self._sensor, self._task.move_size, lots=lots)
        return self._act(self._controller.initial_memory(np), self._feedback.history)

    def step(self, reward: float, executed: Any = None) -> np.ndarray:
        """The next action, given the `reward` that the last one earned.

        Pass `executed` if another action than the agent's was really executed. Bad input raises
        `InputError` and leaves the agent as it was. A reward in other units is bad input.
        """
        self._require_reset()
        try:
            value = float(np.asarray(reward).item())
        except (TypeError, ValueError):
            value = math.nan
        if not abs(value) <= (limit := LARGEST_REWARD):
            raise InputError(f"reward must be one finite number within ±{limit:g}, not {reward!r}.")
        strongest = max(self._strongest, abs(value))
        far = 0
        if self._known:
            if (far := self._far + 1 if self._known.is_far(value) else 0) > self._known.lone:
                self._known.require_near(value)
            if self._count >= FAINT_READINGS:
                self._known.require_signal(strongest)
        move = self._move
        if executed is not None:
            low = self._task.action_bounds[0]
            action = _finite_vector("executed", executed, low.size).reshape(low.shape)
            move = self._task.to_move(np, action)
        self._count, self._strongest, self._far = self._count + 1, strongest, far
        draws = self._sensor_rng.standard_normal(), self._sensor_rng.random()
        self._feedback = self._feedback.after(np, self._sensor, move, value, draws)
        return self._act(self._memory, self._feedback.history)


class StateAgent(_Agent):
    """Runs a state-based controller on the source's observations."""

    def reset(self, observation: Any) -> np.ndarray:
        """The first action of a new episode."""
        return self._act(self._controller.initial_memory(np), self._checked(observation))

    def step(self, observation: Any) -> np.ndarray:
        self._require_reset()
        return self._act(self._memory, self._checked(observation))

    def _checked(self, observation: Any) -> np.ndarray:
        return _finite_vector("observation", observation, len(self._task.state_scale))

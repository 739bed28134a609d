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
    """The base class of policies and baselines. Call `agent()` to run a controller.

    A controller is a pure function from what it has seen to a move, on NumPy or JAX arrays. A move
    is an action with each of its A axes scaled to [-1, 1].

    Attributes:
        task: The task that the controller acts in.
        observe: `"reward"` if the controller sees only rewards and actions, or `"state"` if it sees
            the true observation.
        readings: The range of readings seen in training, or None if any reading is accepted.
    """

    task: Task
    observe: str
    readings: Readings | None = None

    def initial_memory(self, xp: Namespace) -> Any:
        """Create the memory for the start of an episode.

        Args:
            xp: The array module, `numpy` or `jax.numpy`.

        Returns:
            A tree of arrays, which is empty for a controller with no memory.
        """
        return ()

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        """Choose one move, as a pure function.

        Args:
            xp: The array module, `numpy` or `jax.numpy`.
            memory: The memory from `initial_memory`, or from the previous call.
            seen: A `History` of rewards and moves if `observe` is `"reward"`. Otherwise, the true
                observation [..., O].
            noise: Standard normal noise [A].

        Returns:
            The next memory, and a move [A] in [-1, 1].
        """
        raise NotImplementedError

    def agent(self, seed: int = 0, check_units: bool = True) -> Any:
        """Create an agent, which runs this controller step by step and keeps its memory.

        Args:
            seed: The seed of the agent's probing noise.
            check_units: Whether the agent refuses rewards that seem to be in other units than those
                of training, because they are far too large or too small.

        Returns:
            A `RewardAgent`, or a `StateAgent` if this controller observes the state.
        """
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
        # A single discrete action is returned as a scalar, so that it can be a key or an index.
        typed = np.array(action, np.int64 if self._task.choices else np.float32)
        return typed[()] if self._task.choices else typed


def _flattened(value: Any) -> np.ndarray:
    """Flatten an array, or nested tuples and dicts, into one vector in JAX's leaf order."""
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
    """Runs a controller from rewards alone, and adds the policy's probing noise.

    Get an agent from `policy.agent()`. Call `reset` at the start of each episode, and then `step`
    with each reward.

    Args:
        controller: The policy or baseline to run.
        seed: The seed of the probing noise and of the sensor's faults.
        sensor: Faults to add to the rewards that `step` is given. Evaluations use this argument.
        check_units: Whether `step` refuses rewards that seem to be in other units.
    """

    def __init__(
        self,
        controller: Controller,
        seed: int,
        sensor: Conditions = _PERFECT,
        check_units: bool = True,
    ) -> None:
        super().__init__(controller, seed)
        self._sensor, self._sensor_rng = sensor, sensor_generator(self._seed)
        self._known = controller.readings if check_units else None
        self._count, self._strongest = 0, 0.0  # the number of readings, and their largest magnitude
        self._far = 0  # the number of readings in a row that lay far outside the known range

    @property
    def reading(self) -> float:
        """The last reward as the policy saw it, after the sensor's faults."""
        return float(self._feedback.history.reward)

    def reset(self) -> np.ndarray:
        """Clear the memory, and start a new episode.

        Returns:
            The first action, in the task's own units.
        """
        lots = self._sensor_rng.random(self._sensor.lot_count, np.float32)
        self._feedback = Feedback.initial(np, self._sensor, self._task.move_size, lots=lots)
        return self._act(self._controller.initial_memory(np), self._feedback.history)

    def step(self, reward: float, executed: Any = None) -> np.ndarray:
        """Take the reward of the last action, and choose the next action.

        Args:
            reward: The reward that the last action earned, as one finite number.
            executed: The action that was really executed, if it differs from the agent's action.

        Returns:
            The next action, in the task's own units. A continuous action is a float32 array. A
            single discrete action is an integer.

        Raises:
            InputError: If `reward` or `executed` is invalid, or the reward seems to be in other
                units than those of training. The agent is then left unchanged.
            RuntimeError: If `reset` has not been called.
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
    """Runs a state-based controller on observations like those of its source environment.

    Get an agent from `policy.agent()`. Call `reset` at the start of each episode, and then `step`
    with each observation.
    """

    def reset(self, observation: Any) -> np.ndarray:
        """Clear the memory, and start a new episode.

        Args:
            observation: The first observation: an array [O], or tuples and dicts of O numbers.

        Returns:
            The first action, in the task's own units.

        Raises:
            InputError: If `observation` does not hold O finite numbers.
        """
        return self._act(self._controller.initial_memory(np), self._checked(observation))

    def step(self, observation: Any) -> np.ndarray:
        """Choose the next action.

        Args:
            observation: The observation that the last action led to, in the same form as for
                `reset`.

        Returns:
            The next action, in the task's own units.

        Raises:
            InputError: If `observation` does not hold O finite numbers.
            RuntimeError: If `reset` has not been called.
        """
        self._require_reset()
        return self._act(self._memory, self._checked(observation))

    def _checked(self, observation: Any) -> np.ndarray:
        return _finite_vector("observation", observation, len(self._task.state_scale))

"""A controller that the user has written, scored as a policy is."""

import dataclasses
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.feedback import Feedback
from rwojax.core.seeds import sensor_generator
from rwojax.core.user_code import blamed
from rwojax.policies.controller import Controller
from rwojax.tasks.task import Task


@runtime_checkable
class Steppable(Protocol):
    """Anything with `reset` and `step`: the user's controller, or an environment."""

    def reset(self, *arguments: Any, **options: Any) -> Any: ...

    def step(self, *arguments: Any, **options: Any) -> Any: ...


@dataclasses.dataclass(frozen=True, eq=False)
class OwnController(Controller):
    """Wraps the user's controller, `theirs`, as a `Controller`.

    The user's code cannot be compiled. On a JAX task, the host therefore writes each move into the
    memory, and `act` returns that move.
    """

    task: Task
    theirs: Steppable
    observe = "reward"

    def initial_memory(self, xp: Namespace) -> Array:
        return xp.zeros(self.task.move_size, xp.float32)

    def act(self, xp: Namespace, memory: Array, seen: Any, noise: Array) -> tuple[Any, Array]:
        return memory, memory

    def action(self, reading: float | None, space: gym.Space) -> Any:
        """Return the user's action for `reading`, which is None at a reset.

        An action for a Box space is clipped to the bounds.
        """
        called = "reset()" if reading is None else "step(reward)"
        with blamed(f"The controller's {called}"):
            action = self.theirs.reset() if reading is None else self.theirs.step(reading)
        if action is not None and not isinstance(space, gym.spaces.Box):
            return action
        try:
            numbers = np.asarray(action, float).reshape(space.shape or ())
        except (TypeError, ValueError):
            numbers = np.array(np.nan)
        if not (isinstance(space, gym.spaces.Box) and np.isfinite(numbers).all()):
            raise InputError(
                f"The controller's {called} must return a finite action for {space}, "
                f"not {action!r:.60}."
            )
        return np.clip(numbers, space.low, space.high).astype(space.dtype)


class OwnAgent:
    """One episode of `controller` on a Gymnasium environment, behind a `sensor`."""

    def __init__(
        self, controller: OwnController, space: gym.Space, seed: int, sensor: Conditions
    ) -> None:
        self._controller, self._space = controller, space
        self._sensor, self._rng = sensor, sensor_generator(seed)

    def reset(self) -> Any:
        lots = self._rng.random(self._sensor.lot_count, np.float32)
        self._feedback = Feedback.initial(np, self._sensor, 0, lots=lots)
        return self._controller.action(None, self._space)

    def step(self, reward: float) -> Any:
        self.reading = reward  # with no faults, the reward is not even rounded to float32
        if self._sensor.faults:
            draws = self._rng.standard_normal(), self._rng.random()
            self._feedback = self._feedback.after(np, self._sensor, None, reward, draws)
            self.reading = float(self._feedback.history.reward)
        return self._controller.action(self.reading, self._space)

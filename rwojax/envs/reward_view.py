"""What a reward-only policy is shown of an environment, on NumPy or JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.feedback import Feedback
from rwojax.core.user_code import blamed
from rwojax.envs.spaces import action_bounds
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.profile import Profile


class RewardView:
    """Computes the reward-only observation, for an environment whose actions are in `space`.

    `features` is the user's function, or None for the paper's last reward and move.
    """

    def __init__(self, space: Any, features: Callable | None, sensor: Conditions) -> None:
        low, high, _, choices = action_bounds("The environment", space)
        task = CustomTask("env", Profile.unmeasured(low, high, choices), None)
        self._task, self.sensor = task.replace(custom_features=features), sensor
        with blamed("The features"):
            self.shape = self._task.first_inputs("reward", "raw").shape
        if len(self.shape) != 1:
            raise InputError(f"The features of one step must have the shape [F], not {self.shape}.")

    def first(self, xp: Namespace, lots: Array) -> Feedback:
        """Return an episode's first feedback. `lots` [sensor.lot_count] are standard uniforms."""
        return Feedback.initial(xp, self.sensor, self._task.move_size, lots=lots)

    def after(
        self, xp: Namespace, before: Feedback, action: Any, reward: Any, draws: tuple
    ) -> Feedback:
        """Return the next feedback. `draws` are a standard normal and a standard uniform."""
        shaped = xp.reshape(xp.asarray(action, np.float32), self._task.action_bounds[0].shape)
        paid = xp.reshape(xp.asarray(reward, np.float32), ())
        return before.after(xp, self.sensor, self._task.to_move(xp, shaped), paid, draws)

    def observation(self, xp: Namespace, feedback: Feedback) -> Array:
        return self._task.feature_map("raw").inputs(xp, feedback.history)

"""What every driving target shares: spaces, the rules, and the contents of `info`."""

from typing import Any

import gymnasium as gym
import numpy as np

from envs_jax.car import dynamics, observation, rules
from envs_jax.car.dynamics import Car
from envs_jax.car.track import Track
from rwojax_bridges.checks import check_modes, checked_variation


class DrivingTarget(gym.Env):
    """A simulator under the car task's reward and rules. Subclasses move the car and draw it.

    With `observe="state"` the observation is the source's state vector, and nothing is drawn
    unless `render` is called. `info["state"]` holds that vector in any case.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(
        self,
        picture_space: gym.Space,
        *,
        observe: str = "pixels",
        render_mode: str | None = None,
        lap: bool = False,
        pace: float = rules.PACE,
        **variation: float,
    ) -> None:
        check_modes(observe, render_mode)
        rules.check_pace(lap, pace)
        self.observe, self.render_mode, self.lap, self.pace = observe, render_mode, lap, pace
        self.variation = checked_variation(**variation)
        self.action_space = gym.spaces.Box(dynamics.ACTION_LOW, dynamics.ACTION_HIGH)
        state_space = gym.spaces.Box(-np.inf, np.inf, (observation.SIZE,), np.float32)
        self.observation_space = picture_space if observe == "pixels" else state_space

    def _start(self) -> tuple[Track, Car]:
        """Draw a track from `self.np_random`, and put the car on it."""
        raise NotImplementedError

    def _move(self, action: np.ndarray) -> Car:
        """Advance the simulator by one step under a clipped `action` [3]."""
        raise NotImplementedError

    def _picture(self) -> Any:
        """The observation under `observe="pixels"`."""
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        # A child generator keeps the track as the seed's first draw, as it is in Gymnasium.
        self.factors = self.variation.factors(self.np_random.spawn(1)[0].uniform(-1, 1, 3))
        self.track, self.car = self._start()
        self.steps = 0
        return self._judge(np.asarray(1))

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        action = np.asarray(action, np.float64)
        if action.shape != (3,) or not np.isfinite(action).all():
            raise ValueError(f"An action is 3 finite numbers (steer, gas, brake), not {action}.")
        self.car = self._move(np.clip(action, dynamics.ACTION_LOW, dynamics.ACTION_HIGH))
        self.steps += 1
        seen, info = self._judge(self.standing.next_index)
        terminated = bool(rules.is_over(self.standing, self.track, self.lap))
        truncated = not self.lap and self.steps >= rules.MAX_STEPS
        return seen, float(self.standing.reward), terminated, truncated, info

    def _judge(self, next_index: np.ndarray) -> tuple[Any, dict]:
        car, track = self.car, self.track
        self.standing: rules.Standing = rules.judge(
            np, track, next_index, car.position, car.angle, self.steps, self.pace
        )
        state = observation.observe(np, track, car, self.standing)
        report = rules.progress_report(self.standing, track)
        info = {"state": state, **{name: value.item() for name, value in report.items()}}
        return (self._picture() if self.observe == "pixels" else state.copy()), info

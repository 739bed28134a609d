"""What the Pointmass and Cartpole targets share."""

from typing import Any

import gymnasium as gym
import numpy as np

from rwojax_bridges.checks import check_modes, picture_space


class ControlTarget(gym.Env):
    """Spaces, checks and `info`. Subclasses simulate and draw."""

    def __init__(
        self,
        state_size: int,
        action_size: int,
        observe: str,
        render_mode: str | None,
        palette: str,
        size: int,
    ) -> None:
        check_modes(observe, render_mode)
        self.observe, self.render_mode = observe, render_mode
        self.palette, self.size = palette, size
        pictures = picture_space(palette, size)
        states = gym.spaces.Box(-np.inf, np.inf, (state_size,), np.float32)
        self.observation_space = pictures if observe == "pixels" else states
        self.action_space = gym.spaces.Box(-1.0, 1.0, (action_size,), np.float32)

    def _start(self) -> Any:
        """Draw a start from `self.np_random`, and return its state vector."""
        raise NotImplementedError

    def _move(self, action: np.ndarray) -> tuple[Any, Any, Any]:
        """Take a clipped `action`. Return the state vector, the reward and whether time is up."""
        raise NotImplementedError

    def _picture(self, video: bool) -> np.ndarray:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self._report(self._start())

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        action = np.asarray(action, np.float64)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            shape = self.action_space.shape
            raise ValueError(f"An action is finite numbers of shape {shape}, not {action}.")
        state, reward, truncated = self._move(np.clip(action, -1.0, 1.0))
        seen, info = self._report(state)
        return seen, float(reward), False, bool(truncated), info

    def _report(self, state: Any) -> tuple[np.ndarray, dict]:
        state = np.array(state, np.float32)
        seen = self._picture(video=False) if self.observe == "pixels" else state.copy()
        return seen, {"state": state}

    def render(self) -> Any:
        return self._picture(video=True) if self.render_mode else None

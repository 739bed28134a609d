"""DeepMind Control's own cartpole, with its reward and its starts."""

from typing import Any

import numpy as np

from rwojax_bridges.checks import VIDEO_SIZE, checked_variation
from rwojax_bridges.control import ControlTarget
from rwojax_bridges.opengl import Renderer, import_simulator, mujoco

cartpole = import_simulator("dm_control.suite.cartpole")


class DMCartpole(ControlTarget):
    """`cartpole/balance` or `cartpole/swingup`, pictured by dm_control's fixed camera."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 100}  # noqa: RUF012

    def __init__(
        self,
        *,
        swingup: bool = False,
        observe: str = "pixels",
        render_mode: str | None = None,
        palette: str = "original",
        size: int = 64,
        mass_scale: float = 1.0,
        motor_scale: float = 1.0,
        mass_spread: float = 0.0,
        motor_spread: float = 0.0,
    ) -> None:
        super().__init__(5, 1, observe, render_mode, palette, size)
        self.variation = checked_variation(
            mass_scale=mass_scale,
            motor_scale=motor_scale,
            mass_spread=mass_spread,
            motor_spread=motor_spread,
        )
        self.simulator = cartpole.swingup() if swingup else cartpole.balance()
        model = self.simulator.physics.model.ptr
        self._nominal = [
            x.copy() for x in (model.body_mass, model.body_inertia, model.actuator_gear)
        ]
        if palette == "swapped":
            # Red and blue change places: a blue cart in an orange world.
            model.mat_rgba[:, :3] = model.mat_rgba[:, 2::-1]
            model.tex_data[:] = model.tex_data.reshape(-1, 3)[:, ::-1].ravel()
        # Without smoothing, the rail falls between two rows of a small picture.
        self._eye = Renderer(model, size, size, smooth=True)
        self._film = Renderer(model, VIDEO_SIZE, VIDEO_SIZE * 4 // 3, smooth=True)

    def _start(self) -> np.ndarray:
        physics = self.simulator.physics
        factors = self.variation.factors(self.np_random.uniform(-1, 1, 3))
        mass, inertia, gear = self._nominal
        physics.model.body_mass[:] = factors.mass * mass
        physics.model.body_inertia[:] = factors.mass * inertia
        physics.model.actuator_gear[:] = factors.motor * gear
        # The softness of the rail's ends is derived from the masses.
        mujoco.mj_setConst(physics.model.ptr, physics.data.ptr)
        self.simulator.task.random.seed(self.np_random.integers(2**32))
        return _vector(self.simulator.reset())

    def _move(self, action: np.ndarray) -> tuple[np.ndarray, float, bool]:
        outcome = self.simulator.step(action)
        if outcome.first():
            raise RuntimeError("The episode has ended. Call reset before stepping again.")
        return _vector(outcome), outcome.reward, outcome.last()

    def _picture(self, video: bool) -> np.ndarray:
        return (self._film if video else self._eye).rgb(self.simulator.physics.data.ptr, "fixed")

    def close(self) -> None:
        self._eye.close()
        self._film.close()


def _vector(outcome: Any) -> np.ndarray:
    return np.concatenate([outcome.observation["position"], outcome.observation["velocity"]])

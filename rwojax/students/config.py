"""The settings of the runs that learn on a target. `docs/students.md` explains each."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from rwojax.core.conditions import SENSOR_SETTINGS, RunSettings
from rwojax.core.errors import InputError
from rwojax.core.settings import choice, number
from rwojax.evaluation.targets import LOOKS, TargetSettings
from rwojax.tasks.custom import is_custom

MAX_BUFFER_BYTES = 16 << 30

_LEAST_LEARNED_STEPS = 400_000  # counting each time that a step is drawn
_RATIO_LIMITS = 12, 60


@dataclasses.dataclass(frozen=True, kw_only=True)
class TargetConfig(RunSettings, TargetSettings):
    target: str = ""
    steps: int = number(30_000, 1, 10**9)
    envs: int = number(10, 1, 256)
    window: int = number(20, 2, 1024)
    workers: int = number(0, high=256)
    encoder_size: int = number(128, 1, 1024)
    memory_size: int = number(64, 1, 1024)
    hidden_size: int = number(64, 1, 1024)
    learning_rate: float = number(2e-3, 1e-9, 1e6)

    @property
    def target_options(self) -> dict[str, Any]:
        """Only the settings that differ from the usual, so that targets keep their defaults."""
        usual = dataclasses.asdict(TargetSettings())
        changed = [key for key, value in usual.items() if getattr(self, key) != value]
        return {key: getattr(self, key) for key in changed if key not in SENSOR_SETTINGS}

    @property
    def looks(self) -> Mapping[str, Any]:
        return {key: value for key, value in self.target_options.items() if key in LOOKS}

    def check(self, step_bytes: int) -> None:
        """Refuse settings that do not go together, on a target whose observation is so large."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class FittingConfig(TargetConfig):
    """What distilling and estimating share."""

    buffer_steps: int = number(100_000, 1, 10**8)
    batch_windows: int = number(8, 1, 1024)
    replay_ratio: float = number(12.0, 0.01, 1000)
    weight_decay: float = number(0.3, high=100)
    optimiser: str = choice("soap", "adam")
    mirror_images: bool = True  # where the task and the target both declare that symmetry
    rare_share: float = number(0.0, high=1)
    push: float = number(0.0, high=1)
    sees_moves: bool = True
    change_gain: float = number(0.0, high=1000)

    @property
    def buffer_rounds(self) -> int:
        return math.ceil(self.buffer_steps / self.batch_size)

    def check(self, step_bytes: int) -> None:
        size = self.buffer_rounds * self.envs * (self.window + 1) * step_bytes
        if size > MAX_BUFFER_BYTES:
            raise InputError(
                f"The buffer would take {size / 2**30:,.0f} GiB; the limit is "
                f"{MAX_BUFFER_BYTES >> 30} GiB. Lower buffer_steps."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class DistillConfig(FittingConfig):
    hindsight_steps: int = number(0, high=10**10)
    teacher_share: float = number(0.3, high=1)
    teacher_final: float = number(0.6, high=1)
    teacher_axes: str = choice("probed", "all")
    probe_scale: float = number(1.0, high=10)
    dither: float = number(0.05, high=10)
    validation_episodes: int = number(3, high=4096)

    def check(self, step_bytes: int) -> None:
        super().check(step_bytes)
        if self.hindsight_steps and is_custom(self.task):
            raise InputError(
                f"hindsight_steps needs a scripted controller to learn from, and {self.task} has "
                "none. Leave it at 0."
            )


def replay_ratio_for(steps: int) -> float:
    """A student needs its gradient steps however few the target's, so a short run reuses more."""
    least, most = _RATIO_LIMITS
    return float(min(max(round(_LEAST_LEARNED_STEPS / steps), least), most))


@dataclasses.dataclass(frozen=True, kw_only=True)
class EstimateConfig(FittingConfig):
    steps: int = number(100_000, 1, 10**9)
    predict: str = choice("both", "reward", "state")
    change_gain: float = number(10.0, high=1000)
    weight_decay: float = number(0.0, high=100)
    dither: float = number(0.2, high=10)
    held_out_share: float = number(0.1, 0.01, 0.5)
    cutoff: float = number(0.0)

    @property
    def rounds(self) -> tuple[int, int, int]:
        """The rounds at which learning starts, at which it stops, and at which the run ends."""
        total = self.steps // self.batch_size
        return math.ceil(total / 20), total - math.ceil(total * self.held_out_share), total

    def check(self, step_bytes: int) -> None:
        super().check(step_bytes)
        if self.rounds[2] < 4:
            raise InputError(f"An estimator needs at least {4 * self.batch_size} samples.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BaselineConfig(TargetConfig):
    steps: int = number(300_000, 1, 10**9)
    envs: int = number(16, 1, 256)
    window: int = number(50, 2, 1024)
    epochs: int = number(3, 1, 100)
    minibatches: int = number(4, 1, 256)
    learning_rate: float = number(5e-4, 1e-9, 1e6)
    privileged_critic: bool = True
    learned_noise: float = number(0.0, high=10)
    dither: float = number(0.3, 1e-4, 10)
    dither_final: float = number(0.1, 1e-4, 10)
    discount: float = number(0.99, high=0.9999)
    gae_lambda: float = number(0.95, high=1)
    clip_range: float = number(0.2, 1e-9, 10)
    value_weight: float = number(3.0)
    entropy_weight: float = number(0.0)
    validation_episodes: int = number(3, high=4096)

    def check(self, step_bytes: int) -> None:
        if self.envs % self.minibatches:
            raise InputError(
                f"envs ({self.envs}) must be a multiple of minibatches ({self.minibatches})."
            )
        if faults := list(self.faults):
            raise InputError(f"The setting {faults[0]!r} does not apply: no pixel policy reads it.")

"""The settings that are shared: the reward's faults and the physics, and those of every run."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from rwojax.core.errors import InputError
from rwojax.core.ranges import Range
from rwojax.core.seeds import MAX_SEED
from rwojax.core.settings import number

LARGEST_REWARD = 1e15  # beyond it, sums of squares leave float32
DRAWN_SETTINGS = ("reward_gain", "reward_offset", "reward_noise", "reward_delay")  # may be ranges
SENSOR_SETTINGS = (
    *DRAWN_SETTINGS,
    *("reward_correlation", "reward_quantum", "reward_dropout", "reward_outage"),
    *("reward_blur_below", "reward_blur_span"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conditions:
    """The defaults are a perfect sensor and the usual physics. See `docs/configuration.md`."""

    reward_gain: float | Range = number(1.0, 1e-3, 1e3)
    reward_offset: float | Range = number(0.0, -1_000_000, 1e6)
    reward_noise: float | Range = number(0.0, high=1e6)
    reward_correlation: float = number(0.0, -0.999, 0.999)
    reward_quantum: float = number(0.0, high=1e6)
    reward_delay: int | Range = number(0, high=100)
    reward_dropout: float = number(0.0, high=1)
    reward_outage: float = number(0.0, high=1)
    reward_blur_below: float = number(0.0, -1_000_000, 1e6)
    reward_blur_span: float = number(0.0, high=1e6)
    mass_scale: float = number(1.0, 0.1, 10)
    grip_scale: float = number(1.0, 0.1, 10)
    motor_scale: float = number(1.0, 0.1, 10)
    mass_spread: float = number(0.0, high=0.9)
    grip_spread: float = number(0.0, high=0.9)
    motor_spread: float = number(0.0, high=0.9)

    def __post_init__(self) -> None:
        if self.reward_blur_below and not self.reward_blur_span:
            raise InputError("reward_blur_below does nothing without a reward_blur_span above 0.")

    @property
    def faults(self) -> dict[str, float | Range]:
        """The settings in which the sensor differs from a perfect one."""
        values = {name: getattr(self, name) for name in SENSOR_SETTINGS}
        return {name: value for name, value in values.items() if value != getattr(Conditions, name)}

    @property
    def lot_count(self) -> int:
        """The random numbers that an episode needs to draw its sensor, which may be none."""
        if self.reward_outage:
            return len(DRAWN_SETTINGS) + 3  # whether it has one, its start and its length
        return len(DRAWN_SETTINGS) * any(isinstance(each, Range) for each in self.faults.values())


@dataclasses.dataclass(frozen=True, kw_only=True)
class OwnParameters:
    """`env` has values, or ranges, for the parameters of a user's own environment."""

    env: dict = dataclasses.field(default_factory=dict, hash=False)


def refuse_lone_blur_span(given: Mapping[str, Any]) -> None:
    if given.get("reward_blur_span") and "reward_blur_below" not in given:
        raise InputError(
            "reward_blur_span needs reward_blur_below, the level at which blur begins."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(Conditions):
    task: str = ""
    seed: int = number(0, high=MAX_SEED)
    envs: int = number(128, 1, 1 << 20)
    window: int = number(64, 1, 4096)
    checkpoint_seconds: float = number(20.0, high=86_400)

    @property
    def batch_size(self) -> int:
        """Environment steps in one update."""
        return self.envs * self.window

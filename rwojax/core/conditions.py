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
    """The defaults are a perfect sensor and the usual physics."""

    reward_gain: float | Range = number(1.0, 1e-3, 1e3)
    """The sensor multiplies the reward by this."""
    reward_offset: float | Range = number(0.0, -1_000_000, 1e6)
    """The sensor then adds this."""
    reward_noise: float | Range = number(0.0, high=1e6)
    """The standard deviation of Gaussian noise on each reading."""
    reward_correlation: float = number(0.0, -0.999, 0.999)
    """The correlation of that noise from one step to the next."""
    reward_quantum: float = number(0.0, high=1e6)
    """Readings are rounded to multiples of this. 0 turns rounding off."""
    reward_delay: int | Range = number(0, high=100)
    """Readings arrive this many steps late. The sensor reads 0 until the first one arrives."""
    reward_dropout: float = number(0.0, high=1)
    """The chance that a reading is lost, so that the sensor repeats the one before."""
    reward_outage: float = number(0.0, high=1)
    """The chance that an episode has a spell of darkness, in which the sensor measures a reward of
    0. The spell begins within 40 steps, and lasts up to 60."""
    reward_blur_below: float = number(0.0, -1_000_000, 1e6)
    """The sensor lags while the reward's running mean is below this level. Set `reward_blur_span`
    too."""
    reward_blur_span: float = number(0.0, high=1e6)
    """How slowly that lag grows. With a running mean `m`, a reading misses the share
    `(reward_blur_below - m) / reward_blur_span` of its way to the reward, and at most 0.85."""
    mass_scale: float = number(1.0, 0.1, 10)
    """Multiplies the mass of the car or of Cartpole."""
    grip_scale: float = number(1.0, 0.1, 10)
    """Multiplies the grip of the car's tyres."""
    motor_scale: float = number(1.0, 0.1, 10)
    """Multiplies the strength of the motor, on the car, Cartpole, Pointmass and `fibre`."""
    mass_spread: float = number(0.0, high=0.9)
    """Each episode multiplies the mass by a random factor within this distance of 1."""
    grip_spread: float = number(0.0, high=0.9)
    """Each episode multiplies the grip by a random factor within this distance of 1."""
    motor_spread: float = number(0.0, high=0.9)
    """Each episode multiplies the motor's strength by a random factor within this distance of 1."""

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
    """Values or ranges for the parameters of your own environment, as in `--set
    env.coupling=0..0.3`."""


def refuse_lone_blur_span(given: Mapping[str, Any]) -> None:
    if given.get("reward_blur_span") and "reward_blur_below" not in given:
        raise InputError(
            "reward_blur_span needs reward_blur_below, the level at which blur begins."
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(Conditions):
    task: str = ""
    """The task's name. It comes from the command's argument."""
    seed: int = number(0, high=MAX_SEED)
    """The seed of everything random in the run."""
    envs: int = number(128, 1, 1 << 20)
    """The number of copies of the environment that run side by side."""
    window: int = number(64, 1, 4096)
    """The decisions that each environment makes for one update. `envs` × `window` is at most
    2^24."""
    checkpoint_seconds: float = number(20.0, high=86_400)
    """The longest time between two checkpoints."""

    @property
    def batch_size(self) -> int:
        """Environment steps in one update."""
        return self.envs * self.window

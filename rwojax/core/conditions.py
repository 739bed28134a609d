"""The settings that training and evaluation share: faults in the reward, and the physics."""

import dataclasses
from typing import NamedTuple

from envs_jax.arrays import Array, Namespace
from envs_jax.car.rules import PACE
from envs_jax.variation import Variation
from rwojax.core.settings import number

SENSOR_SETTINGS = ("reward_noise", "reward_quantum", "reward_delay", "reward_dropout")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conditions:
    """The defaults are the standard tasks. `docs/configuration.md` explains each setting."""

    reward_noise: float = number(0.0, high=1e6)
    reward_quantum: float = number(0.0, high=1e6)
    reward_delay: int = number(0, high=100)
    reward_dropout: float = number(0.0, high=1)
    mass_scale: float = number(1.0, 0.1, 10)
    grip_scale: float = number(1.0, 0.1, 10)
    motor_scale: float = number(1.0, 0.1, 10)
    mass_spread: float = number(0.0, high=0.9)
    grip_spread: float = number(0.0, high=0.9)
    motor_spread: float = number(0.0, high=0.9)
    pace: float = number(PACE, high=100)

    @property
    def variation(self) -> Variation:
        return Variation(*(getattr(self, name) for name in Variation._fields))


class RewardSensor(NamedTuple):
    """What stands between the true reward and the policy."""

    in_transit: Array  # [..., delay], oldest first
    reading: Array  # [...]

    @staticmethod
    def blank(xp: Namespace, conditions: Conditions, batch: tuple[int, ...] = ()) -> "RewardSensor":
        """At the start of an episode. It reads 0 until the first reward gets through."""
        return RewardSensor(
            xp.zeros((*batch, conditions.reward_delay), xp.float32), xp.zeros(batch, xp.float32)
        )

    def measure(
        self, xp: Namespace, conditions: Conditions, reward: Array, normal: Array, uniform: Array
    ) -> "RewardSensor":
        """Add noise to `reward` [...], round it, delay it, and perhaps drop it, in that order.

        `normal` and `uniform` [...] are standard draws. A dropped reading repeats the last one.
        """
        if conditions.reward_noise:
            reward = reward + conditions.reward_noise * normal
        if conditions.reward_quantum:
            reward = xp.round(reward / conditions.reward_quantum) * conditions.reward_quantum
        queue = xp.concatenate([self.in_transit, xp.asarray(reward)[..., None]], axis=-1)
        reading = queue[..., 0]
        if conditions.reward_dropout:
            reading = xp.where(uniform < conditions.reward_dropout, self.reading, reading)
        return RewardSensor(queue[..., 1:], reading)

"""The range of readings that a policy was trained on, used to detect readings in other units."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.conditions import SENSOR_SETTINGS, Conditions
from rwojax.core.errors import InputError
from rwojax.core.ranges import largest, smallest
from rwojax.core.settings import checked
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.task import Task

FAINT_READINGS = 50  # if this many readings are all tiny, they are taken to be in other units

# How far outside its range a reading may lie, in widths of that range.
_KNOWN_MARGIN = 0.5  # if a formula gives the range
_MEASURED_MARGIN = 3  # if random moves and training's mean rewards give the range
_GUESSED_MARGIN = 30  # if random moves alone give the range
_NOISE_SIZES = 6


def trained_sensor(provenance: Mapping[str, Any]) -> Conditions | None:
    if not isinstance(config := provenance.get("config"), dict):
        return None
    stored = {name: config[name] for name in SENSOR_SETTINGS if name in config}
    return Conditions(**checked(Conditions, stored))


class Readings(NamedTuple):
    low: float
    high: float
    margin: float
    faint: float  # the size below which a reading tells the policy nothing
    lone: int  # this many far readings in a row are allowed, as a rare prize or penalty

    @staticmethod
    def of(task: Task, provenance: Mapping[str, Any]) -> "Readings":
        (low, high), margin = task.reward_range, _KNOWN_MARGIN
        if isinstance(task, CustomTask):
            profile, earned = task.profile, provenance.get("mean_rewards") or ()
            usual = profile.reward_centre + profile.reward_spread * np.array([-2, 2])
            seen = [profile.signal_low, profile.signal_high, *usual, *earned]
            low, high = float(min(seen)), float(max(seen))
            margin = _MEASURED_MARGIN if earned else _GUESSED_MARGIN
        faint = task.faint_share * max(abs(low), abs(high))
        sensor = trained_sensor(provenance) or Conditions()
        scaled = np.outer([low, high], [smallest(sensor.reward_gain), largest(sensor.reward_gain)])
        low = min(low, scaled.min() + smallest(sensor.reward_offset))
        high = max(high, scaled.max() + largest(sensor.reward_offset))
        blur = _NOISE_SIZES * largest(sensor.reward_noise) + sensor.reward_quantum
        return Readings(
            low, high, margin * (high - low) + blur, faint, 2 * isinstance(task, CustomTask)
        )

    def is_far(self, reading: float) -> bool:
        return not self.low - self.margin <= reading <= self.high + self.margin

    def require_near(self, reading: float) -> None:
        if self.is_far(reading):
            raise self._other_units(f"The reading {reading:.4g} is far outside")

    def require_signal(self, strongest: float) -> None:
        """Raise `InputError` if `strongest`, the largest magnitude of many readings, is tiny.

        Readings that are all exactly zero pass, because zero is the same in any units.
        """
        if 0 < strongest < self.faint:
            raise self._other_units(
                f"No reading has passed ±{strongest:.2g}, which is tiny compared with"
            )

    def _other_units(self, fault: str) -> InputError:
        return InputError(
            f"{fault} the range that this policy was trained on, {self.low:.3g} to "
            f"{self.high:.3g}. It may be in other units, such as watts, percent or dB. "
            "Convert readings to the policy's units, or train a policy on yours."
        )

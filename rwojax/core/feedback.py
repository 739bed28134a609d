"""The one path from the true reward, through the sensor, to what a reward-only actor is given."""

import math
from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conditions import DRAWN_SETTINGS, Conditions
from rwojax.core.history import History
from rwojax.core.ranges import Range, largest

_MOST_BLUR = 0.85  # the share of a change that a step's reading can miss
_LEVEL_DECAY = 0.85
_LATEST_OUTAGE, _LONGEST_OUTAGE = 40, 60  # in steps


class Blur(NamedTuple):
    """A sensor that lags more as the reward falls, as when a camera loses sight of its markers."""

    level: Array  # [...]: the reward's running mean
    blurred: Array  # [...]

    def after(self, xp: Namespace, sensor: Conditions, reward: Array, started: Array) -> "Blur":
        level, blurred = (xp.where(started, each, reward) for each in self)
        level = reward + _LEVEL_DECAY * (level - reward)
        missed = (sensor.reward_blur_below - level) / sensor.reward_blur_span
        blurred = reward + xp.clip(missed, 0, _MOST_BLUR) * (blurred - reward)
        return Blur(xp.asarray(level, xp.float32), xp.asarray(blurred, xp.float32))


class Feedback(NamedTuple):
    """The state of the sensor in one episode, and the `history` that the actor is given."""

    delay_buffer: Array  # [..., delay]: readings on their way, oldest first; None with no delay
    history: History
    lots: Array = None  # [..., L] in [0, 1): where in its range each fault lies in this episode
    error: Array = None  # [...]: the last noise, in standard units; None if it is white
    blur: Blur | None = None

    @staticmethod
    def initial(
        xp: Namespace,
        sensor: Conditions,
        move_size: int,
        batch: tuple[int, ...] = (),
        lots: Array = None,
    ) -> "Feedback":
        """Return the state at an episode's start. The sensor reads 0 until a reward gets through.

        `lots` are standard uniforms [..., sensor.lot_count], or None if no fault is a range.
        """
        delay = int(largest(sensor.reward_delay))
        delay_buffer = xp.zeros((*batch, delay), xp.float32) if delay else None
        lots = xp.asarray(lots, xp.float32) if sensor.lot_count else None
        error = xp.zeros(batch, xp.float32) if sensor.reward_correlation else None
        blur = Blur(*xp.zeros((2, *batch), xp.float32)) if sensor.reward_blur_span else None
        return Feedback(delay_buffer, History.initial(xp, move_size, batch), lots, error, blur)

    def fault(self, xp: Namespace, sensor: Conditions, name: str) -> Array:
        """The value [...] that the setting `name` has in this episode."""
        value = getattr(sensor, name)
        if not isinstance(value, Range):
            return value
        lot, (low, high) = self.lots[..., DRAWN_SETTINGS.index(name)], value
        if isinstance(low, int):  # every integer, including both ends, is equally likely
            return xp.minimum(low + xp.floor(lot * (high - low + 1)), high)
        return low + lot * (high - low)

    def is_dark(self, sensor: Conditions) -> Array:
        """Whether [...] this step lies in the episode's outage, as when a beam is blocked."""
        chance, start, length = (self.lots[..., index] for index in (-3, -2, -1))
        since = self.history.steps - _LATEST_OUTAGE * start
        return (chance < sensor.reward_outage) & (since > -1) & (since < _LONGEST_OUTAGE * length)

    def after(
        self, xp: Namespace, sensor: Conditions, move: Array, reward: Array, draws: tuple
    ) -> "Feedback":
        """Return the state after `move` [..., A] has earned `reward` [...].

        The sensor applies its faults in this order: outage, blur, gain, offset, noise, rounding,
        delay and dropout. A dropped reading repeats the last reading. `draws` is a standard normal
        and a standard uniform, each [...].
        """
        gain, offset, noise, delay = (self.fault(xp, sensor, name) for name in DRAWN_SETTINGS)
        if sensor.reward_outage:
            reward = xp.where(self.is_dark(sensor), 0.0, reward)
        if blur := self.blur:
            blur = blur.after(xp, sensor, reward, self.history.steps > 0)
            reward = blur.blurred
        if sensor.reward_gain != 1 or sensor.reward_offset:
            reward = gain * reward + offset
        normal, error = draws[0], None
        if kept := sensor.reward_correlation:  # AR(1), at its full size from the first step
            drifted = kept * self.error + math.sqrt(1 - kept**2) * normal
            normal = error = xp.asarray(
                xp.where(self.history.steps > 0, drifted, normal), xp.float32
            )
        if sensor.reward_noise:
            reward = reward + noise * normal
        if sensor.reward_quantum:
            reward = xp.round(reward / sensor.reward_quantum) * sensor.reward_quantum
        reading, delay_buffer = xp.asarray(reward, xp.float32), None
        if sensor.reward_delay:
            queue = xp.concatenate([self.delay_buffer, reading[..., None]], axis=-1)
            reading, delay_buffer = queue[..., 0], queue[..., 1:]
            if isinstance(sensor.reward_delay, Range):
                ages = xp.arange(queue.shape[-1])[::-1]
                reading = xp.sum(xp.where(ages == delay[..., None], queue, 0), axis=-1)
        if sensor.reward_dropout:
            reading = xp.where(draws[1] < sensor.reward_dropout, self.history.reward, reading)
        return Feedback(delay_buffer, self.history.extended(reading, move), self.lots, error, blur)

"""The one path from the true reward, through the sensor, to what a reward-only actor is given."""

from typing import NamedTuple

from envs_jax.arrays import Array, Namespace
from rwojax.core.conditions import Conditions
from rwojax.core.history import History


class Feedback(NamedTuple):
    delay_buffer: Array  # [..., delay]: readings on their way, oldest first; None with no delay
    history: History

    @staticmethod
    def initial(
        xp: Namespace, sensor: Conditions, move_size: int, batch: tuple[int, ...] = ()
    ) -> "Feedback":
        """At the start of an episode. The sensor reads 0 until the first reward gets through."""
        delay = sensor.reward_delay
        delay_buffer = xp.zeros((*batch, delay), xp.float32) if delay else None
        return Feedback(delay_buffer, History.initial(xp, move_size, batch))

    def after(
        self, xp: Namespace, sensor: Conditions, move: Array, reward: Array, draws: tuple
    ) -> "Feedback":
        """Once `move` [..., A] has earned `reward` [...].

        The sensor adds noise, rounds, delays and perhaps drops it, in that order. A dropped reading
        repeats the last one. `draws` is a standard normal and a standard uniform, each [...].
        """
        if sensor.reward_noise:
            reward = reward + sensor.reward_noise * draws[0]
        if sensor.reward_quantum:
            reward = xp.round(reward / sensor.reward_quantum) * sensor.reward_quantum
        reading, delay_buffer = xp.asarray(reward, xp.float32), None
        if sensor.reward_delay:
            queue = xp.concatenate([self.delay_buffer, reading[..., None]], axis=-1)
            reading, delay_buffer = queue[..., 0], queue[..., 1:]
        if sensor.reward_dropout:
            reading = xp.where(draws[1] < sensor.reward_dropout, self.history.reward, reading)
        return Feedback(delay_buffer, self.history.extended(reading, move))

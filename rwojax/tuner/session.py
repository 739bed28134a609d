"""Tuning within a budget: the history, the last readings, and what to recommend."""

import math

import numpy as np

from rwojax.tuner.result import Result
from rwojax.tuner.tuner import Tuner


class Session:
    """Like a `Tuner`, but its last reading is at the estimate, so the instrument is left there.

    The reading before that repeats the best one. If it comes out exactly the same, there is no
    noise, and the best reading may be believed.
    """

    def __init__(self, tuner: Tuner, budget: int) -> None:
        self.tuner, self.budget = tuner, budget
        self._settings: list[np.ndarray] = []
        self._readings: list[float] = []

    @property
    def left(self) -> int:
        return max(self.budget - len(self._readings), 0)

    def ask(self) -> np.ndarray:
        wanted = self.tuner.ask()
        if not self._readings:
            return wanted
        last, estimate = self._settings[-1], self.tuner.x
        if self.left == 2 and (best := self._best()) is not None:
            again = self._settings[best]
            if max(self._steps(last, again), self._steps(again, estimate)) <= 1:
                return again.copy()
        if max(self._steps(wanted, estimate), 1) < self.left:
            return wanted
        return self.tuner.knobs.within_reach(estimate, last)

    def tell(self, setting: np.ndarray, reading: float) -> None:
        self.tuner.tell(reading, setting)
        self._readings.append(reading)
        self._settings.append(setting)

    def _steps(self, start: np.ndarray, end: np.ndarray) -> int:
        """How many it takes to get there, with a margin for rounding."""
        return math.ceil(np.max(np.abs(end - start) / self.tuner.knobs.max_step) * (1 + 1e-6))

    def _best(self) -> int | None:
        """The index of the best reading. Among equals, it is the first."""
        scores = np.array(self._readings) * (-1 if self.tuner.minimise else 1)
        known = np.flatnonzero(np.isfinite(scores))
        return int(known[np.argmax(scores[known])]) if len(known) else None

    def _recommended(self) -> int | None:
        """The index of the reading whose setting is the result, or None for the estimate."""
        if self.left or (best := self._best()) is None:
            return None
        settings, readings, count = self._settings, self._readings, len(self._readings)
        latest = int(np.flatnonzero(np.isfinite(readings))[-1])
        is_repeated = best < count - 2 and np.array_equal(settings[best], settings[-2])
        is_exact = is_repeated and readings[best] == readings[-2]
        return best if is_exact and readings[best] != readings[latest] else latest

    def result(self) -> Result:
        knobs, index = self.tuner.knobs, self._recommended()
        count = min(len(self._settings), len(self._readings))
        return Result(
            x=self.tuner.x if index is None else self._settings[index].copy(),
            reading=math.nan if index is None else self._readings[index],
            settings=np.reshape(self._settings[:count], (count, len(knobs.low))),
            readings=np.array(self._readings[:count], float),
            bounds=np.stack([knobs.low, knobs.high], axis=1),
        )

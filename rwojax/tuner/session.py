"""Tuning within a budget: the history, the last readings, and what to recommend."""

import math

import numpy as np

from rwojax.tuner.result import Result
from rwojax.tuner.tuner import Tuner


class Session:
    """A `Tuner` with a budget and a history.

    The last reading is taken at the tuner's estimate, so that the instrument is left there. The
    reading before the last repeats the best reading. If the repeat gives exactly the same value,
    the instrument has no noise, and the best reading can be trusted.
    """

    def __init__(self, tuner: Tuner, budget: int) -> None:
        self.tuner, self.budget = tuner, budget
        self._settings: list[np.ndarray] = []
        self._readings: list[float] = []
        self._believed: list[int] = []  # the indices of the readings that the tuner used

    @property
    def left(self) -> int:
        return max(self.budget - len(self._readings), 0)

    def ask(self) -> np.ndarray:
        wanted = self.tuner.ask()
        if not self._readings:
            return wanted
        last, estimate = self._settings[-1], self.tuner.x
        if self.left == 2 and self._believed:  # repeat the best reading, if that is in reach
            best = self._settings[self._best()]
            if self._steps(last, best) == self._steps(best, estimate) == 1:
                return best.copy()
        if self._steps(wanted, estimate) < self.left:  # there is time for another probe
            return wanted
        return self.tuner.knobs.within_reach(estimate, last)

    def tell(self, setting: np.ndarray, reading: float) -> None:
        self.tuner.tell(reading, setting)
        if not self.tuner.passed_over:
            self._believed.append(len(self._readings))
        self._readings.append(reading)
        self._settings.append(setting)

    def _steps(self, start: np.ndarray, end: np.ndarray) -> int:
        """Return the number of readings needed to go from `start` to `end` within `max_step`."""
        share = np.max(np.abs(end - start) / self.tuner.knobs.safe_step)
        return max(math.ceil(share), 1)

    def _best(self) -> int:
        """Return the index of the best reading. A tie goes to the earliest."""
        return (min if self.tuner.minimise else max)(self._believed, key=self._readings.__getitem__)

    def _recommended(self) -> int | None:
        """Return the index of the reading to recommend, or None to recommend the estimate."""
        if self.left or not self._believed:
            return None
        best, latest, repeat = self._best(), self._believed[-1], len(self._readings) - 2
        is_repeated = best < repeat and np.array_equal(self._settings[best], self._settings[repeat])
        is_exact = is_repeated and self._readings[best] == self._readings[repeat]
        return best if is_exact and self._readings[best] != self._readings[latest] else latest

    def result(self) -> Result:
        knobs, index = self.tuner.knobs, self._recommended()
        return Result(
            x=self.tuner.x if index is None else self._settings[index].copy(),
            reading=math.nan if index is None else self._readings[index],
            settings=np.reshape(self._settings, (-1, len(knobs.low))),
            readings=np.array(self._readings, float),
            bounds=np.stack([knobs.low, knobs.high], axis=1),
        )

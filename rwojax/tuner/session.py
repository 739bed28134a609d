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
        self._believed: list[int] = []  # the indices of those that the tuner has used

    @property
    def left(self) -> int:
        return max(self.budget - len(self._readings), 0)

    def ask(self) -> np.ndarray:
        wanted = self.tuner.ask()
        if not self._readings:
            return wanted
        last, estimate = self._settings[-1], self.tuner.x
        if self.left == 2 and self._believed:  # the repeat, if it is on the way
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
        """The readings that it takes to go from `start` and read at `end`."""
        share = np.max(np.abs(end - start) / self.tuner.knobs.safe_step)
        return max(math.ceil(share), 1)

    def _best(self) -> int:
        """The index of the best reading. Among equals, it is the first."""
        return (min if self.tuner.minimise else max)(self._believed, key=self._readings.__getitem__)

    def _recommended(self) -> int | None:
        """The index of the reading whose setting is the result, or None for the estimate."""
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

"""Whether two contenders really differ, judged by their differences in the same episodes."""

import math
from typing import NamedTuple

import numpy as np

from rwojax.reporting.tables import figure

_FALSE_ALARMS = 0.05  # the chance that any of a comparison's differences is wrongly called real


class Pair(NamedTuple):
    first: str
    second: str
    difference: float  # the first's mean return, less the second's
    interval: tuple[float, float] | None  # None for a single episode
    wins: int  # the episodes in which the first earned more
    episodes: int
    real: bool

    @staticmethod
    def of(first: str, ours: np.ndarray, second: str, theirs: np.ndarray, pairs: int) -> "Pair":
        """From each one's returns [seeds, episodes]. This is one of so many `pairs`.

        Pairing takes out what makes an episode hard for both. Training's seeds vary too, so their
        variance is added, with Welch's degrees of freedom. Bonferroni's rule widens the interval.
        """
        from scipy.special import stdtrit  # slow, and every command imports this module

        gaps = ours.mean(axis=0) - theirs.mean(axis=0)
        mean, interval = float(gaps.mean()), None
        if len(gaps) > 1:
            samples = [gaps, *(each.mean(axis=1) for each in (ours, theirs) if len(each) > 1)]
            variances = np.array([each.var(ddof=1) / len(each) for each in samples])
            half = 0.0
            if (total := variances.sum()) > 0:
                freedom = 1 / np.sum((variances / total) ** 2 / [len(each) - 1 for each in samples])
                half = float(stdtrit(freedom, 1 - _FALSE_ALARMS / 2 / pairs)) * math.sqrt(total)
            interval = mean - half, mean + half
        # However alike the gaps are, so few might all have one sign by chance.
        enough = 2 * 0.5 ** np.count_nonzero(gaps) <= _FALSE_ALARMS / pairs
        real = bool(enough and interval and not interval[0] <= 0 <= interval[1])
        return Pair(first, second, mean, interval, int(np.sum(gaps > 0)), len(gaps), real)

    def __str__(self) -> str:
        if self.interval is None:
            return f"One episode cannot tell {self.first} from {self.second}."
        if self.interval == (0, 0):
            return f"{self.first} and {self.second} earn the same in every episode."
        sign, word = (1, "more") if self.difference >= 0 else (-1, "less")
        low, high = map(figure, sorted(sign * end for end in self.interval))
        verdict = "That difference is real." if self.real else "That may be chance."
        return (
            f"{self.first} earns {figure(abs(self.difference))} {word} than {self.second} "
            f"({low} to {high}), and wins {self.wins} of {self.episodes} episodes. {verdict}"
        )

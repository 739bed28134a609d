"""A paired test of whether two policies differ, from their returns on the same episodes."""

import math
from typing import NamedTuple

import numpy as np

from rwojax.reporting.tables import figure

_FALSE_ALARMS = 0.05  # the chance that any of a comparison's differences is wrongly called real


class Pair(NamedTuple):
    """The difference between two rows of a comparison. Print a pair to read its verdict.

    Attributes:
        first: The first row's name.
        second: The second row's name.
        difference: The first row's mean return, minus the second row's mean return.
        interval: The confidence interval of `difference`, or None for a single episode. The
            intervals of all the pairs in a comparison hold together with 95% confidence.
        wins: The number of episodes in which the first row earned more.
        episodes: The number of episodes.
        real: Whether the difference is statistically significant.
    """

    first: str
    second: str
    difference: float
    interval: tuple[float, float] | None
    wins: int
    episodes: int
    real: bool

    @staticmethod
    def of(first: str, ours: np.ndarray, second: str, theirs: np.ndarray, pairs: int) -> "Pair":
        """Test two rows against each other.

        Pairing the episodes removes the variation that both rows share. The variance over training
        seeds is added, with Welch's degrees of freedom.

        Args:
            first: The first row's name.
            ours: The first row's returns [seeds, episodes].
            second: The second row's name.
            theirs: The second row's returns [seeds, episodes].
            pairs: The number of pairs in the comparison, for Bonferroni's correction.

        Returns:
            The result of the test.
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
        # A sign test: with too few gaps, all could have the same sign by chance.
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

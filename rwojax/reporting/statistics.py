"""95% confidence intervals."""

import math
import statistics

import numpy as np


def mean_interval(values: np.ndarray) -> tuple[float, float] | None:
    """Return Student's t interval for the mean of `values` [N], or None for a single value."""
    from scipy.special import stdtrit  # slow, and every command imports this module

    if len(values) < 2:
        return None
    half = stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values))
    return float(np.mean(values) - half), float(np.mean(values) + half)


def share_interval(successes: np.ndarray) -> tuple[float, float]:
    """Return Wilson's interval for the share of true `successes` [N]. It is valid at 0 and 1."""
    count, share = len(successes), float(np.mean(successes))
    pull = statistics.NormalDist().inv_cdf(0.975) ** 2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(centre - half, 0.0), min(centre + half, 1.0)

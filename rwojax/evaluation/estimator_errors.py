"""Measuring an estimator's error, and finding the sensor settings that imitate that error."""

from collections.abc import Mapping

import numpy as np

from rwojax.core.ranges import Range

_PLAIN_SUMS, SUMS = 9, 14  # the rest are for `blur_summary`
_SD_OVER_GEOMETRIC_MEAN = 1.887  # for the absolute value of a normal variable
_WIDEST_RANGE = 4  # caps the noise range, since one lost episode can inflate the rms error
_WIDEST_WITH_BLUR = 1.5  # a lower cap, since the blur already explains the large errors
_TINY = 1e-12
_LEAST_SLOPE = 0.01

Errors = Mapping[str, list[float]]  # each measure, for each output


def error_sums(estimate: np.ndarray, truth: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Return the sums [SUMS, K] that `error_summary` needs, from windows [N, T, K].

    Steps that `first` [N, T] marks as an episode's first are left out.
    """
    error, counted = np.nan_to_num(estimate - truth), ~first[..., None]
    truth, pairs = np.nan_to_num(truth).astype(np.float64), counted[:, 1:] & counted[:, :-1]
    now, before = error[:, 1:], error[:, :-1]
    logs = (np.log(np.abs(each) + _TINY) for each in (now, now - before))
    terms = [counted * each for each in (np.ones_like(error), truth, truth**2, error**2)]
    terms += [pairs * each for each in (now * before, now**2 + before**2, np.ones_like(now), *logs)]
    level = (counted * truth).sum(1, keepdims=True) / np.maximum(counted.sum(1, keepdims=True), 1)
    change = pairs * np.diff(truth, axis=1)
    terms += [change**2 * level**power for power in range(3)]
    terms += [change * (before - now) * level**power for power in range(2)]
    return np.array([term.sum(axis=(0, 1), dtype=np.float64) for term in terms])


def error_summary(sums: np.ndarray) -> dict[str, list[float]]:
    """Return the rms error, its lag-1 correlation, and the spread of the true values.

    The `typical_` measures use geometric means. They equal the plain measures for a normal error,
    but rare large errors hardly move them.
    """
    plain = sums[:_PLAIN_SUMS]
    count, truth, truth_squared, error_squared, lagged, paired, pairs, log_size, log_change = plain
    count, pairs = np.maximum(count, 1), np.maximum(pairs, 1)
    found = {
        "rms_error": np.sqrt(error_squared / count),
        "spread": np.sqrt(np.maximum(truth_squared / count - (truth / count) ** 2, 0)),
        "correlation": 2 * lagged / np.maximum(paired, 1e-30),
    }
    if log_size.any():  # a run of format 2 has not summed these
        found["typical_error"] = _SD_OVER_GEOMETRIC_MEAN * np.exp(log_size / pairs)
        found["typical_correlation"] = 1 - np.exp(2 * (log_change - log_size) / pairs) / 2
    return {name: values.tolist() for name, values in found.items()}


def blur_summary(sums: np.ndarray) -> dict[str, list[float]]:
    """Fit the sensor's blur, and return `blur_below` and `blur_span`.

    The share of a reward's change that the estimator misses is fitted as a linear function of the
    window's mean reward. The result is empty unless more is missed at lower rewards.
    """
    *squares, missed, missed_by_level = sums[_PLAIN_SUMS:, 0]
    fit = np.linalg.lstsq([squares[:2], squares[1:]], [missed, missed_by_level])
    (at_zero, slope), rank = fit[0].tolist(), fit[2]
    if rank < 2 or slope > -_LEAST_SLOPE:
        return {}
    return {"blur_below": [-at_zero / slope], "blur_span": [-1 / slope]}


def matching_sensor(errors: Errors) -> dict[str, str]:
    """The settings with which to train a policy for a reward estimator that has these `errors`."""
    rms = errors["rms_error"][0]
    typical = errors.get("typical_error", [rms])[0]
    blur = [name for name in ("blur_below", "blur_span") if name in errors]
    widest = _WIDEST_WITH_BLUR if blur else _WIDEST_RANGE
    low, high = (float(f"{x:.2g}") for x in (typical, min(rms, widest * typical)))
    correlation = errors.get("typical_correlation", errors["correlation"])[0]
    return {
        "reward_noise": str(Range(low, high) if low < high else high),
        "reward_correlation": f"{np.clip(correlation, -0.99, 0.99):.2f}",
        **{f"reward_{name}": f"{errors[name][0]:.2g}" for name in blur},
    }

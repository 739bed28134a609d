"""A Kalman filter on the offset from the goal, as a feature for many dimensions.

Each step gives one linear equation in the offset. An LSTM learns to solve those equations only
roughly, and then needs a second round of probes. So the filter solves them, and the policy learns
only where to move.
"""

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, Tracker
from rwojax.tasks.pointmass import features

# Variances, relative to the start's variance. They keep the filter stable and self-correcting.
_READING_NOISE, _MOVE_NOISE = 1e-5, 1e-6


def _size(dimensions: int) -> int:
    return dimensions * (1 + dimensions)


def _step(xp: Namespace, summary: Array, history: History) -> tuple[Array, Array]:
    """`summary` holds the estimate [D], then the identity less its covariance [D, D]."""
    move, size = history.move, history.move.shape[-1]
    identity, batch = xp.eye(size, dtype=xp.float32), summary.shape[:-1]
    estimate = summary[..., :size] + move
    covariance = identity - xp.reshape(summary[..., size:], (*batch, size, size))
    covariance = covariance + _MOVE_NOISE * identity

    distance, product = features.ranging(xp, history)
    scale = features.action_scale(xp, history)[..., None]
    measured = move * (history.steps > 1)[..., None]
    spread = xp.sum(covariance * measured[..., None, :], axis=-1)
    variance = xp.abs(xp.sum(spread * measured, axis=-1, keepdims=True)) + _READING_NOISE * scale**4
    surprise = product[..., None] - xp.sum(estimate * measured, axis=-1, keepdims=True)
    estimate = xp.clip(estimate + spread * surprise / variance, -100.0, 100.0)
    covariance = covariance - spread[..., :, None] * spread[..., None, :] / variance[..., None]

    # A direction that is still unknown, and the part of the distance that is not yet explained.
    axis = (history.steps[..., None] % size) == xp.arange(size)
    unknown = xp.sum(covariance * axis[..., None, :], axis=-1)
    unknown = unknown / xp.sqrt(xp.sum(unknown**2, axis=-1, keepdims=True) + 1e-3)
    rest = distance[..., None] ** 2 - xp.sum(estimate**2, axis=-1, keepdims=True)
    rest = xp.sqrt(xp.clip(rest / scale**2, 0.0, 4.0) + 0.01)
    inputs = [xp.clip(estimate / scale, -2.0, 2.0), unknown * rest, rest]
    explained = xp.reshape(identity - covariance, (*batch, size * size))
    return xp.concatenate([estimate, explained], axis=-1), xp.concatenate(inputs, axis=-1)


def _inputs(xp: Namespace, history: History) -> Array:
    return xp.stack([history.steps == 0, history.steps == 1, history.reward], -1).astype(xp.float32)


FEATURE_MAPS = {
    "pointmass-kalman": FeatureMap(_inputs, features.action_scale, Tracker.flat(_size, _step))
}

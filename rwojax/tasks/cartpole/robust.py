"""Cartpole's features for a sensor whose gain, offset and delay are unknown.

The action penalty moves the reward far more than the pole does, so it must be divided out with the
push that really earned the reading. Each delay is tried, and the one that leaves the smoothest
signal is believed. The gain and offset go with the signal's running mean.
"""

from envs_jax.arrays import Array, Namespace
from envs_jax.cartpole_rules import action_penalty
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, Tracker, joined, squash, sway_phase

_DELAYS = 8  # from 0 steps up
_ROUGHNESS_STEPS, _LEVEL_STEPS, _REFERENCE_READINGS = 100, 30, 20


def _step(xp: Namespace, summary: Array, history: History) -> tuple[Array, Array]:
    """For each delay, `summary` has a push, a signal and its roughness; then three numbers."""
    pushes, earlier, roughness = (summary[..., i * _DELAYS : (i + 1) * _DELAYS] for i in range(3))
    count, level, reference = (summary[..., i - 3, None] for i in range(3))
    pushes = xp.concatenate([history.move, pushes[..., :-1]], axis=-1)
    signals = history.reward[..., None] / action_penalty(pushes)
    count = count + ((count > 0) | (history.reward[..., None] != 0))  # readings so far
    change = xp.clip(signals - earlier, -1.0, 1.0) * (count > 1)
    roughness = roughness + (change**2 - roughness) / xp.clip(count, 1, _ROUGHNESS_STEPS)
    least = xp.min(roughness, axis=-1, keepdims=True) + 1e-9
    belief = (least / (roughness + 1e-9)) ** 8
    belief = belief / xp.sum(belief, axis=-1, keepdims=True)

    def believed(values: Array) -> Array:
        return xp.sum(belief * values, axis=-1, keepdims=True)

    signal, delays = believed(signals), xp.arange(_DELAYS, dtype=xp.float32)
    level = level + (signal - level) / xp.clip(count, 1, _LEVEL_STEPS)
    reference = xp.where(count <= _REFERENCE_READINGS, level, reference)
    ripple = squash(xp, 150 * (level - signal))
    phase = sway_phase(xp, history, believed(delays)[..., 0])[..., None]
    carriers = xp.concatenate([xp.cos(phase), xp.sin(phase), believed(pushes)], axis=-1)
    inputs = [
        ripple,
        ripple * carriers,
        carriers,
        squash(xp, 40 * (reference - signal)),
        believed(delays) / 2,
        squash(xp, 400 * xp.sqrt(least)),
    ]
    kept = [pushes, signals, roughness, count, level, reference]
    return xp.concatenate(kept, axis=-1), xp.concatenate(inputs, axis=-1)


def _inputs(xp: Namespace, history: History) -> Array:
    phase = sway_phase(xp, history)
    return joined(xp, history, [xp.cos(phase), xp.sin(phase)], [2 * history.move])


FEATURE_MAPS = {
    "cartpole-robust": FeatureMap(_inputs, tracker=Tracker(lambda _: 3 * _DELAYS + 3, _step))
}

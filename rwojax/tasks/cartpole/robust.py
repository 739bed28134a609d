"""Cartpole's features for a sensor whose gain, offset and delay are unknown.

The action penalty changes the reward far more than the pole does. So the penalty must be divided
out, using the push that really earned the reading. Subtracting the signal's running mean removes
the gain and offset.
"""

from envs_jax.cartpole_rules import action_penalty
from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks import delays
from rwojax.tasks.features import FeatureMap, Tracker, joined, squash, sway_phase

_LEVEL_STEPS, _REFERENCE_READINGS = 30, 20


def _signal(reading: Array, moves: Array) -> Array:
    return reading / action_penalty(moves[..., 0])


def _step(xp: Namespace, summary: Array, history: History) -> tuple[Array, Array]:
    """`summary` holds the signal's running mean, its first readings' mean, and `delays`' state."""
    level, reference = summary[..., :1], summary[..., 1:2]
    found = delays.aligned(xp, summary[..., 2:], history, _signal)
    pushes, count = found.moves[..., 0], found.count

    def believed(values: Array) -> Array:
        return xp.sum(found.belief * values, axis=-1, keepdims=True)

    signal, delay = believed(found.signals), believed(xp.arange(delays.DELAYS, dtype=xp.float32))
    level = level + (signal - level) / xp.clip(count, 1, _LEVEL_STEPS)
    reference = xp.where(count <= _REFERENCE_READINGS, level, reference)
    ripple = squash(xp, 150 * (level - signal))
    phase = sway_phase(xp, history, delay[..., 0])[..., None]
    carriers = xp.concatenate([xp.cos(phase), xp.sin(phase), believed(pushes)], axis=-1)
    inputs = [
        ripple,
        ripple * carriers,
        carriers,
        squash(xp, 40 * (reference - signal)),
        delay / 2,
        squash(xp, 400 * xp.sqrt(found.roughness)),
    ]
    kept = [level, reference, found.summary]
    return xp.concatenate(kept, axis=-1), xp.concatenate(inputs, axis=-1)


def _inputs(xp: Namespace, history: History) -> Array:
    phase = sway_phase(xp, history)
    return joined(xp, history, [xp.cos(phase), xp.sin(phase)], [2 * history.move])


FEATURE_MAPS = {
    "cartpole-robust": FeatureMap(
        _inputs, tracker=Tracker.flat(lambda size: 2 + delays.summary_size(size), _step)
    )
}

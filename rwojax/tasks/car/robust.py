"""The car's features for a sensor whose gain, offset and delay are unknown.

The car starts at rest one waypoint from the next, so its first readings calibrate the sensor.
"""

import math

from envs_jax.car.track import HALF_WIDTH, SPACING
from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.car import features
from rwojax.tasks.features import FeatureMap, Tracker, squash

_FIRST_REWARD = math.exp(-SPACING / HALF_WIDTH)
_REFERENCE_READINGS = 8
_RECENT = 7  # steps from one waypoint to the next; a mean over them has no sawtooth


def _step(xp: Namespace, summary: Array, history: History) -> tuple[Array, Array]:
    """`summary` holds the count of readings, the mean of the first few, and the latest readings."""
    count, reference, recent = summary[..., 0], summary[..., 1], summary[..., 2:]
    count = count + ((count > 0) | (history.reward != 0))
    learning = (count <= _REFERENCE_READINGS) / xp.maximum(count, 1)
    reference = reference + learning * (history.reward - reference)
    gain = xp.where(count > 0, xp.clip(reference / _FIRST_REWARD, 0.1, 10.0), 1.0)
    calibrated = history._replace(
        reward=history.reward / gain, earlier_reward=history.earlier_reward / gain
    )
    reward = calibrated.reward[..., None]
    recent = xp.where((count == 1)[..., None], reward, recent)
    change = reward[..., 0] - recent[..., -1]
    recent = xp.concatenate([reward, recent[..., :-1]], axis=-1)
    slow = [
        8 * (xp.mean(recent, axis=-1) - 0.75) * (count > 0),
        8 * (xp.max(recent, axis=-1) - 0.9) * (count > 0),
        squash(xp, 20 * change),
        5 * xp.log(gain),
    ]
    kept = xp.concatenate([xp.stack([count, reference], axis=-1), recent], axis=-1)
    return kept, xp.concatenate([features.inputs(xp, calibrated), xp.stack(slow, -1)], axis=-1)


def _inputs(xp: Namespace, history: History) -> Array:
    return (history.reward == 0)[..., None].astype(xp.float32)


FEATURE_MAPS = {
    "car-robust": FeatureMap(_inputs, tracker=Tracker.flat(lambda _: 2 + _RECENT, _step))
}

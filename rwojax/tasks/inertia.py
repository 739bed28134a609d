"""`features=generic-inertial`: the generic features, and what forces do to the reward.

A force changes the next reward far less than the body's speed does. The force shows in the reward's
second difference, and a change of force shows in the third difference.
"""

import functools
from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, Tracker, generic, squash
from rwojax.tasks.profile import Profile

GENERIC_INERTIAL = "generic-inertial"

_SIGNALS = 2
_RATE = 0.25  # the share of each step in the running means


class Summary(NamedTuple):
    differences: Array  # [..., 2, S]: the latest first and second differences of each signal
    sizes: Array  # [..., 2, S]: the typical sizes of the second and third differences
    responses: Array  # [..., S, A]: the mean third difference, times each axis's change of move


def _initial(xp: Namespace, axes: int, batch: tuple[int, ...]) -> Summary:
    pairs = xp.zeros((*batch, 2, _SIGNALS), xp.float32)
    return Summary(pairs, pairs, xp.zeros((*batch, _SIGNALS, axes), xp.float32))


def _signals(profile: Profile, xp: Namespace, reward: Array, move: Array) -> Array:
    """The reward without its action cost [..., S]: plain, and logarithmic above its worst."""
    above = reward - profile.signal_low + profile.cost(xp, reward, move)
    above = xp.clip(above / profile.signal_spread, -1e6, 1e6)
    return xp.stack([above, squash(xp, 1e5 * above)], axis=-1)


def _step(profile: Profile, xp: Namespace, before: Summary, history: History) -> tuple:
    steps = history.steps[..., None]
    now = _signals(profile, xp, history.reward, history.move)
    earlier = _signals(profile, xp, history.earlier_reward, history.earlier_move)
    first = (now - earlier) * (steps > 1)
    second = (first - before.differences[..., 0, :]) * (steps > 2)
    third = (second - before.differences[..., 1, :]) * (steps > 3)
    higher = xp.stack([second, third], axis=-2)
    sizes = before.sizes + _RATE * (xp.abs(higher) - before.sizes)
    relative = higher / (2 * sizes + 1e-6)

    turn = squash(xp, 3 * (history.move - history.earlier_move))
    response = relative[..., 1, :, None] * turn[..., None, :]
    responses = before.responses + _RATE * (response - before.responses)
    parts = [relative, xp.log(sizes + 1e-6) / 3 + 2, response, 2 * responses]
    flat = [xp.reshape(part, (*steps.shape[:-1], -1)) for part in parts]
    summary = Summary(xp.stack([first, second], axis=-2), sizes, responses)
    level, speed = squash(xp, now[..., 1:] / 8) - 1, squash(xp, 10 * first)
    return summary, xp.concatenate([level, speed, *flat], axis=-1)


def feature_map(profile: Profile) -> FeatureMap:
    tracker = Tracker(_initial, functools.partial(_step, profile))
    return FeatureMap(functools.partial(generic, profile), tracker=tracker)

"""Feature maps: fixed functions from a `History` to the LSTM's input [..., F].

They run in float32, since coarser types would erase the changes that carry the signal. Policy
files refer to a map by name, so a released map never changes: add another instead.
"""

from collections.abc import Callable

from envs_jax.arrays import Array, Namespace
from rwojax.history import History

FeatureMap = Callable[[Namespace, History], Array]


def _joined(xp: Namespace, history: History, scalars: list[Array], vectors: list[Array]) -> Array:
    """Flags for the first two steps, then the features, which are 0 before any reward."""
    flags = xp.stack([history.steps == 0, history.steps == 1], axis=-1).astype(xp.float32)
    features = xp.concatenate([xp.stack(scalars, axis=-1), *vectors], axis=-1)
    return xp.concatenate([flags, features * (1 - flags[..., :1])], axis=-1)


def _squash(xp: Namespace, value: Array) -> Array:
    """asinh: linear near 0 and logarithmic beyond. XLA's own is much slower than this form."""
    size = xp.where(value < 0, -value, value)
    squashed = xp.log(size + xp.sqrt(1 + size**2))
    return xp.where(value < 0, -squashed, squashed)


def raw(xp: Namespace, history: History) -> Array:
    """The paper's input: the last reward and action."""
    return xp.concatenate([history.reward[..., None], history.move], axis=-1)


def ranging(xp: Namespace, history: History) -> tuple[Array, Array]:
    """Pointmass's distance [...], and the dot product [...] of its offset with the last move.

    The law of cosines gives the second from two distances in a row.
    """
    distance, earlier = (
        -xp.log(xp.clip(reward, 1e-12, 1.0)) for reward in (history.reward, history.earlier_reward)
    )
    product = (distance**2 - earlier**2 + xp.sum(history.move**2, axis=-1)) / 2
    return distance, product * (history.steps > 1)


def pointmass(xp: Namespace, history: History) -> Array:
    """The distance to the goal, and the part of the offset that lies along the last move."""
    distance, product = ranging(xp, history)
    length = xp.sqrt(xp.sum(history.move**2, axis=-1) + 1e-6)
    along = xp.clip(product / length, -distance, distance)
    scalars = [history.reward, distance / 2, xp.log(distance + 0.01) / 2, along]
    return _joined(xp, history, scalars, [history.move, (along / length)[..., None] * history.move])


def cartpole(xp: Namespace, history: History) -> Array:
    """The reward with its known action penalty divided out, and its change, on several scales."""
    push = history.move[..., 0]
    shortfall = 1 - history.reward / (1 - push**2 / 5)
    earlier = 1 - history.earlier_reward / (1 - history.earlier_move[..., 0] ** 2 / 5)
    change = (shortfall - earlier) * (history.steps > 1)
    fine, coarse = _squash(xp, 3e4 * change) / 2, _squash(xp, 100 * change)
    scalars = [
        push,
        _squash(xp, 10 * push),
        shortfall,
        _squash(xp, 50 * shortfall),
        _squash(xp, 3000 * shortfall) / 3,
        fine,
        coarse,
        fine * _squash(xp, 10 * push),
        coarse * push,
    ]
    return _joined(xp, history, scalars, [])


def car(xp: Namespace, history: History) -> Array:
    """The gap to the waypoint that the reward implies, and its change, on two scales."""
    gap, earlier = (
        -xp.log(xp.clip(reward, 0.05, 2.0)) for reward in (history.reward, history.earlier_reward)
    )
    change = (gap - earlier) * (history.steps > 1)
    # At a steady 25 units a second the gap shrinks by 0.075 a step, and jumps at each waypoint.
    closing = xp.clip(change * 15 + 1, -2.0, 2.0)
    scalars = [
        4 * history.reward - 3,
        3 * gap - 1,
        _squash(xp, 20 * gap) - 2,
        3 * change,
        closing,
        closing * history.move[..., 0],
        _squash(xp, 10 * (gap**2 - earlier**2)) * (history.steps > 1),
    ]
    return _joined(xp, history, scalars, [2 * history.move])


FEATURE_MAPS: dict[str, FeatureMap] = {
    "raw": raw,
    "pointmass": pointmass,
    "cartpole": cartpole,
    "car": car,
}

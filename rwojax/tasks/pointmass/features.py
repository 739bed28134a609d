"""What two distances in a row tell of the goal, and a controller that needs no more."""

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks.features import FeatureMap, joined

_PROBE = 0.7  # a shorter probe magnifies rounding errors from one axis to the next


def _distance(xp: Namespace, reward: Array) -> Array:
    return -xp.log(xp.clip(reward, 1e-12, 1.0))


def ranging(xp: Namespace, history: History) -> tuple[Array, Array]:
    """Return the distance to the goal [...], and the offset's dot product with the last move.

    The law of cosines gives the dot product [...] from two distances in a row.
    """
    distance, earlier = _distance(xp, history.reward), _distance(xp, history.earlier_reward)
    product = (distance**2 - earlier**2 + xp.sum(history.move**2, axis=-1)) / 2
    return distance, product * (history.steps > 1)


def _scale(xp: Namespace, reward: Array, seen: Array) -> Array:
    """About twice the distance to the goal, and 1 when that is far or not yet `seen`."""
    return xp.where(seen, xp.minimum(xp.tanh(2 * _distance(xp, reward)) + 0.003, 1.0), 1.0)


def action_scale(xp: Namespace, history: History) -> Array:
    return _scale(xp, history.reward, history.steps > 0)


def inputs(xp: Namespace, history: History) -> Array:
    """The distance to the goal, and the part of the offset that lies along the last move.

    Lengths are in the action scale, as the moves are, so homing in looks alike at every distance.
    A one-hot clock over one round of probes saves the LSTM from counting, and gives each
    measurement a slot of its own.
    """
    distance, product = ranging(xp, history)
    scale = action_scale(xp, history)
    earlier_scale = _scale(xp, history.earlier_reward, history.steps > 1)
    # The floor keeps gradients tame when the move is too short to have a direction.
    length = xp.sqrt(xp.sum(history.move**2, axis=-1) + (0.2 * earlier_scale) ** 2)
    along = xp.clip(product / length, -distance, distance) / scale
    scalars = [
        history.reward,
        xp.minimum(distance, 8) / 2,
        along,
        xp.log(scale / earlier_scale) / 2,
    ]
    vectors = [history.move / earlier_scale[..., None], (along / length)[..., None] * history.move]
    period = history.move.shape[-1] + 4
    clock = ((history.steps[..., None] % period) == xp.arange(period)).astype(xp.float32)
    return joined(xp, history, scalars, [*vectors, 2 * clock, clock * along[..., None]])


def trilateration(xp: Namespace, known: Array, history: History) -> tuple[Array, Array]:
    """Stand still once, then probe one axis a step. Return the next `known`, and the move.

    `known` [A] is the offset along the axes probed so far. On those axes, the move already heads
    for the goal.
    """
    axes, probed = xp.arange(len(known)), history.steps - 2
    known = xp.where(axes < probed, known + history.move, 0.0)
    found = (ranging(xp, history)[1] - xp.sum(known * history.move)) / _PROBE
    known = xp.where(axes == probed, found, known)
    return known, xp.where(axes == probed + 1, _PROBE, xp.clip(-known, -1.0, 1.0))


FEATURE_MAPS = {"pointmass": FeatureMap(inputs, action_scale)}

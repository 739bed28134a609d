"""Feature maps: fixed functions from a `History` to the LSTM's input, and to the unit of its moves.

They run in float32, since coarser types would erase the changes that carry the signal. Policy
files refer to a map by name, so a released map never changes: add another instead.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.core.history import History

if TYPE_CHECKING:
    from rwojax.tasks.profile import Profile

GENERIC = "generic"

_SWAY_PERIOD = 40  # steps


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


def _sway_phase(xp: Namespace, history: History) -> Array:
    return (2 * xp.pi * (history.steps % _SWAY_PERIOD) / _SWAY_PERIOD).astype(xp.float32)


def _distance(xp: Namespace, reward: Array) -> Array:
    return -xp.log(xp.clip(reward, 1e-12, 1.0))


def raw(xp: Namespace, history: History) -> Array:
    """The paper's input: the last reward and action."""
    return xp.concatenate([history.reward[..., None], history.move], axis=-1)


def ranging(xp: Namespace, history: History) -> tuple[Array, Array]:
    """Pointmass's distance [...], and the dot product [...] of its offset with the last move.

    The law of cosines gives the second from two distances in a row.
    """
    distance, earlier = _distance(xp, history.reward), _distance(xp, history.earlier_reward)
    product = (distance**2 - earlier**2 + xp.sum(history.move**2, axis=-1)) / 2
    return distance, product * (history.steps > 1)


def _reach(xp: Namespace, reward: Array, seen: Array) -> Array:
    """About twice the distance to Pointmass's goal, and 1 when that is far or not yet `seen`."""
    return xp.where(seen, xp.minimum(xp.tanh(2 * _distance(xp, reward)) + 0.003, 1.0), 1.0)


def pointmass_reach(xp: Namespace, history: History) -> Array:
    return _reach(xp, history.reward, history.steps > 0)


def pointmass(xp: Namespace, history: History) -> Array:
    """The distance to the goal, and the part of the offset that lies along the last move.

    Lengths are in units of the reach, as the moves are, so homing in looks alike at every scale.
    A one-hot clock over one round of probes saves the LSTM from counting, and gives each
    measurement a slot of its own.
    """
    distance, product = ranging(xp, history)
    reach = pointmass_reach(xp, history)
    earlier_reach = _reach(xp, history.earlier_reward, history.steps > 1)
    # The floor keeps gradients tame when the move is too short to have a direction.
    length = xp.sqrt(xp.sum(history.move**2, axis=-1) + (0.2 * earlier_reach) ** 2)
    along = xp.clip(product / length, -distance, distance) / reach
    scalars = [
        history.reward,
        xp.minimum(distance, 8) / 2,
        along,
        xp.log(reach / earlier_reach) / 2,
    ]
    vectors = [history.move / earlier_reach[..., None], (along / length)[..., None] * history.move]
    period = history.move.shape[-1] + 4
    clock = ((history.steps[..., None] % period) == xp.arange(period)).astype(xp.float32)
    return _joined(xp, history, scalars, [*vectors, 2 * clock, clock * along[..., None]])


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


def cartpole_lock_in(xp: Namespace, history: History) -> Array:
    """For noisy rewards, whose changes say nothing: the reward times the phases of the sway."""
    push = history.move[..., 0]
    shortfall = 1 - history.reward / (1 - push**2 / 5)
    squashed = _squash(xp, 40 * shortfall)
    phase = _sway_phase(xp, history)
    carriers = [xp.cos(phase), xp.sin(phase), push]
    products = [squashed * carrier for carrier in carriers]
    return _joined(xp, history, [squashed, 3 * shortfall, *carriers, *products], [])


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


def generic(profile: "Profile", xp: Namespace, history: History) -> Array:
    """For any task: the reward less its action cost, and its change, in their measured units.

    Rewards tend to flatten out at their best and worst, so the distance from each is also given on
    a logarithmic scale, along with its change.
    """

    def above(mark: Array) -> Array:
        """The signal [..., 2] now and a step ago. `mark` comes off first, to save precision."""
        now = history.reward - mark + profile.cost(xp, history.move)
        earlier = history.earlier_reward - mark + profile.cost(xp, history.earlier_move)
        return xp.clip(xp.stack([now, earlier], axis=-1) / profile.signal_spread, -1e6, 1e6)

    def change(pair: Array) -> Array:
        pace = profile.signal_spread / profile.change_spread
        return xp.clip(pace * (pair[..., 0] - pair[..., 1]), -1e6, 1e6) * (history.steps > 1)

    level, shortfall = above(profile.signal_centre), -above(profile.signal_high)
    root = xp.sqrt(xp.maximum(shortfall, 0.0) + 1e-4)
    near_best = _squash(xp, 1000 * shortfall)
    near_worst = _squash(xp, 1000 * above(profile.signal_low))
    fine, relative = _squash(xp, 30 * change(shortfall)) / 2, _squash(xp, change(near_best))
    scalars = [
        _squash(xp, level[..., 0]),
        _squash(xp, root[..., 0]) * 2 - 1,
        near_best[..., 0] / 3 - 1.5,
        near_worst[..., 0] / 3 - 2,
        _squash(xp, change(shortfall)),
        fine,
        _squash(xp, 2 * change(root)),
        relative,
        _squash(xp, change(near_worst)),
    ]
    move, earlier_move = (
        _squash(xp, 10 * each) / 2 for each in (history.move, history.earlier_move)
    )
    vectors = [history.move, move, relative[..., None] * move, relative[..., None] * earlier_move]
    return _joined(xp, history, scalars, vectors)


def sample_history(move_size: int) -> History:
    """A fixed batch [5] from an episode's start, on which a user's features are tried."""
    reward = np.array([0, 0, 0.3, 0.8, -0.6, -0.5], np.float32)
    move = np.sin(np.outer([0, 0, 1, 2, 3, 4], 1 + np.arange(move_size)), dtype=np.float32)
    return History(np.arange(5, dtype=np.int32), reward[1:], move[1:], reward[:-1], move[:-1])


def _full_reach(xp: Namespace, history: History) -> Array:
    return xp.ones_like(history.reward)


class FeatureMap(NamedTuple):
    inputs: Callable[[Namespace, History], Array]  # [..., F]
    reach: Callable[[Namespace, History], Array] = _full_reach  # [...], the unit of the moves

    def move(self, xp: Namespace, history: History, sample: Array, sway: Array) -> Array:
        """The move [..., A] that the network's unclipped `sample` stands for.

        `sway` is the size of a cosine added to the first axis. A body with inertia barely follows
        white noise, so against a noisy reward a slow wave reveals far more for the same effort.
        """
        first_axis = xp.arange(sample.shape[-1]) == 0
        wave = sway * xp.cos(_sway_phase(xp, history))[..., None] * first_axis
        return self.reach(xp, history)[..., None] * xp.clip(sample + wave, -1.0, 1.0)


FEATURE_MAPS = {
    "raw": FeatureMap(raw),
    "pointmass": FeatureMap(pointmass, pointmass_reach),
    "cartpole": FeatureMap(cartpole),
    "cartpole-lock-in": FeatureMap(cartpole_lock_in),
    "car": FeatureMap(car),
}

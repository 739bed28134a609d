"""Reward features: fixed functions from a `History` to the actor's input and action scale.

This module has the paper's features, the generic features, and their building blocks. Each task's
folder has that task's own features.

Features run in float32, since coarser types would erase the changes that carry the signal. Policy
files refer to a feature map by name, so a released map must never change: add another instead.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History
from rwojax.tasks import delays
from rwojax.tasks.profile import Profile

GENERIC, GENERIC_DELAYED, STANDARDISED = "generic", "generic-delayed", "standardised"

_SWAY_PERIOD = 40  # steps
_USUAL_MOVE = 1 / 3  # about the size of the random moves that measure a profile


def joined(xp: Namespace, history: History, scalars: list[Array], vectors: list[Array]) -> Array:
    """Flags for the first two steps, then the features, which are 0 before any reward."""
    flags = xp.stack([history.steps == 0, history.steps == 1], axis=-1).astype(xp.float32)
    features = xp.concatenate([xp.stack(scalars, axis=-1), *vectors], axis=-1)
    return xp.concatenate([flags, features * (1 - flags[..., :1])], axis=-1)


def squash(xp: Namespace, value: Array) -> Array:
    """asinh: linear near 0 and logarithmic beyond. XLA's asinh is much slower than this form."""
    size = xp.where(value < 0, -value, value)
    squashed = xp.log(size + xp.sqrt(1 + size**2))
    return xp.where(value < 0, -squashed, squashed)


def sway_phase(xp: Namespace, history: History, steps_ago: Array = 0) -> Array:
    return (2 * xp.pi * (history.steps % _SWAY_PERIOD - steps_ago) / _SWAY_PERIOD).astype(
        xp.float32
    )


def raw(xp: Namespace, history: History) -> Array:
    """The paper's input: the last reward and action."""
    return xp.concatenate([history.reward[..., None], history.move], axis=-1)


def standardised(profile: Profile, xp: Namespace, history: History) -> Array:
    """The paper's input at about unit size. The reward entry is 0 before the first reward."""
    reward = (history.reward - profile.reward_centre) / profile.reward_deviation
    reward = xp.where(history.steps > 0, reward, 0.0)
    return xp.concatenate([reward[..., None], history.move / _USUAL_MOVE], axis=-1)


def generic(profile: Profile, xp: Namespace, history: History) -> Array:
    """For any task: the reward with its action cost undone, and its change, in measured units.

    Rewards tend to flatten out near their best and worst values. So the distance from each of those
    two is also given on a logarithmic scale, along with its change.
    """

    def above(mark: Array) -> Array:
        """The signal less `mark` [..., 2], now and a step ago. Subtract first, for precision."""
        now = history.reward - mark + profile.cost(xp, history.reward, history.move)
        before = history.earlier_reward
        earlier = before - mark + profile.cost(xp, before, history.earlier_move)
        return xp.clip(xp.stack([now, earlier], axis=-1) / profile.signal_spread, -1e6, 1e6)

    def change(pair: Array) -> Array:
        pace = profile.signal_spread / profile.change_spread
        return xp.clip(pace * (pair[..., 0] - pair[..., 1]), -1e6, 1e6) * (history.steps > 1)

    level, shortfall = above(profile.signal_centre), -above(profile.signal_high)
    root = xp.sqrt(xp.maximum(shortfall, 0.0) + 1e-4)
    near_best = squash(xp, 1000 * shortfall)
    near_worst = squash(xp, 1000 * above(profile.signal_low))
    fine, relative = squash(xp, 30 * change(shortfall)) / 2, squash(xp, change(near_best))
    scalars = [
        squash(xp, level[..., 0]),
        squash(xp, root[..., 0]) * 2 - 1,
        near_best[..., 0] / 3 - 1.5,
        near_worst[..., 0] / 3 - 2,
        squash(xp, change(shortfall)),
        fine,
        squash(xp, 2 * change(root)),
        relative,
        squash(xp, change(near_worst)),
    ]
    move, earlier_move = (
        squash(xp, 10 * each) / 2 for each in (history.move, history.earlier_move)
    )
    vectors = [history.move, move, relative[..., None] * move, relative[..., None] * earlier_move]
    return joined(xp, history, scalars, vectors)


def sample_history(move_size: int) -> History:
    """A fixed batch [5] from an episode's start, on which a user's features are tried."""
    reward = np.array([0, 0, 0.3, 0.8, -0.6, -0.5], np.float32)
    move = np.sin(np.outer([0, 0, 1, 2, 3, 4], 1 + np.arange(move_size)), dtype=np.float32)
    return History(np.arange(5, dtype=np.int32), reward[1:], move[1:], reward[:-1], move[:-1])


def _unit_scale(xp: Namespace, history: History) -> Array:
    return xp.ones_like(history.reward)


class Tracker(NamedTuple):
    """More features, from a summary of the whole episode's rewards and moves so far."""

    initial: Callable[[Namespace, int, tuple[int, ...]], Any]  # xp, move size, batch -> summary
    step: Callable[[Namespace, Any, History], tuple[Any, Array]]  # -> next summary, features

    @staticmethod
    def flat(size: Callable[[int], int], step: Callable) -> "Tracker":
        """Return a tracker whose summary is an array [..., K], where K is `size(move_size)`."""
        return Tracker(lambda xp, axes, batch: xp.zeros((*batch, size(axes)), xp.float32), step)


class FeatureMap(NamedTuple):
    inputs: Any  # (xp, history) -> [..., F]; None if the tracker gives them all
    action_scale: Callable[[Namespace, History], Array] = _unit_scale  # [...]: a move's unit
    tracker: Tracker | None = None

    def initial_summary(self, xp: Namespace, move_size: int, batch: tuple[int, ...] = ()) -> Array:
        return self.tracker and self.tracker.initial(xp, move_size, batch)

    def step(self, xp: Namespace, summary: Array, history: History) -> tuple[Array, Array]:
        """The next summary, which is None without a tracker, and all of the actor's input."""
        if not self.tracker:
            return None, self.inputs(xp, history)
        summary, tracked = self.tracker.step(xp, summary, history)
        if self.inputs is None:
            return summary, tracked
        return summary, xp.concatenate([self.inputs(xp, history), tracked], axis=-1)

    def move(self, xp: Namespace, history: History, sample: Array, sway: Array) -> Array:
        """The move [..., A] that the network's unclipped `sample` stands for.

        `sway` is the size of a cosine added to the first axis. A body with inertia barely follows
        white noise, so against a noisy reward a slow wave reveals far more for the same effort.
        """
        first_axis = xp.arange(sample.shape[-1]) == 0
        wave = sway * xp.cos(sway_phase(xp, history))[..., None] * first_axis
        return self.action_scale(xp, history)[..., None] * xp.clip(sample + wave, -1.0, 1.0)


def generic_delayed(profile: Profile) -> FeatureMap:
    """The generic features of the moves that earned the readings, and the latest move."""

    def signal_of(xp: Namespace, reading: Array, moves: Array) -> Array:
        signal = reading - profile.signal_centre + profile.cost(xp, reading, moves)
        return signal / profile.change_spread

    def step(xp: Namespace, summary: Array, history: History) -> tuple[Array, Array]:
        size = history.move.shape[-1]
        kept, moves, _, belief, *_ = delays.aligned(
            xp, summary[..., size:], history, functools.partial(signal_of, xp)
        )
        earning = xp.sum(belief[..., None] * moves, axis=-2)
        paired = history._replace(move=earning, earlier_move=summary[..., :size])
        delay = xp.sum(belief * xp.arange(delays.DELAYS, dtype=xp.float32), -1, keepdims=True)
        inputs = xp.concatenate([generic(profile, xp, paired), delay / 2], axis=-1)
        return xp.concatenate([earning, kept], axis=-1), inputs

    tracker = Tracker.flat(lambda size: size + delays.summary_size(size), step)
    return FeatureMap(lambda xp, history: history.move, tracker=tracker)

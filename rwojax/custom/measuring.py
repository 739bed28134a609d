"""Measuring an environment's profile."""

import dataclasses
import functools
import warnings
from collections.abc import Callable

import numpy as np

from rwojax.core import user_code
from rwojax.core.errors import InputError
from rwojax.custom import registries
from rwojax.custom.exploring import BATCH, Episodes, Explorer
from rwojax.runtime.devices import split_cpu
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.profile import Profile

_STEPS = 200
_LARGEST_REWARD = 1e15  # beyond it, sums of squares leave float32
_EPSILON = float(np.finfo(np.float32).eps)


def measured(name: str) -> tuple[CustomTask, Explorer]:
    """The task that the user named. The seed is fixed, so all its runs share one profile."""
    if user_code.is_registered(name):
        return _measured_once(name, name)
    # Not cached, since in a notebook the same function may now make another environment.
    return _measured(name, user_code.admit("task", name))


def _measured(name: str, maker: str | Callable) -> tuple[CustomTask, Explorer]:
    split_cpu()  # for the training that follows
    env = registries.make_adapter(name, maker)
    low, high, assumed = env.bounds
    if assumed:
        warnings.warn(
            f"{name}'s actions are unbounded, so policies will act from {low} to {high}. "
            "Give its action_space finite bounds if that is the wrong range.",
            stacklevel=2,
        )
    unmeasured = dict.fromkeys((field.name for field in dataclasses.fields(Profile)), 1)
    ranged = CustomTask(
        name, Profile.of(**unmeasured | {"action_low": low, "action_high": high}), maker
    )
    explorer = Explorer(env, functools.partial(ranged.to_action, np), low.size)
    return CustomTask(name, measure(explorer, low, high), maker), explorer


_measured_once = functools.lru_cache(maxsize=4)(_measured)


def measure(explorer: Explorer, low: np.ndarray, high: np.ndarray) -> Profile:
    """The profile of an environment whose moves span the actions from `low` to `high`."""
    rng = np.random.default_rng(0)
    episodes = explorer.play(rng, _STEPS)
    reward = episodes.reward[episodes.live].astype(float)
    if np.abs(reward).max() > _LARGEST_REWARD:
        raise InputError(f"{explorer.env.name}'s rewards pass ±1e15. Scale them down.")
    observation = episodes.observation[episodes.live].astype(float)

    middle, reach = (high + low).ravel() / 2, (high - low).ravel() / 2
    squared_action = (middle + reach * episodes.move.astype(float)) ** 2
    cost = _curvature(explorer, rng) / np.where(reach > 0, reach, 1) ** 2
    changes = _changes(episodes, squared_action @ cost)
    plain_changes = _changes(episodes, np.zeros(episodes.reward.shape))
    if changes.sum() > 1.1 * plain_changes.sum():  # the cost is least at another action than 0
        cost, changes = 0 * cost, plain_changes

    signal = (episodes.reward + squared_action @ cost)[episodes.live]
    # A terminated episode earns 0 for ever, so the critic's range must then include 0.
    ends = episodes.terminated.any()
    spread = _spread(signal if changes.any() else reward)
    return Profile.of(
        action_low=low,
        action_high=high,
        action_cost=cost,
        state_centre=observation.mean(axis=0),
        state_spread=[_spread(variable, 1e-6) for variable in observation.T],
        reward_centre=reward.mean(),
        reward_spread=np.hypot(_spread(reward), ends * reward.mean()),
        signal_centre=signal.mean(),
        signal_spread=spread,
        signal_low=_zero_if_near(signal.min(), spread),
        signal_high=_zero_if_near(signal.max(), spread),
        change_spread=changes[changes > 0].mean() if changes.any() else spread,
        changing_share=_changing_share(explorer, rng),
    )


def _spread(values: np.ndarray, least: float = 1e-20) -> float:
    """The standard deviation, or a unit that does no harm if the `values` are constant."""
    size, spread = abs(values.mean()), values.std()
    return spread if spread > max(least, _EPSILON * size / 4) else max(size, 1.0)


def _zero_if_near(extreme: float, spread: float) -> float:
    """Rewards often peak or bottom out at exactly 0, which random moves only come near."""
    return 0.0 if abs(extreme) < 0.25 * spread else extreme


def _changes(episodes: Episodes, cost: np.ndarray) -> np.ndarray:
    """The size of each step's change in reward + `cost` [T, N], or 0 if it is only rounding."""
    change = np.abs(np.diff(episodes.reward + cost, axis=0))
    rounding = 4 * _EPSILON * (cost > 0) * (cost.max() + np.abs(episodes.reward))
    return np.where(change > rounding[1:] + rounding[:-1], change, 0)[episodes.live[1:]]


def _changing_share(explorer: Explorer, rng: np.random.Generator) -> float:
    """How often a repeated move earns another reward. No action cost can bring that about."""
    episodes = explorer.play(rng, _STEPS // 4, hold=2)
    changed = (np.diff(episodes.reward, axis=0) != 0)[::2][episodes.live[1::2]]
    return changed.mean() if changed.size else 0.0


def _curvature(explorer: Explorer, rng: np.random.Generator) -> np.ndarray:
    """What a full move costs on each axis [A], or 0 where that depends on the state.

    An action cost tells the policy nothing, and can swamp the part of the reward that does.
    """
    state, keys = explorer.reset(explorer.keys(rng))[1], explorer.keys(rng)

    def reward(move: np.ndarray) -> np.ndarray:
        moves = np.broadcast_to(move, (BATCH, explorer.move_size))
        return np.asarray(explorer.step(keys, state, moves)[2], float)

    def cost_of(move: np.ndarray) -> np.ndarray:
        return reward(0 * move) - (reward(move) + reward(-move)) / 2

    axes = np.eye(explorer.move_size)
    full, half = (np.array([cost_of(size * axis) for axis in axes]) for size in (1, 0.5))
    typical = np.median(full, axis=-1, keepdims=True)
    misfit = np.quantile(np.abs(full - typical) + np.abs(4 * half - typical), 0.75, axis=-1)
    return np.where(misfit < 0.1 * typical[:, 0], typical[:, 0], 0.0)

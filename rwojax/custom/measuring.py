"""Measuring an environment's profile."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from rwojax.core import user_code
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.custom import simulator
from rwojax.custom.action_costs import action_costs
from rwojax.custom.adapter import Adapter
from rwojax.custom.exploring import Episodes, Explorer
from rwojax.custom.pool_exploring import AnyExplorer, PoolExplorer
from rwojax.custom.registries import make_adapter
from rwojax.custom.source import make_source
from rwojax.runtime.devices import configure_devices, prepare_jax
from rwojax.tasks.custom import CustomTask, GymnasiumTask, PlaygroundTask
from rwojax.tasks.profile import DENSE_SHARE, Profile
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task

_STEPS = 200
_SLOW_BUDGET = 8192  # steps in all, of a Gymnasium task
_LARGEST_REWARD = 1e15  # beyond it, sums of squares leave float32
_EPSILON = float(np.finfo(np.float32).eps)


@contextlib.contextmanager
def explored(name: str, workers: int = 0) -> Iterator[tuple[CustomTask, AnyExplorer]]:
    """The task that the user named. The seed is fixed, so all its runs share one profile."""
    configure_devices()  # before the user's imports can start JAX
    maker = name if user_code.is_registered(name) else user_code.admit("task", name)
    env = simulator.opened(name, maker, workers)
    if not isinstance(env, simulator.Simulator):
        made = env
        env = make_adapter(name, (lambda: made) if callable(maker) else maker)
    low, high, assumed = env.bounds
    if assumed:
        warnings.warn(
            f"{name}'s actions are unbounded, so policies will act from {low} to {high}. "
            "Give its action_space finite bounds if that is the wrong range.",
            stacklevel=2,
        )
    to_action = functools.partial(CustomTask(name, _bare_profile(low, high), maker).to_action, np)
    if not isinstance(env, simulator.Simulator):
        explorer = Explorer(env, to_action, low.size)
        known = name, measure(explorer, low, high), maker
        seconds = env.playground_seconds
        task = PlaygroundTask(*known, seconds) if seconds else CustomTask(*known)
        yield task.replace(short_episode=explorer.short_episode), explorer
        return
    with contextlib.closing(PoolExplorer(env, to_action, workers)) as slow:
        task = GymnasiumTask(name, measure(slow, low, high), maker)
        seen = {"has_state": slow.state_varies, "has_pictures": bool(env.state.left_out)}
        yield task.replace(usual_steps=env.limits.usual, **seen), slow


def measured(name: str, workers: int = 0) -> CustomTask:
    """Only a library's own tasks are cached, since a user may change theirs in a notebook."""
    fixed = user_code.is_registered(name) and simulator.is_standard(name)
    return (_measured_once if fixed else _measured)(name, workers)


def _measured(name: str, workers: int) -> CustomTask:
    with explored(name, workers) as (task, _):
        return task


_measured_once = functools.lru_cache(maxsize=4)(_measured)


def measured_builtin(task: Task, cutoff: float, physics: Conditions) -> tuple[Profile, Explorer]:
    """A built-in task's profile, whose actions are its moves.

    Episodes end at `cutoff` as they do in training, so the profile is of the rewards met there.
    """
    prepare_jax()  # for any training that follows in this process
    env = Adapter(task.name, *make_source(task, physics))
    explorer = _CuttingExplorer(env, task, cutoff or np.inf)
    full = np.ones(task.move_size, np.float32)
    return measure(explorer, -full, full), explorer


@functools.cache
def builtin_profile(name: str, cutoff: float) -> Profile:
    return measured_builtin(get_task(name), cutoff, Conditions())[0]


class _CuttingExplorer(Explorer):
    def __init__(self, env: Any, task: Task, cutoff: float) -> None:
        super().__init__(env, functools.partial(task.to_action, np), task.move_size)
        self._task, self._cutoff = task, cutoff

    def step(self, keys: np.ndarray, state: Any, move: np.ndarray) -> tuple:
        observation, state, reward, terminated, info = super().step(keys, state, move)
        cut = self._task.tracking_error(np, np.asarray(observation)) > self._cutoff
        return observation, state, reward, np.asarray(terminated) | cut, info


def _bare_profile(low: np.ndarray, high: np.ndarray, **known: np.ndarray) -> Profile:
    """Enough of one to turn moves into actions, and to work out the `known` costs."""
    unmeasured = dict.fromkeys((field.name for field in dataclasses.fields(Profile)), 1)
    return Profile.of(**unmeasured | known | {"action_low": low, "action_high": high})


def measure(explorer: AnyExplorer, low: np.ndarray, high: np.ndarray) -> Profile:
    """The profile of an environment whose moves span the actions from `low` to `high`."""
    rng = np.random.default_rng(0)
    episodes = explorer.play(rng, _STEPS, 1, _SLOW_BUDGET)
    reward = episodes.reward[episodes.live].astype(float)
    if np.abs(reward).max() > _LARGEST_REWARD:
        raise InputError(f"{explorer.name}'s rewards pass ±1e15. Scale them down.")
    observation = episodes.observation[episodes.live].astype(float)

    middle, reach = (high + low).ravel() / 2, (high - low).ravel() / 2
    added, factor = action_costs(explorer, rng, middle, reach)
    costly = _bare_profile(low, high, action_cost=added, action_factor=factor)
    cost = costly.cost(np, episodes.reward.astype(float), episodes.move.astype(float))
    changes, plain_changes = _changes(episodes, cost), _changes(episodes, 0 * cost)
    if changes.sum() > 1.1 * plain_changes.sum():  # the cost is least at another action than 0
        added, factor, cost, changes = 0 * added, 0 * factor, 0 * cost, plain_changes

    signal = (episodes.reward + cost)[episodes.live]
    # A terminated episode earns 0 for ever, so the critic's range must then include 0.
    ends = episodes.terminated.any()
    spread = _spread(signal if changes.any() else reward)
    return Profile.of(
        action_low=low,
        action_high=high,
        action_cost=added,
        action_factor=factor,
        state_centre=observation.mean(axis=0),
        state_spread=[_spread(variable, 1e-6) for variable in observation.T],
        reward_centre=reward.mean(),
        reward_deviation=_spread(reward),
        reward_spread=np.hypot(_spread(reward), ends * reward.mean()),
        signal_centre=signal.mean(),
        signal_spread=spread,
        signal_low=_round_if_near(signal.min(), spread),
        signal_high=_round_if_near(signal.max(), spread),
        change_spread=changes[changes > 0].mean() if changes.any() else spread,
        changing_share=_changing_share(explorer, rng),
    )


def _spread(values: np.ndarray, least: float = 1e-20) -> float:
    """The standard deviation, or a unit that does no harm if the `values` are constant."""
    size, spread = abs(values.mean()), values.std()
    return spread if spread > max(least, _EPSILON * size / 4) else max(size, 1.0)


def _round_if_near(extreme: float, spread: float) -> float:
    """Rewards often peak or bottom out at exactly 0 or 1, which random moves only come near."""
    mark = float(extreme > 0.5)
    return mark if abs(extreme - mark) < 0.25 * spread else extreme


def _changes(episodes: Episodes, cost: np.ndarray) -> np.ndarray:
    """The size of each step's change in reward + `cost` [T, N], or 0 if it is only rounding."""
    change = np.abs(np.diff(episodes.reward + cost, axis=0))
    rounding = 4 * _EPSILON * (cost > 0) * (cost.max() + np.abs(episodes.reward))
    return np.where(change > rounding[1:] + rounding[:-1], change, 0)[episodes.live[1:]]


def _changing_share(explorer: AnyExplorer, rng: np.random.Generator) -> float:
    """How often a repeated move earns another reward. No action cost can bring that about."""
    episodes = explorer.play(rng, _STEPS // 4, 2, _SLOW_BUDGET // 2)
    changed = (np.diff(episodes.reward, axis=0) != 0)[::2][episodes.live[1::2]]
    share = changed.mean() if changed.size else 0.0
    if share < DENSE_SHARE and (as_settings := _telling_share(explorer, rng)) >= DENSE_SHARE:
        return as_settings
    return share


def _telling_share(explorer: AnyExplorer, rng: np.random.Generator) -> float:
    """How often two states differ in what a change of move gains. An action cost is alike in both.

    Where actions are settings, such as voltages, a repeated one earns the same of a dense reward.
    """
    rewards = explorer.trials(rng)
    first, second = (rewards(move)[0] for move in rng.uniform(-0.5, 0.5, (2, explorer.move_size)))
    rounding = 8 * _EPSILON * np.abs([first, second]).max()
    gains = np.sort(first - second)
    return np.mean(np.diff(gains) > rounding)

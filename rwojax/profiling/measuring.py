"""Measuring an environment's profile."""

import contextlib
import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rwojax.core import user_code
from rwojax.core.conditions import LARGEST_REWARD, Conditions
from rwojax.core.errors import InputError
from rwojax.core.jax_rules import usual_rules
from rwojax.envs import simulator, step_count
from rwojax.envs.adapter import Adapter
from rwojax.envs.registries import make_adapter
from rwojax.envs.source import make_source
from rwojax.envs.spaces import Bounds
from rwojax.policies.controller import Controller
from rwojax.profiling import gradients, moves
from rwojax.profiling.action_costs import action_costs, trial_count
from rwojax.profiling.exploring import Episodes, Explorer
from rwojax.profiling.pool_exploring import AnyExplorer, PoolExplorer, trial_steps
from rwojax.runtime.devices import configure_devices, prepare_jax
from rwojax.tasks.custom import CustomTask, GymnasiumTask, PlaygroundTask
from rwojax.tasks.profile import DENSE_SHARE, UNKNOWN_SHARE, Profile
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task
from rwojax.tasks.traits import Traits

_STEPS = 200
_SLOW_BUDGET = 8192  # steps in all, of a Gymnasium task
_SCALING_SHARES = 3  # the search for the moves' size may take at most a third of a budget
_GLITCH_WIDTHS = 30  # a glitch lies this many widths away; one width holds 98% of the readings
_EPSILON = float(np.finfo(np.float32).eps)

_LIBRARY_TASKS: dict[str, CustomTask] = {}  # the library tasks that this process has measured


@usual_rules()
def opened(name: str, parameters: Mapping[str, Any] = {}) -> tuple[CustomTask, Any]:
    """Return the user's task `name`, not yet measured, and its environment. No step is taken.

    `parameters` is the value of the setting `env`.
    """
    configure_devices()  # before the user's imports can start JAX
    maker = name if user_code.is_registered(name) else user_code.admit("task", name)
    env = simulator.opened(name, maker, parameters)
    if isinstance(env, simulator.Simulator):
        task = GymnasiumTask(name, _bare_profile(env.bounds, env.state.size), maker)
        steps = dict.fromkeys(("usual_steps", "longest_steps"), env.limits.longest)
        return task.replace(
            **steps, has_pictures=bool(env.state.left_out), parameters=parameters
        ), env
    is_made = callable(maker) and not parameters
    adapter = make_adapter(name, (lambda: env) if is_made else maker, values=parameters)
    kind = PlaygroundTask if adapter.playground_seconds else CustomTask
    bare = kind(name, _bare_profile(adapter.bounds, len(adapter.variables)), maker)
    return bare.replace(seconds=adapter.playground_seconds, parameters=parameters), adapter


def usual_budget(env: simulator.Simulator) -> int:
    """The most steps that a whole measurement of `env` takes."""
    size = env.bounds.low.size
    trials = 0 if env.bounds.choices else trial_steps(trial_count(size))
    played = _SLOW_BUDGET + _STEPS + _SLOW_BUDGET // 2 + _STEPS // 4
    trials += 0 if env.bounds.choices else moves.SCALING_STEPS + trial_steps(moves.ADDING_TRIALS)
    return played + trials + trial_steps(2) + (0 if env.declared_limit else simulator.TRIAL_STEPS)


@contextlib.contextmanager
def explored(
    bare: CustomTask,
    env: Any,
    workers: int = 0,
    budget: int = 0,
    policy: Controller | None = None,
    one_copy: bool = False,
) -> Iterator[tuple[CustomTask, AnyExplorer]]:
    """Measure the task and environment that `opened` gave. Yield the measured task and explorer.

    All runs of a task share one profile. The other arguments apply to a Gymnasium task. It takes at
    most `budget` steps, unless `budget` is 0. If a reward `policy` is given, the policy makes the
    moves, and no move is random. With `one_copy`, no steps are spent to find the time limit.
    """
    name = bare.name
    if env.bounds.assumed:
        warnings.warn(
            f"{name}'s actions are unbounded, so policies will act from {env.bounds.low} to "
            f"{env.bounds.high}. Give its action_space finite bounds if that is the wrong range.",
            stacklevel=2,
        )
    if isinstance(env, Adapter):
        explorer = Explorer(env, bare)
        yield _measured_in_jax(bare, explorer), explorer
        return
    doing = f"Measuring {name} with {'the first policy' if policy else 'random moves'}"
    with (
        step_count.announced(doing, budget or usual_budget(env), 1),
        contextlib.closing(PoolExplorer(env, bare, workers, budget or np.inf)) as slow,
    ):
        if not one_copy:
            slow.find_limits()
        elif env.limits.assumed:  # the run's steps were divided up for episodes of this length
            env.warn_of_assumed_limit()
        if policy:
            task = bare.with_profile(_profile_of(slow.watch(policy, _STEPS), bare.profile, name))
        else:
            if slow.steps_left >= _SCALING_SHARES * moves.SCALING_STEPS:
                slow.move_scale = moves.move_scale(slow)
            task = bare.with_profile(measure(slow, env.bounds)[0])
            task = task.replace(traits=task.traits._replace(moves_add_up=_add_up(slow)))
        yield task.replace(usual_steps=env.limits.usual, has_state=slow.state_varies), slow


def _measured_in_jax(bare: CustomTask, explorer: Explorer) -> CustomTask:
    explorer.move_scale = moves.move_scale(explorer)
    profile, played = measure(explorer, explorer.env.bounds)
    heavy = gradients.is_heavy(explorer)
    traits = Traits(
        short_episode=int(np.quantile(played.live.sum(axis=0), 0.1)),
        hold=1 if bare.choices else moves.hold(played, profile, explorer.env.usual_steps),
        moves_add_up=_add_up(explorer),
        gradients=gradients.judged(explorer, played, heavy),
    )
    return bare.with_profile(profile).replace(traits=traits, dear_steps=bare.dear_steps or heavy)


def _add_up(explorer: AnyExplorer) -> bool:
    can_tell = not explorer.task.choices and explorer.affords(moves.ADDING_TRIALS)
    return can_tell and moves.add_up(explorer, np.random.default_rng(0))


@usual_rules()
def measured(
    bare: CustomTask,
    env: Any,
    workers: int = 0,
    budget: int = 0,
    policy: Controller | None = None,
    one_copy: bool = False,
) -> CustomTask:
    """Return `bare` with its measured profile. See `explored` for the arguments.

    Only a library's own tasks are cached, since a user may change a task in a notebook.
    """
    keeps = user_code.is_registered(bare.name) and simulator.is_standard(bare.name)
    keeps &= not (budget or bare.parameters)
    if keeps and bare.name in _LIBRARY_TASKS:
        return _LIBRARY_TASKS[bare.name]
    with explored(bare, env, workers, budget, policy, one_copy) as (task, _):
        if keeps and not (isinstance(env, simulator.Simulator) and not env.declared_limit):
            _LIBRARY_TASKS[bare.name] = task
        return task


def measured_builtin(task: Task, cutoff: float, physics: Conditions) -> tuple[Profile, Explorer]:
    """Return a built-in task's profile, and its explorer. The profile's actions are moves.

    Episodes end at `cutoff` as they do in training, so the profile describes the rewards that
    training meets.
    """
    prepare_jax()  # for any training that follows in this process
    env = Adapter(task.name, *make_source(task, physics))
    explorer = _CuttingExplorer(env, task, cutoff or np.inf)
    full = np.ones(task.move_size, np.float32)
    return measure(explorer, Bounds(-full, full, False))[0], explorer


@functools.cache
def builtin_profile(name: str, cutoff: float) -> Profile:
    return measured_builtin(get_task(name), cutoff, Conditions())[0]


class _CuttingExplorer(Explorer):
    def __init__(self, env: Any, task: Task, cutoff: float) -> None:
        super().__init__(env, task)
        self._cutoff = cutoff

    def step(self, keys: np.ndarray, state: Any, move: np.ndarray) -> tuple:
        observation, state, reward, terminated, info = super().step(keys, state, move)
        cut = self.task.tracking_error(np, np.asarray(observation)) > self._cutoff
        return observation, state, reward, np.asarray(terminated) | cut, info


def _bare_profile(bounds: Bounds, observed: int = 1) -> Profile:
    return Profile.unmeasured(bounds.low, bounds.high, bounds.choices, observed)


def measure(explorer: AnyExplorer, bounds: Bounds) -> tuple[Profile, Episodes]:
    """Return the profile of an environment with action `bounds`, and the episodes behind it."""
    rng = np.random.default_rng(0)
    budget = min(_SLOW_BUDGET, explorer.steps_left / 2)
    episodes = explorer.play(rng, int(min(_STEPS, budget)), 1, budget)
    costly, (low, high) = _bare_profile(bounds), bounds[:2]
    spare = 1 + len(low.flat)  # trials' worth of steps, kept for `_changing_share`
    # Discrete actions show no curvature.
    if not bounds.choices and explorer.affords(trial_count(low.size) + spare):
        added, factor = action_costs(explorer, rng, bounds.middle.ravel(), (high - low).ravel() / 2)
        costly = Profile.of(**vars(costly) | {"action_cost": added, "action_factor": factor})
    profile = _profile_of(episodes, costly, explorer.name)
    more = {"changing_share": _changing_share(explorer, rng), "move_scale": explorer.move_scale}
    return Profile.of(**vars(profile) | more), episodes


def _without_glitches(episodes: Episodes, name: str) -> Episodes:
    """Replace each lone reading that is far from all the rest, such as a meter's -9999."""
    reward, live = episodes.reward.astype(float), episodes.live
    low, high = np.quantile(reward[live], [0.01, 0.99], method="nearest")
    far = live & (np.abs(reward - (low + high) / 2) > _GLITCH_WIDTHS * (high - low))
    # A real prize or penalty either ends its episode or lasts for more than one step.
    beside = np.pad(far, ((1, 1), (0, 0)))
    glitch = far & ~beside[2:] & ~beside[:-2] & ~episodes.terminated
    if high == low or not glitch.any():
        return episodes
    warnings.warn(
        f"{name} gave {glitch.sum()} of {live.sum():,} readings far from all the rest, such as "
        f"{reward[glitch][0]:g}. They are taken for faults of the meter, and are left out of the "
        "task's profile.",
        stacklevel=1,
    )
    # A glitch takes the reading before it or, at an episode's start, the reading after it.
    neighbour = np.concatenate([episodes.reward[1:2], episodes.reward[:-1]])
    return episodes._replace(reward=np.where(glitch, neighbour, episodes.reward))


def _profile_of(episodes: Episodes, costly: Profile, name: str) -> Profile:
    """Return the profile of `episodes`. `costly` supplies the action bounds and action cost."""
    if np.abs(episodes.reward).max() > LARGEST_REWARD:
        raise InputError(f"{name}'s rewards pass ±1e15. Scale them down.")
    episodes = _without_glitches(episodes, name)
    reward = episodes.reward[episodes.live].astype(float)
    observation = episodes.observation[episodes.live].astype(float)
    added, factor = costly.action_cost, costly.action_factor
    cost = costly.cost(np, episodes.reward.astype(float), episodes.move.astype(float))
    changes, plain_changes = _changes(episodes, cost), _changes(episodes, 0 * cost)
    if changes.sum() > 1.1 * plain_changes.sum():  # the cost's minimum is not at action 0
        added, factor, cost, changes = 0 * added, 0 * factor, 0 * cost, plain_changes

    signal = (episodes.reward + cost)[episodes.live]
    # A terminated episode earns 0 for ever, so the critic's range must then include 0.
    ends = episodes.terminated.any()
    spread = _spread(signal if changes.any() else reward)
    return Profile.of(
        action_low=costly.action_low,
        action_high=costly.action_high,
        action_choices=costly.choices,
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
        changing_share=UNKNOWN_SHARE,
        move_scale=1,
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
    """Return the size of each step's change in reward + `cost` [T, N], with rounding set to 0."""
    change = np.abs(np.diff(episodes.reward + cost, axis=0))
    rounding = 4 * _EPSILON * (cost > 0) * (cost.max() + np.abs(episodes.reward))
    return np.where(change > rounding[1:] + rounding[:-1], change, 0)[episodes.live[1:]]


def _changing_share(explorer: AnyExplorer, rng: np.random.Generator) -> float:
    """Return how often a repeated move earns a different reward. An action cost cannot do that."""
    if not explorer.steps_left:
        return UNKNOWN_SHARE
    budget = min(_SLOW_BUDGET // 2, explorer.steps_left / 4)
    episodes = explorer.play(rng, _STEPS // 4, 2, budget)
    changed = (np.diff(episodes.reward, axis=0) != 0)[::2][episodes.live[1::2]]
    share = changed.mean() if changed.size else 0.0
    if share >= DENSE_SHARE:
        return share
    if not explorer.affords(2):
        return UNKNOWN_SHARE
    as_settings = _telling_share(explorer, rng)
    return as_settings if as_settings >= DENSE_SHARE else share


def _telling_share(explorer: AnyExplorer, rng: np.random.Generator) -> float:
    """Return how often two states differ in the reward that a change of move gains.

    An action cost is the same in both states, so it does not count. This test is for actions that
    are settings, such as voltages. There, a repeated action earns the same reward even if the
    reward is dense.
    """
    rewards = explorer.trials(rng)
    tried = explorer.move_scale * rng.uniform(-0.5, 0.5, (2, explorer.move_size))
    first, second = (rewards(move)[0] for move in tried)
    rounding = 8 * _EPSILON * np.abs([first, second]).max()
    gains = np.sort(first - second)
    return np.mean(np.diff(gains) > rounding)

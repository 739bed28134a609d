"""A Gymnasium environment as a task: how to make it, what its spaces are, and its step limit."""

import dataclasses
import functools
import importlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rwojax.core import user_code
from rwojax.core.conditions import LARGEST_REWARD
from rwojax.core.errors import InputError, missing_extra, unknown
from rwojax.core.user_code import GYMNASIUM, blamed
from rwojax.envs import parameters, spaces, stepping
from rwojax.envs.env_pool import Pool
from rwojax.envs.env_worker import Job
from rwojax.envs.independence import independent_pool
from rwojax.reporting.machine import core_count
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.task import Task

DEFAULT_STEPS = 1000  # in an episode that nothing else ends
TRIAL_STEPS = 10_000  # an environment that declares no limit has this long to end by itself
_EXTRAS = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco"}

# A cache by name, because making an environment only to see its kind can be slow. Each entry has
# the maker with its parameters, and the `Simulator`, which is None for a JAX environment.
_KNOWN: dict[str, tuple[tuple, "Simulator | None"]] = {}


class Limits(NamedTuple):
    longest: int  # the steps after which we cut an episode short
    usual: int
    assumed: bool = False  # whether the environment showed no limit of its own


class Simulator:
    """A Gymnasium task's spaces and limits, as read from the copy `env`.

    `make` makes more copies, and can be sent to another process.
    """

    def __init__(self, name: str, make: Callable[..., gym.Env], env: gym.Env) -> None:
        self.name, self._make = name, make
        with blamed(f"Reading {name}'s spaces"):
            actions = env.action_space
            self.bounds = spaces.action_bounds(name, actions).within(name, actions)
            self.state = spaces.FlatState(name, getattr(env, "observation_space", None))
        self.variables = self.state.variables
        self.declared_limit = limit = min(declared_limit(env), spaces.MAX_EPISODE_STEPS)
        self.limits = Limits(limit, limit) if limit else Limits(DEFAULT_STEPS, DEFAULT_STEPS, True)
        # Gymnasium's built-in environments are known to have independent copies.
        self.is_library = name.startswith(GYMNASIUM) and is_standard(name)
        self._shares_processes = self.is_library  # whether copies can safely share a process
        # A worker lacks whatever the user's script has registered.
        spec = gym.registry.get(env.spec.id) if env.spec else None
        maker = functools.partial(_made_with, spec and _portable(spec), make)
        self._job = Job(name, maker, self.bounds.low.shape, self.state)

    def pool(self, count: int, workers: int) -> Pool:
        """Return a pool of `count` copies that do not disturb each other.

        `workers=1` steps the copies in this process. `workers=0` starts a worker for each core.
        """
        usual = functools.partial(self.untested_pool, count, workers)
        if count == 1 or self._shares_processes:
            return usual()
        apart = None if workers else functools.partial(Pool, self._job, count, count, here=False)
        pool = independent_pool(self.name, usual, apart, self.bounds.middle[None].repeat(count, 0))
        self._shares_processes = pool.processes < count
        return pool

    def untested_pool(self, count: int, workers: int) -> Pool:
        if workers != 1:
            try:
                return Pool(self._job, count, min(workers or core_count(), count), here=False)
            except InputError as error:
                if workers:
                    raise
                pool = Pool(self._job, count, 0, here=True)  # which fails too, if the maker does
                message = (
                    f"{self.name} runs in this process, since a worker cannot make it. {error}"
                )
                warnings.warn(message, stacklevel=1)
                return pool
        return Pool(self._job, count, 0, here=True)

    def checked(self, reports: np.ndarray) -> np.ndarray:
        """Return a pool's `reports` [N]. Refuse a non-finite number, or a reward beyond ±1e15."""
        values = np.concatenate([reports["reward"][:, None], reports["vector"]], axis=1)
        if not np.isfinite(values).all():
            name = ["reward", *self.variables][np.argwhere(~np.isfinite(values))[0, 1]]
            raise InputError(f"{self.name}'s {name} is NaN, or infinite in float32.")
        if (size := np.abs(reports["reward"]).max(initial=0)) > LARGEST_REWARD:
            raise InputError(
                f"{self.name}'s rewards pass ±1e15: one has the size {size:.2g}. If that is a "
                "meter's code for an overload, repeat the last reading. Else scale them down."
            )
        return reports

    def find_limits(self, pool: Pool, most: int) -> int:
        """Set `limits` from one trial episode, in a `pool` of one copy.

        An environment with no `TimeLimit` may still end its own episodes. Returns the number of
        steps taken, which is at most `most`.
        """
        reports = pool.episode(0, self.bounds.middle[None].repeat(most, axis=0))
        steps, last = len(reports) - 1, reports[-1]
        if last["terminated"] or last["truncated"]:
            longest = max(4 * steps, DEFAULT_STEPS)  # a better policy may last longer
            self.limits = Limits(longest, steps if last["truncated"] else longest)
        else:
            self.warn_of_assumed_limit()
        return steps

    def warn_of_assumed_limit(self) -> None:
        warnings.warn(
            f"{self.name} has no time limit, so training cuts episodes at {DEFAULT_STEPS:,} steps. "
            "For another length, give it max_episode_steps, or Gymnasium's TimeLimit wrapper.",
            stacklevel=1,
        )

    def open(self, film: bool = False) -> gym.Env:
        """Open a copy in this process, with the flat state as observation. No step is taken."""
        longest = self.declared_limit or TRIAL_STEPS
        by_id = self.name.startswith(GYMNASIUM)
        with blamed(f"Making {self.name}"):
            env = self._make(render_mode="rgb_array") if film and by_id else self._make()
        if film and env.render_mode != "rgb_array":
            stepping.close(env)
            raise InputError(f"To be filmed, {self.name} needs render_mode='rgb_array'.")
        return gym.wrappers.TimeLimit(_Flattened(env, self.state), longest)


class _Flattened(gym.ObservationWrapper):
    def __init__(self, env: gym.Env, state: spaces.FlatState) -> None:
        super().__init__(env)
        self._state = state
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (state.size,), np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        return self._state.flat(observation)


def declared_limit(env: Any) -> int:
    """Return the shortest limit among `env`'s `TimeLimit` wrappers, or 0 if there is none."""
    limits = []
    while isinstance(env, gym.Wrapper):
        limits += [env._max_episode_steps] if isinstance(env, gym.wrappers.TimeLimit) else []
        env = env.env
    return min(limits, default=0)


def _portable(spec: EnvSpec) -> EnvSpec:
    """Replace a `__main__:Class` entry point by the class, since a worker's `__main__` differs."""
    if isinstance(spec.entry_point, str) and spec.entry_point.startswith("__main__:"):
        creator: Any = load_env_creator(spec.entry_point)
        return dataclasses.replace(spec, entry_point=creator)
    return spec


def _made_with(spec: EnvSpec | None, make: Callable[[], gym.Env]) -> gym.Env:
    if spec:
        gym.registry.setdefault(spec.id, spec)
    return make()


def import_registrar(name: str) -> None:
    """Import the module of `gymnasium:module:Name-v0`. The user must have given that `name`."""
    if module := user_code.registrar_of(name):
        user_code.search_current_folder()
        with blamed(f"Importing {module}, for {name},"):
            importlib.import_module(module)


def is_standard(name: str) -> bool:
    """False for a `gymnasium:ID` that is not one of Gymnasium's own."""
    spec = gym.registry.get(name.removeprefix(GYMNASIUM))
    return not name.startswith(GYMNASIUM) or str(spec and spec.entry_point).startswith("gymnasium.")


def _registered(name: str, values: Mapping[str, Any]) -> tuple[Callable[..., gym.Env], gym.Env]:
    """Return a function that makes `gymnasium:ID` with parameters `values`, and a first copy."""
    import_registrar(name)
    env_id = name.rpartition(":")[2]
    if not any(env_id in (known, known.rpartition("-v")[0]) for known in gym.registry):
        fix = "If a module of yours registers it, write gymnasium:module:Name-v0."
        raise InputError(f"{unknown('Gymnasium environment', env_id, gym.registry)} {fix}")
    # Gymnasium's checker would fail, with a traceback, before `stepping` could name the fault.
    make: Callable = functools.partial(gym.make, env_id, disable_env_checker=True)
    with blamed(f"Making {name}"):
        try:
            if values:
                spec = gym.spec(env_id) if env_id in gym.registry else None
                entry = spec and spec.entry_point
                creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry or make
                make = _with_parameters(name, make, creator, values)
            return make, make()
        except gym.error.DependencyNotInstalled as error:
            entry = str(getattr(gym.registry.get(env_id), "entry_point", ""))
            if extra := next((_EXTRAS[each] for each in _EXTRAS if entry.startswith(each)), None):
                # Gymnasium's own advice would install another set of packages than ours.
                raise missing_extra(name, extra, ImportError("it is not installed")) from error
            raise


def _with_parameters(name: str, make: Callable, creator: Callable, values: Mapping) -> Callable:
    """Return `make` with `values` bound, after checking them against `creator`'s keywords."""
    keywords, takes_any = parameters.keywords_of(creator)
    if not takes_any:
        of_gymnasium = ["max_episode_steps"] * name.startswith(GYMNASIUM)
        parameters.refuse_unknown(name, values, [*keywords, *of_gymnasium])
    if not (ranges := parameters.ranges_in(values := parameters.typed(values, keywords))):
        return functools.partial(make, **values)
    if "max_episode_steps" in ranges:
        raise InputError("env.max_episode_steps must be one number, and not a range.")
    return functools.partial(parameters.Redrawn, make, values)


def opened(name: str, maker: str | Callable, values: Mapping[str, Any] = {}) -> Any:
    """Open `maker` with the parameters `values`, from the setting `env`.

    Returns a `Simulator` for a Gymnasium environment. For a JAX environment, returns what the
    function `maker` made, or the registry name `maker` itself.
    """
    if callable(maker):
        # Pass only the maker's keywords. Other values may be fields of a JAX environment's params.
        keywords = parameters.keywords_of(maker)[0]
        named = parameters.typed(parameters.taken_by(maker, values), keywords)
        with blamed(f"Making {name}"), user_code.full_precision():
            make, made = maker, maker(**parameters.middles(named))
        if values and isinstance(made, gym.Env):
            stepping.close(made)
            make = _with_parameters(name, maker, maker, values)
            with blamed(f"Making {name}"):
                made = make()
    else:
        make, made = _registered(maker, values) if maker.startswith(GYMNASIUM) else (str, maker)
    if isinstance(made, gym.vector.VectorEnv):
        stepping.close(made)  # type: ignore[arg-type]
        raise InputError(f"{name} must make one environment, not a vector: rwojax makes copies.")
    simulator = None
    if isinstance(made, gym.Env):
        try:
            simulator = Simulator(name, make, made)
        finally:
            stepping.close(made)
    _KNOWN[name] = (maker, dict(values)), simulator
    return simulator or made


def simulator_of(task: Task) -> Simulator | None:
    """Return `task`'s `Simulator`, or None for a JAX task or if the user has not named its code."""
    if not isinstance(task, CustomTask) or (maker := task.environment) is None:
        return None
    name = user_code.name_of(maker) if callable(maker) else maker
    if _KNOWN.get(name, [None])[0] != (maker, task.parameters):
        opened(name, maker, task.parameters)
    if simulator := _KNOWN[name][1]:
        simulator.bounds.require_same(name, task)
    return simulator

"""The settings of a target, and opening any Gymnasium id for a controller."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from envs_jax.render.palettes import PALETTES
from rwojax.core import user_code
from rwojax.core.calls import Call
from rwojax.core.conditions import Conditions, OwnParameters
from rwojax.core.errors import InputError, missing_extra, unknown
from rwojax.core.settings import choice
from rwojax.envs import stepping
from rwojax.envs.spaces import discrete_bounds
from rwojax.tasks.custom import UNBOUNDED, CustomTask
from rwojax.tasks.registry import TARGET_OF_ID, TARGETS, TASKS, EvaluationSettings
from rwojax.tasks.task import Task

SOURCE = "source"
MAX_FOREIGN_STEPS = 100_000  # for a Gymnasium environment that has no limit of its own
LOOKS = ("palette", "camera", "mark_route")  # these change the pictures and nothing else


@dataclasses.dataclass(frozen=True, kw_only=True)
class TargetSettings(Conditions, EvaluationSettings):
    """Only the settings that a user gives are passed on, so targets keep their own defaults."""

    palette: str = choice(*PALETTES)
    """The colours of a target's pictures. It does not apply to `box2d` or the robots."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluationConditions(TargetSettings, OwnParameters):
    """All that an evaluation may be given."""


def canonical_name(target: str) -> str:
    """The name of a target, also when it is given as the Gymnasium id of one of ours."""
    package, _, env_id = target.partition(":")
    return TARGET_OF_ID.get(env_id, target) if package == "rwojax_bridges" else target


def is_built_in(name: str) -> bool:
    """Whether it names a task of ours."""
    return any(type(task).named(name) for task in TASKS.values())


def factory_named(target: str) -> Callable | None:
    """The user's function, if `target` is `module:function` and no Gymnasium id."""
    if function := user_code.admitted("target", target):
        return function
    if not user_code.names_function(target):
        return None
    # `module:Name` may also be a Gymnasium id without a version, which the module registers.
    try:
        function = user_code.admit("task", target)
    except InputError:
        if not _is_id(target.partition(":")[2]):
            raise
    return None if _is_id(target.partition(":")[2]) else function


def _is_id(name: str) -> bool:
    return any(name in (known, known.rpartition("-v")[0]) for known in gym.registry)


def refuse_options(task: Task, target: str, given: Mapping[str, Any], taken: Any) -> None:
    if unused := sorted(set(given) - set(taken)):
        takers = [name for name, known in task.targets.items() if unused[0] in known.options]
        raise InputError(
            f"The setting {unused[0]!r} does not apply to the target {target}. "
            f"It is for: {', '.join(takers) or SOURCE}."
        )


@contextlib.contextmanager
def missing_parts_reported() -> Iterator[None]:
    """A target finds out that OpenGL is missing only when it first draws."""
    try:
        yield
    except gym.error.DependencyNotInstalled as error:
        raise InputError(str(error)) from error


def _open_ours(name: str, task: Task, options: Mapping, observe: str, film: bool) -> gym.Env:
    if (target := task.targets.get(name)) is None:
        fitting = [each.name for each in TASKS.values() if name in each.targets]
        raise InputError(
            f"A {task.name} policy does not fit the target {name}, which runs "
            f"{' and '.join(fitting)} policies. Try: {', '.join(task.targets) or 'a Gymnasium id'}."
        )
    refuse_options(task, name, options, target.options)
    try:
        return gym.make(
            f"rwojax_bridges:{target.env_id}",
            disable_env_checker=True,
            observe="pixels" if observe == "pixels" else "state",
            render_mode="rgb_array" if film else None,
            **task.target_kwargs,
            **options,
        )
    except ImportError as error:
        raise missing_extra(f"The target {name}", target.extra, error) from error
    except gym.error.DependencyNotInstalled as error:
        if name != "box2d":
            raise
        # Gymnasium's own advice would install another set of packages than ours.
        cause = ImportError("Box2D or pygame is missing")
        raise missing_extra(f"The target {name}", target.extra, cause) from error
    except ValueError as error:
        raise InputError(str(error)) from error


def open_foreign(env_id: str, kwargs: Mapping[str, Any], film: bool) -> gym.Env:
    """Another person's environment, by its Gymnasium id."""
    if ":" in (env_id := env_id.removeprefix(user_code.GYMNASIUM)):
        user_code.search_current_folder()
    # Gymnasium's checker would fail, with a traceback, before `stepping` could name the fault.
    options = {"disable_env_checker": True} | ({"render_mode": "rgb_array"} if film else {})
    with user_code.blamed(f"Making {env_id}"):
        try:
            return limited(gym.make(env_id, **{**options, **kwargs}))
        except gym.error.DependencyNotInstalled as error:
            raise InputError(str(error)) from error
        except (gym.error.Error, ImportError, ValueError, TypeError) as error:
            if _is_id(env_id.rpartition(":")[2]):
                raise InputError(f"Gymnasium cannot make {env_id}: {error}") from error
            known = unknown("target", env_id, [SOURCE, *TARGETS, *TASKS])
            raise InputError(f"{known} Gymnasium cannot make it either: {error}") from error


def limited(env: gym.Env) -> gym.Env:
    """`env`, with a time limit if it has none."""
    has_one = env.spec is not None and env.spec.max_episode_steps is not None
    return env if has_one else gym.wrappers.TimeLimit(env, MAX_FOREIGN_STEPS)


class _Remakeable(gym.Wrapper):
    """What the user's `factory` makes, with a spec by which a run makes more copies."""

    def __init__(self, name: str, factory: Callable[[], Any]) -> None:
        with user_code.blamed(f"Making {name}"):
            env = factory()
        if not isinstance(env, gym.Env):
            raise InputError(f"{name} must make a Gymnasium environment, not {env!r:.60}.")
        super().__init__(limited(env))
        self._remake = functools.partial(_Remakeable, name, factory)

    @property
    def spec(self) -> EnvSpec:  # type: ignore[override]
        return EnvSpec("Target-v0", self._remake, order_enforce=False, disable_env_checker=True)


def require_fit(env: gym.Env, name: str, task: Task, observe: str) -> None:
    if misfit := _misfit(env, task, observe):
        raise InputError(f"This {task.name} policy does not fit {name}: {misfit}.")


def _misfit(env: gym.Env, task: Task, observe: str) -> str | None:
    (low, high), space = task.action_bounds, getattr(env, "action_space", None)
    box = space if isinstance(space, gym.spaces.Box) and space.shape == low.shape else None
    if task.choices:
        options = discrete_bounds("The target", space)
        if options is None or not np.array_equal(options[:2], (low, high)):
            return (
                f"its actions are whole numbers from {low} to {high}, and the target's are {space}"
            )
    elif box is None or not (_ends_at(box.low, low, task) and _ends_at(box.high, high, task)):
        return f"its actions run from {low} to {high}, and the target's are {space}"
    shape, seen = task.state_scale.shape, getattr(env, "observation_space", None)
    if observe == "state" and not (
        isinstance(seen, gym.Space)
        and seen.is_np_flattenable
        and gym.spaces.flatdim(seen) == shape[0]
    ):
        return f"it reads a state of shape {shape}, and the target gives {seen}"
    return None


def _ends_at(bound: np.ndarray, ours: np.ndarray, task: Task) -> bool:
    """An open `bound` fits a user's task, whose own bound may have been assumed in its place."""
    open_ = isinstance(task, CustomTask) & (np.abs(bound, dtype=float) >= UNBOUNDED)
    low, high = task.action_bounds  # which may be in nanometres
    return bool(np.all(open_ | np.isclose(bound, ours, atol=1e-8 * np.minimum(high - low, 1))))


def open_target(
    name: str, task: Task, options: Mapping, observe: str, film: bool = False
) -> gym.Env:
    """A Gymnasium environment for a policy of `task` that observes the reward, state or pixels.

    Ours draw only for pixels, or to `film`.
    """
    name, kwargs = Call.of(name)
    if name in TARGETS and kwargs:
        raise InputError(f"Give the settings of {name} with --set, or in Python as keywords.")
    with missing_parts_reported(), contextlib.ExitStack() as failed:
        if name in TARGETS:
            env = _open_ours(name, task, options, observe, film)
        else:
            refuse_options(task, name, options, ())
            factory = factory_named(name)
            if factory:
                env = _Remakeable(name, functools.partial(factory, **kwargs))
            else:
                env = open_foreign(name, kwargs, film)
        failed.callback(stepping.close, env)
        require_fit(env, name, task, observe)
        failed.pop_all()
    return env

"""Resolving a target, in any form that a user may give, to the environment to evaluate in."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rwojax.core import user_code
from rwojax.core.calls import Call
from rwojax.core.errors import InputError
from rwojax.envs import stepping
from rwojax.envs.simulator import simulator_of
from rwojax.envs.spaces import FlatState
from rwojax.evaluation import targets
from rwojax.evaluation.targets import SOURCE, is_built_in
from rwojax.profiling.lookup import named_task
from rwojax.tasks.custom import CustomTask, is_custom
from rwojax.tasks.profile import Profile
from rwojax.tasks.registry import TARGETS
from rwojax.tasks.task import Task


class Place(NamedTuple):
    """Where an evaluation is played: the JAX task `world`, or the Gymnasium environment `env`.

    If both are None, `name` is a built-in target that is not yet open.
    """

    name: str
    world: Task | None = None
    env: gym.Env | None = None
    at_home: bool = False  # whether `env` is the controller's own task


def takes_kwargs(target: Any) -> bool:
    """Whether `target` is a third-party environment, whose settings rwojax does not know."""
    if not isinstance(target, str):
        return target is not None
    name = targets.canonical_name(Call.of(target).name)
    return not (name in ("", SOURCE, *TARGETS) or is_built_in(name))


def unmeasured_task(name: str, like: Task | None = None, maker: Any = None) -> CustomTask:
    """Return a task of which only the action space is known. It is copied from `like`."""
    actions = (*like.action_bounds, like.choices) if like else (-1, 1)
    return CustomTask(name, Profile.unmeasured(*actions), maker)


@dataclasses.dataclass(frozen=True)
class Finder:
    """Finds the `Place` of a target, for a controller of `task`.

    `task` is None for the user's own controller. `stack` closes the environments that are opened.
    """

    task: Task | None
    film: bool
    stack: contextlib.ExitStack
    parameters: Mapping[str, Any]  # the setting `env`

    def find(self, target: Any, kwargs: Mapping[str, Any]) -> Place:
        if self.parameters:
            return self._with_parameters(target, kwargs)
        if isinstance(target, str):
            return self._named(target, kwargs)
        if callable(target):
            return self._made(user_code.name_of(target), target, kwargs)
        if kwargs:
            raise InputError(
                f"The setting {next(iter(kwargs))!r} does not apply to an environment that is "
                "already made. Give the function that makes it, or apply the setting yourself."
            )
        made = getattr(target, "unwrapped", target)
        name = getattr(getattr(made, "spec", None), "id", None) or type(made).__name__
        return self._holding(name, target)

    def _with_parameters(self, target: Any, kwargs: Mapping[str, Any]) -> Place:
        """A user's task, made as training would make it."""
        task = self.task
        if target == SOURCE and isinstance(task, CustomTask):
            return self._source(target, task.replace(parameters=self.parameters))
        name = user_code.with_names({"task": target})["task"] if callable(target) else target
        if kwargs or not (isinstance(name, str) and is_custom(name)):
            raise InputError(
                "env sets the parameters of a task of your own, named as for training and with no "
                "other keywords. It does not apply to this target."
            )
        world = named_task(name, self.parameters)
        if task is not None:  # whose actions must fit
            world = unmeasured_task(name, task, world.environment)  # type: ignore[attr-defined]
        return self._source(name, world.replace(parameters=self.parameters))

    def _named(self, target: str, kwargs: Mapping[str, Any]) -> Place:
        task = self.task
        if task is not None and not kwargs and target in (SOURCE, task.name):
            if target != SOURCE and isinstance(task, CustomTask):  # the user vouches for its code
                maker = user_code.names_function(target) and user_code.admit("task", target)
                task = task.replace(environment=maker or target)
            return self._source(target, task)
        if task is None and target in (SOURCE, *TARGETS):
            raise InputError(
                f"Your own controller belongs to no task, so it has no target {target!r}. Give an "
                "environment, a function that makes one, a Gymnasium id, or a task's name."
            )
        if target in TARGETS:
            return Place(target)
        if is_built_in(target):
            return self._built_in(target)
        if user_code.is_registered(target) and not target.startswith(user_code.GYMNASIUM):
            return self._holding(target, Call(target, kwargs))
        if function := targets.factory_named(target):
            return self._made(target, function, kwargs)
        env = targets.open_foreign(target, kwargs, self.film)
        self.stack.callback(stepping.close, env)
        return Place(target, env=env)

    def _source(self, name: str, task: Task) -> Place:
        if simulator := simulator_of(task):
            self.stack.callback(stepping.close, env := simulator.open(self.film))
            return Place(name, env=env, at_home=True)
        return Place(name, world=task)

    def _built_in(self, name: str) -> Place:
        world = named_task(name)
        if self.task and (
            self.task.choices or not np.array_equal(world.action_bounds, self.task.action_bounds)
        ):
            ours, theirs = (" to ".join(map(str, t.action_bounds)) for t in (self.task, world))
            raise InputError(
                f"This {self.task.name} policy does not fit {name}: its actions run from {ours}, "
                f"and the target's from {theirs}."
            )
        return Place(name, world=world)

    def _made(self, name: str, factory: Callable, kwargs: Mapping[str, Any]) -> Place:
        if isinstance(self.task, CustomTask) and not kwargs and name == self.task.name:
            return self._source(name, self.task.replace(environment=factory))
        with user_code.blamed(f"Making {name}"), user_code.full_precision():
            made = factory(**kwargs)
        if isinstance(made, gym.Env | gym.vector.VectorEnv):
            self.stack.callback(stepping.close, made)  # type: ignore[arg-type]
        return self._holding(name, made)

    def _holding(self, name: str, made: Any) -> Place:
        if isinstance(made, gym.vector.VectorEnv):
            raise InputError(f"The target {name} must be one environment, and not a vector.")
        if isinstance(made, gym.Env):
            if self.film and made.render_mode != "rgb_array":
                raise InputError(f"To be filmed, {name} needs render_mode='rgb_array'.")
            return Place(name, env=targets.limited(made))
        maker = functools.partial(_itself, made)
        if self.task is None:  # only opening the environment reveals its action space
            known_as = user_code.with_names({"task": maker})["task"]
            try:
                world = named_task(known_as)
            except InputError as error:
                raise InputError(str(error).replace(known_as, name)) from error
        else:
            world = unmeasured_task(name, self.task, maker)
        return Place(name, world=world.replace(name=name))


def _itself(made: Any) -> Any:
    return made


def flattened(env: gym.Env, name: str) -> gym.Env:
    """Wrap `env` so that it observes the flat state that training uses."""
    state = FlatState(name, getattr(env, "observation_space", None))
    space = gym.spaces.Box(-np.inf, np.inf, (state.size,), np.float32)
    return gym.wrappers.TransformObservation(env, state.flat, space)

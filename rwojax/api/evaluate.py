"""Scoring a policy on the JAX source or on a target."""

import contextlib
import dataclasses
import functools
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rwojax.api.load_policy import find_controller, tuned_for
from rwojax.core import arguments, stops, user_code
from rwojax.core.calls import Call
from rwojax.core.conditions import SENSOR_SETTINGS, refuse_lone_blur_span
from rwojax.core.errors import InputError
from rwojax.core.seeds import MAX_SEED, episode_seeds
from rwojax.core.settings import checked, checked_number, gathered
from rwojax.envs import step_count, stepping
from rwojax.envs.simulator import TRIAL_STEPS, declared_limit
from rwojax.evaluation import host_episodes, places, targets
from rwojax.evaluation.baselines import GENERAL_BASELINES, get_baseline
from rwojax.evaluation.own_controller import OwnController, Steppable
from rwojax.evaluation.results import Evaluation
from rwojax.evaluation.seekers import Seeker
from rwojax.evaluation.targets import LOOKS, SOURCE, EvaluationConditions
from rwojax.evaluation.trace import Trace, beliefs, save_trace, trace_files
from rwojax.evaluation.training_sensor import warn_if_untrained_for, warn_if_untrained_for_estimator
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.policies.vision_file import is_student, load_estimator, load_student
from rwojax.policies.vision_model import Estimator, Student, VisionModel
from rwojax.profiling.lookup import named_task
from rwojax.reporting.progress import Progress, say
from rwojax.reporting.video import check_video_path, frame_stride, video_writer
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.registry import TASKS, refuse_foreign
from rwojax.tasks.task import Task

MAX_EPISODES = 10_000

Contender = Controller | str | os.PathLike | Steppable
Target = str | Callable | Steppable | tuple | None


@stops.raising()
def evaluate(
    policy: Contender,
    target: Target = None,
    *,
    episodes: int = 50,
    seed: int = 0,
    video: str | os.PathLike | None = None,
    trace: str | os.PathLike | None = None,
    estimator: str | os.PathLike | None = None,
    features: str | Callable | None = None,
    memory: Any = None,
    network: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Evaluation:
    """Score a policy on its JAX source environment or on a target.

    The conditions are the task's standard conditions unless you set them here, whatever the policy
    was trained under. The command `rwo eval` does the same.

    Args:
        policy: What to score. Give a loaded policy or student, a shipped name, a run folder, a
            policy file, or a baseline such as `"pointmass:spsa"`. You may also give your own
            controller: an object whose `reset()` and `step(reward)` each return an action.
        target: The environment to score in. Give a name from `rwo list`, a Gymnasium id, a task, a
            Gymnasium or JAX environment, or a function that makes an environment. The default is
            the JAX source. For a student or an `estimator`, the default is the target that it
            learned on.
        episodes: The number of episodes, from 1 to 10,000.
        seed: The seed from which the episodes are drawn.
        video: A new `.mp4` or `.gif` file in which to record the first episode.
        trace: A new `.csv` or `.npz` file in which to save each step of the first episode. A plot
            of the steps is saved beside that file, as `.png`.
        estimator: A folder that `estimate` returned. The policy then reads the estimated reward or
            state in place of the true values.
        features: Your own feature function, or its `module:function` name. Needed only for a policy
            that was trained with that function.
        memory: Your own Flax RNN cell, or its `module:function` name. Needed only for a policy that
            was trained with that cell.
        network: Your own `rwojax.rl.Network`, or its `module:function` name. Needed only for a
            policy that was trained with that network.
        progress: Whether to show progress on stderr.
        **settings: The conditions of the evaluation, such as `reward_noise`, `lap`, `track`, `map`,
            `scene` and `palette`. The settings reference lists them. A third-party target receives
            every setting except the sensor's faults as a keyword argument. `env` is a dict that
            sets the parameters of your own task, or gives ranges to draw them from, as in training.
            Without `env`, a policy's own task keeps the parameters of its training.

    Returns:
        An `Evaluation`, with the mean return and the results of each episode.

    Raises:
        InputError: If an argument is invalid, or the policy does not fit the target.
    """
    episodes = checked_number("episodes", episodes, int, 1, MAX_EPISODES)
    seed = checked_number("seed", seed, int, 0, MAX_SEED)
    arguments.paths(video=video, trace=trace, estimator=estimator)
    arguments.flags(progress=progress)
    parameters, settings = own_parameters(settings)
    loaded = load_contender(policy, target, features, memory, network, parameters=parameters or {})
    known = loaded if isinstance(loaded, Controller) else None
    reader = None if estimator is None else _estimator_for(known, estimator)
    model = loaded if isinstance(loaded, Student) else reader
    if target is None or (isinstance(target, str) and not target):
        target = _home_of(model)
    own: Any = {"env": found} if (found := parameters_for(loaded, target, parameters)) else {}
    target, kwargs, settings = _sorted_out(target, settings)
    film = None if video is None else Path(video)
    if film:
        check_video_path(film)
    files, steps = (None, None) if trace is None else (trace_files(Path(trace)), Trace())

    with contextlib.ExitStack() as stack:
        finder = places.Finder(known.task if known else None, bool(film), stack, own.get("env", {}))
        place = finder.find(target, kwargs)
        controller = known or OwnController(place.world or places.unmeasured_task("own"), loaded)  # type: ignore[arg-type]
        given = _checked_settings(controller, place, model, bool(film), settings)
        chosen = EvaluationConditions(**given | own)
        if reader:
            warn_if_untrained_for_estimator(controller, reader)
        else:
            ours = place.env is None or place.name in (SOURCE, controller.task.name)
            compared = [key for key in SENSOR_SETTINGS if ours or key in given]
            warn_if_untrained_for(controller, chosen, compared)
        if not place.world:
            env = _host_env(place, controller, model, given, bool(film), stack)
        if isinstance(controller, Seeker) and controller.gains is None:
            if progress:
                say(f"Tuning {controller.name} on {controller.task.name} ...")
            if place.at_home:  # tuning opens its own copy, and an instrument may allow only one
                stack.close()
            home = controller.task.replace(
                parameters=chosen.env if place.name in (SOURCE, controller.task.name) else {}
            )
            controller = tuned_for(dataclasses.replace(controller, task=home), given)
            if place.at_home:
                place = finder.find(target, kwargs)
                env = _host_env(place, controller, model, given, bool(film), stack)
        controller = dataclasses.replace(controller, task=controller.task.configured(chosen))  # type: ignore[type-var]

        seeds = episode_seeds(seed, episodes)
        if files and steps:  # save the trace even if an error or a signal ends the evaluation
            title = f"The first episode on {place.name}, from seed {seed}"
            stack.callback(_save, steps, controller, title, files)
        if place.world:
            from rwojax.evaluation import source_episodes  # a host target needs no JAX

            world = place.world.configured(chosen)
            outcomes = source_episodes.play(controller, world, chosen, seeds, film, steps)
        else:
            play = functools.partial(
                host_episodes.play, env, controller, chosen, estimator=reader, at_home=place.at_home
            )
            first: Callable = functools.partial(play, trace=steps)
            if film:
                rate = env.metadata.get("render_fps") or controller.task.steps_per_second
                first = functools.partial(_play_on_film, first, env, rate, film)
            most = episodes * (declared_limit(env) or targets.MAX_FOREIGN_STEPS)
            shown = progress and not stepping.is_ours(env)
            with step_count.announced(f"Evaluating on {place.name}", most, 1, shown):
                outcomes = _play_all(first, play, seeds, progress, _our_limit(env, place))
    name = controller.task.name if known or place.world else place.name
    gains = controller.gains if isinstance(controller, Seeker) else None
    return Evaluation(
        name, place.name, seed, given | own | kwargs, outcomes, dict(gains or {}) or None
    )


def own_parameters(settings: Mapping[str, Any]) -> tuple[dict[str, Any] | None, dict[str, Any]]:
    """Return the setting `env`, or None if it is not given, and the remaining settings.

    An `env` that is not a dict is a keyword argument of the target, and stays among the remaining
    settings.
    """
    rest = gathered(settings)
    if not isinstance(rest.get("env"), Mapping):
        return None, rest
    return checked(EvaluationConditions, {"env": rest.pop("env")})["env"], rest


def parameters_for(contender: Any, target: Target, given: dict | None) -> dict[str, Any]:
    """Return the environment parameters to evaluate with.

    These are `given`, unless that is None. A policy on its own task then gets the parameters that
    it was trained with.
    """
    if given is not None or not isinstance(contender, Policy):
        return given or {}
    name = user_code.name_of(target) if callable(target) else target or SOURCE
    return contender.parameters if name in (SOURCE, contender.task.name) else {}


def load_contender(
    policy: Contender, target: Target, *own: Any, parameters: Mapping[str, Any] = {}
) -> Controller | Steppable:
    """Return the policy, student, baseline or user's controller that `policy` stands for.

    A baseline that is named without a task uses the task of `target`. `own` holds the user's
    features, memory and network.
    """
    wanted = "a policy, its name or path, or an object with reset and step"
    arguments.require(wanted, (Controller, str, os.PathLike, Steppable), policy=policy)
    wanted = "a name, an environment, a function that makes one, or None"
    arguments.require(wanted, (str, Callable, Steppable, tuple, type(None)), target=target)
    if not isinstance(policy, str | os.PathLike):
        if isinstance(policy, type | gym.Env):
            raise InputError(f"policy must be a policy or a controller's instance, not {policy}.")
        return policy
    if is_bare_baseline(policy):
        return get_baseline(task_of_target(target, str(policy), parameters), str(policy))
    if is_student(policy):
        return load_student(policy)
    return find_controller(policy, *own, parameters=parameters)


def is_bare_baseline(policy: Any) -> bool:
    """Whether `policy` names a baseline without a task, as `"spsa"` does."""
    name = policy.partition("(")[0] if isinstance(policy, str) else None
    own = {each for task in TASKS.values() for each in task.reward_baselines}
    return name in {*GENERAL_BASELINES, *own} and not os.path.exists(policy)  # noqa: PTH110


def task_of_target(target: Target, baseline: str, parameters: Mapping[str, Any]) -> Task:
    if callable(target):
        return named_task(user_code.with_names({"task": target})["task"], parameters)
    name = Call.of(target).name if isinstance(target, str) else ""
    if targets.canonical_name(name) in ("", SOURCE, *targets.TARGETS):
        raise InputError(
            f"The baseline {baseline} needs a task. Write TASK:{baseline}, or give a target that "
            "can be made again: a task, a Gymnasium id or a function."
        )
    is_task = targets.is_built_in(name) or user_code.is_registered(name)
    is_task = is_task or bool(targets.factory_named(name))
    return named_task(name if is_task else f"gymnasium:{name}", parameters)


def _sorted_out(target: Any, settings: dict[str, Any]) -> tuple[Any, dict, dict]:
    """Return the target, the keyword arguments for the target, and rwojax's own settings."""
    foreign, written = places.takes_kwargs(target), {}
    if isinstance(target, str):
        name, kwargs = Call.of(target)
        target, written = targets.canonical_name(name), dict(kwargs)
    # None and False leave an rwojax setting at its default. They are passed on to a third-party
    # target, where they may have a meaning.
    unmade = foreign and (isinstance(target, str) or callable(target))
    given = {
        key: value
        for key, value in settings.items()
        if (unmade and key not in SENSOR_SETTINGS)
        or not (value is None or (foreign and value is False))
    }
    if not foreign:
        return target, {}, written | given
    sensor = {key: given.pop(key) for key in SENSOR_SETTINGS if key in given}
    return target, written | given, sensor


def _checked_settings(
    controller: Controller, place: places.Place, model: VisionModel | None, film: bool, given: dict
) -> dict[str, Any]:
    task, world = place.world or controller.task, place.world
    if model and world:
        raise InputError(f"The JAX source has no pictures. Try --target {model.target}.")
    # A student needs the appearance settings that it learned with, if the target has them.
    taken = task.targets[place.name].options if place.name in task.targets else ()
    looks = {key: value for key, value in (model.looks if model else {}).items() if key in taken}
    given = checked(EvaluationConditions, {k: v for k, v in looks.items() if k in LOOKS} | given)
    given = {key: value for key, value in given.items() if value is not False}
    refuse_foreign(task, given)
    refuse_lone_blur_span(given)
    task.check_evaluation(SOURCE if world else place.name, given)
    if world is None:
        return given
    if film and not world.drawable:
        raise InputError(
            f"The JAX source of {world.name} cannot be filmed. A Gymnasium --target can."
        )
    options = {key: value for key, value in given.items() if key not in SENSOR_SETTINGS}
    targets.refuse_options(world, place.name, options, world.source_options)
    return {**world.standard_sensor, **given}


def _host_env(
    place: places.Place,
    controller: Controller,
    model: VisionModel | None,
    given: dict[str, Any],
    film: bool,
    stack: contextlib.ExitStack,
) -> gym.Env:
    task, env, observe = controller.task, place.env, "pixels" if model else controller.observe
    stack.enter_context(targets.missing_parts_reported())
    if env is None:
        options = {key: value for key, value in given.items() if key not in SENSOR_SETTINGS}
        env = targets.open_target(place.name, task, options, observe, film)
        stack.callback(stepping.close, env)
    elif not isinstance(controller, OwnController):
        if observe == "state" and isinstance(task, CustomTask):
            env = places.flattened(env, place.name)
        targets.require_fit(env, place.name, task, observe)
    if model:
        model.observation_spec.check_fits(env.observation_space, place.name)
    return env


def _save(trace: Trace, controller: Controller, title: str, files: tuple[Path, Path]) -> None:
    if not (arrays := trace.arrays()):
        return
    if isinstance(controller, Policy):
        from rwojax.runs.belief_head import kept_belief_head  # which needs Orbax, and so JAX

        if head := kept_belief_head(controller):
            arrays["belief"] = beliefs(controller, head, arrays["reading"], arrays["action"])
    save_trace(arrays, controller.task.belief_fields, title, files)


def _estimator_for(controller: Controller | None, folder: str | os.PathLike) -> Estimator:
    if controller is None:
        raise InputError("An estimator feeds a policy of its task, and not your own controller.")
    if isinstance(controller, Student):
        raise InputError("A student reads the pictures itself, so it takes no estimator.")
    estimator = load_estimator(folder, controller.observe)
    if estimator.task.name != controller.task.name:
        raise InputError(
            f"The estimator in {folder} is for {estimator.task.name}, not {controller.task.name}."
        )
    return estimator


def _home_of(model: VisionModel | None) -> str:
    if model is None:
        return SOURCE
    # Opening the target could import a module named in a file.
    if model.target not in targets.TARGETS:
        raise InputError(f"Name the target with --target. The network learned on {model.target!r}.")
    return model.target


def _our_limit(env: Any, place: places.Place) -> int:
    """Return the number of steps after which an episode with no other limit is cut."""
    return (
        TRIAL_STEPS if place.at_home and not declared_limit(env.env) else targets.MAX_FOREIGN_STEPS
    )


def _play_all(
    first: Callable, later: Callable, seeds: np.ndarray, shown: bool, limit: int
) -> dict[str, np.ndarray]:
    rows = []
    with Progress(len(seeds), "episodes", shown=shown) as progress:
        for index, seed in enumerate(seeds.tolist()):
            rows.append((later if index else first)(seed, episode=index + 1))
            if rows[-1]["length"] == limit:
                warnings.warn(
                    f"An episode was cut at {limit:,} steps. For another "
                    "length, give the target max_episode_steps, or Gymnasium's TimeLimit wrapper.",
                    stacklevel=1,
                )
            progress.update(index + 1, float(np.mean([row["return"] for row in rows])))
    everywhere = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: np.array([row[name] for row in rows]) for name in everywhere}


def _play_on_film(
    play: Callable, env: gym.Env, rate: int, path: Path, seed: int, episode: int
) -> dict[str, float]:
    with video_writer(path, rate) as append:

        def film(step: int) -> None:
            if step % frame_stride(rate) == 0:
                append(np.asarray(env.render()))

        return play(seed, film, episode=episode)

"""Scoring a policy on the JAX source or on a target."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rwojax.api.load_policy import load_policy
from rwojax.core.arguments import checked_arguments
from rwojax.core.conditions import SENSOR_SETTINGS
from rwojax.core.errors import InputError
from rwojax.core.seeds import MAX_SEED, episode_seeds
from rwojax.core.settings import checked, checked_number
from rwojax.core.user_code import name_of
from rwojax.evaluation import host_episodes, targets
from rwojax.evaluation.results import Evaluation
from rwojax.evaluation.targets import LOOKS, TargetSettings
from rwojax.evaluation.training_sensor import warn_if_untrained_for
from rwojax.policies.controller import Controller
from rwojax.policies.vision_file import is_student, load_estimator, load_student
from rwojax.policies.vision_model import Estimator, Student, VisionModel
from rwojax.reporting.progress import Progress
from rwojax.reporting.video import check_video_path, frame_stride, video_writer
from rwojax.tasks.registry import refuse_foreign

MAX_EPISODES = 10_000


@checked_arguments
def evaluate(
    policy: Controller | str | os.PathLike,
    target: str | Callable | None = None,
    *,
    episodes: int = 50,
    seed: int = 0,
    video: str | os.PathLike | None = None,
    estimator: str | os.PathLike | None = None,
    features: str | Callable | None = None,
    progress: bool = False,
    **settings: Any,
) -> Evaluation:
    """Do what `rwo eval` does. `video` films the first episode.

    `target` defaults to the JAX source, or to where a student or the `estimator` learned. For a
    policy of the user's own task, it may be any JAX environment, named as for `train`.
    `settings` are `lap`, `track`, `map`, `scene`, `palette` and any other key that `--set` takes.
    Conditions are the standard ones unless they are set here, whatever the policy trained under.
    """
    controller = _loaded(policy, features)
    reader = None if estimator is None else _estimator_for(controller, estimator)
    model = controller if isinstance(controller, Student) else reader
    task, named = controller.task, None
    if target and (environment := targets.custom_environment(target, task)):
        named, target = name_of(target) if callable(target) else target, targets.SOURCE
        task = task.replace(environment=environment)
    target = targets.canonical_name(str(target or _home_of(model)))
    if model and target == targets.SOURCE:
        raise InputError(f"The JAX source has no pictures. Try --target {model.target}.")
    settings = {key: each for key, each in settings.items() if each is not None}
    looks = model.looks if model and model.target == target else {}
    given = checked(TargetSettings, {**{k: v for k, v in looks.items() if k in LOOKS}, **settings})
    given = {key: value for key, value in given.items() if value is not False}
    refuse_foreign(task, given)
    task.check_evaluation(target, given)
    given = {**task.standard_sensor, **given} if target == targets.SOURCE else given
    chosen = TargetSettings(**given)
    episodes = checked_number("episodes", episodes, int, 1, MAX_EPISODES)
    seed = checked_number("seed", seed, int, 0, MAX_SEED)
    film = None if video is None else Path(video)
    if film and target == targets.SOURCE and not task.drawable:
        raise InputError(
            f"The JAX source of {task.name} cannot be filmed. A Gymnasium --target can."
        )
    if film:
        check_video_path(film)
    if reader is None:  # an estimator is a sensor of its own
        ours = target == targets.SOURCE or target in targets.TARGETS
        warn_if_untrained_for(
            controller, chosen, [k for k in SENSOR_SETTINGS if ours or k in given]
        )

    controller = dataclasses.replace(controller, task=task.configured(chosen))  # type: ignore[type-var]
    options = {key: value for key, value in given.items() if key not in SENSOR_SETTINGS}
    seeds = episode_seeds(seed, episodes)
    if target == targets.SOURCE:
        targets.refuse_options(task, target, options, task.source_options)
        from rwojax.evaluation import source_episodes  # a host target needs no JAX

        outcomes = source_episodes.play(controller, chosen, seeds, film)
    else:
        observe = "pixels" if model else controller.observe
        env = targets.open_target(target, controller.task, options, observe, bool(film))
        with contextlib.closing(env), targets.missing_parts_reported():
            if model:
                model.observation_spec.check_fits(env.observation_space, target)
            play = functools.partial(host_episodes.play, env, controller, chosen, estimator=reader)
            rate = env.metadata.get("render_fps") or controller.task.steps_per_second
            first = functools.partial(_play_on_film, play, env, rate, film) if film else play
            outcomes = _play_all(first, play, seeds, progress)
    return Evaluation(controller.task.name, named or target, seed, given, outcomes)


def _loaded(policy: Controller | str | os.PathLike, features: str | Callable | None) -> Controller:
    if isinstance(policy, Controller):
        return policy
    return load_student(policy) if is_student(policy) else load_policy(policy, features=features)


def _estimator_for(controller: Controller, folder: str | os.PathLike) -> Estimator:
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
        return targets.SOURCE
    if model.target not in targets.TARGETS:  # making it could import a module that a file names
        raise InputError(f"Name the target with --target. It learned on {model.target!r}.")
    return model.target


def _play_all(
    first: Callable, later: Callable, seeds: np.ndarray, shown: bool
) -> dict[str, np.ndarray]:
    rows = []
    with Progress(len(seeds), "episodes", shown=shown) as progress:
        for index, seed in enumerate(seeds.tolist()):
            rows.append((later if index else first)(seed, episode=index + 1))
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

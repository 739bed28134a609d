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

from envs_jax.car.rules import check_pace
from rwojax.core.conditions import SENSOR_SETTINGS
from rwojax.core.errors import InputError
from rwojax.core.seeds import MAX_SEED, episode_seeds
from rwojax.core.settings import checked, checked_number
from rwojax.core.user_code import name_of
from rwojax.evaluation import host_episodes, targets
from rwojax.evaluation.results import Evaluation
from rwojax.evaluation.target_settings import LOOKS, TargetSettings
from rwojax.policies.controller import Controller
from rwojax.policies.observation_spec import Senses
from rwojax.policies.policy_file import load_policy
from rwojax.policies.vision_file import is_student, load_estimator, load_student
from rwojax.policies.vision_model import Estimator, Student, Viewer
from rwojax.reporting.progress import Progress
from rwojax.reporting.video import check_video_path, frame_stride, video_writer
from rwojax.tasks.custom import OwnTask

MAX_EPISODES = 10_000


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
    viewer = controller if isinstance(controller, Student) else reader
    named = None
    if target and (environment := targets.own_environment(target, controller.task)):
        named, target = name_of(target) if callable(target) else target, targets.SOURCE
        task = controller.task.replace(environment=environment)
        controller = dataclasses.replace(controller, task=task)  # type: ignore[type-var]
    target = targets.canonical_name(str(target or _home_of(viewer)))
    if viewer and target == targets.SOURCE:
        raise InputError(f"The JAX source has no pictures. Try --target {viewer.target}.")
    settings = {key: each for key, each in settings.items() if each is not None}
    looks = viewer.looks if viewer and viewer.target == target else {}
    given = checked(TargetSettings, {**{k: v for k, v in looks.items() if k in LOOKS}, **settings})
    given = {key: value for key, value in given.items() if value is not False}
    controller.task.refuse_foreign(given)
    chosen = TargetSettings(**given)
    if "track_scale" in given and not chosen.track:
        raise InputError("track_scale scales a track file, so it needs --track.")
    episodes = checked_number("episodes", episodes, int, 1, MAX_EPISODES)
    seed = checked_number("seed", seed, int, 0, MAX_SEED)
    film = None if video is None else Path(video)
    if film and target == targets.SOURCE and isinstance(controller.task, OwnTask):
        raise InputError("Your own JAX task cannot be filmed. A Gymnasium --target can.")
    if film:
        check_video_path(film)

    controller = controller.at_pace(chosen.pace)
    options = {key: value for key, value in given.items() if key not in SENSOR_SETTINGS}
    seeds = episode_seeds(seed, episodes)
    if target == targets.SOURCE:
        targets.refuse_options(target, options, targets.SOURCE_OPTIONS)
        outcomes = _on_source(controller, chosen, seeds, film)
    else:
        observe = "pixels" if viewer else controller.observe
        env = targets.open_target(target, controller.task, options, observe, bool(film))
        with contextlib.closing(env), targets.missing_parts_reported():
            if viewer and (senses := Senses.of(env.observation_space)) != viewer.senses:
                raise InputError(
                    f"It learned to read {viewer.senses}, but {target} gives {senses}."
                )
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


def _home_of(viewer: Viewer | None) -> str:
    if viewer is None:
        return targets.SOURCE
    if viewer.target not in targets.TARGETS:  # making it could import a module that a file names
        raise InputError(f"Name the target with --target. It learned on {viewer.target!r}.")
    return viewer.target


def _on_source(
    controller: Controller, chosen: TargetSettings, seeds: np.ndarray, film: Path | None
) -> dict[str, np.ndarray]:
    from envs_jax.car.track_file import load_track

    try:
        check_pace(chosen.lap, chosen.pace)
        track = load_track(chosen.track, chosen.track_scale) if chosen.track else None
    except ValueError as error:
        raise InputError(str(error)) from error

    from rwojax.evaluation.source_episodes import SourceEpisodes
    from rwojax.runtime.devices import prepare_jax

    prepare_jax()  # for any training that follows in this process
    task = controller.task
    source = SourceEpisodes(task, chosen, seeds, lap=chosen.lap, mirror=chosen.mirror, track=track)
    if film:
        with video_writer(film, task.steps_per_second) as append:
            stride = frame_stride(task.steps_per_second)
            for frame in source.frames(controller, stride, chosen.palette):
                append(frame)
    return source.play(controller)


def _play_all(
    first: Callable, later: Callable, seeds: np.ndarray, shown: bool
) -> dict[str, np.ndarray]:
    rows = []
    with Progress(len(seeds), "episodes", shown=shown) as progress:
        for index, seed in enumerate(seeds.tolist()):
            rows.append((later if index else first)(seed))
            progress.update(index + 1, float(np.mean([row["return"] for row in rows])))
    everywhere = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: np.array([row[name] for row in rows]) for name in everywhere}


def _play_on_film(
    play: Callable, env: gym.Env, rate: int, path: Path, seed: int
) -> dict[str, float]:
    with video_writer(path, rate) as append:

        def film(step: int) -> None:
            if step % frame_stride(rate) == 0:
                append(np.asarray(env.render()))

        return play(seed, film)

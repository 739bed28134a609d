"""Scoring a policy on the JAX source or on a target."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from envs_jax.car.rules import check_pace
from envs_jax.render.palettes import PALETTES
from rwojax.conditions import SENSOR_SETTINGS, Conditions
from rwojax.controller import Controller
from rwojax.errors import InputError
from rwojax.policy_file import load_policy
from rwojax.reporting.progress import Progress
from rwojax.reporting.video import check_video_path, frame_stride, video_writer
from rwojax.seeds import MAX_SEED, episode_seeds
from rwojax.settings import checked, checked_number, choice, number
from rwojax.transfer import host_episodes, targets
from rwojax.transfer.results import Evaluation

MAX_EPISODES = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvalSettings(Conditions):
    """Only the settings that a user gives are passed on, so targets keep their own defaults."""

    lap: bool = False
    mirror: bool = False
    palette: str = choice(*PALETTES)
    track: str = ""
    track_scale: float = number(1.0, 1e-6)
    camera: str = choice("chase", "onboard")
    map: str = ""
    scene: str = ""
    scene_dataset: str = ""
    gpu: int = number(-1, -1, 63)
    timeout: float = number(30.0, 0.1, 3600)
    mark_route: bool = False
    clearance: float = number(0.35, 0.2, 2)
    route_length: float = number(20.0, 2, 200)


def evaluate(
    policy: Controller | str | os.PathLike,
    target: str = targets.SOURCE,
    *,
    episodes: int = 50,
    seed: int = 0,
    video: str | os.PathLike | None = None,
    progress: bool = False,
    **settings: Any,
) -> Evaluation:
    """Do what `rwo eval` does. `video` films the first episode.

    `settings` are `lap`, `track`, `map`, `scene`, `palette` and any other key that `--set` takes.
    Conditions are the standard ones unless they are set here, whatever the policy trained under.
    """
    controller = policy if isinstance(policy, Controller) else load_policy(policy)
    given = checked(EvalSettings, {key: each for key, each in settings.items() if each is not None})
    given = {key: value for key, value in given.items() if value is not False}
    controller.task.refuse_foreign(given)
    chosen = EvalSettings(**given)
    if "track_scale" in given and not chosen.track:
        raise InputError("track_scale scales a track file, so it needs --track.")
    episodes = checked_number("episodes", episodes, int, 1, MAX_EPISODES)
    seed = checked_number("seed", seed, int, 0, MAX_SEED)
    film = None if video is None else Path(video)
    if film:
        check_video_path(film)

    controller, target = controller.at_pace(chosen.pace), targets.canonical_name(target)
    options = {key: value for key, value in given.items() if key not in SENSOR_SETTINGS}
    seeds = episode_seeds(seed, episodes)
    if target == targets.SOURCE:
        targets.refuse_options(target, options, targets.SOURCE_OPTIONS)
        outcomes = _on_source(controller, chosen, seeds, film)
    else:
        try:
            outcomes = _on_host(controller, target, chosen, options, seeds, film, progress)
        except gym.error.DependencyNotInstalled as error:
            raise InputError(str(error)) from error
    return Evaluation(controller.task.name, target, seed, given, outcomes)


def _on_source(
    controller: Controller, chosen: EvalSettings, seeds: np.ndarray, film: Path | None
) -> dict[str, np.ndarray]:
    from envs_jax.car.track_file import load_track

    try:
        check_pace(chosen.lap, chosen.pace)
        track = load_track(chosen.track, chosen.track_scale) if chosen.track else None
    except ValueError as error:
        raise InputError(str(error)) from error

    from rwojax.devices import split_cpu
    from rwojax.transfer.source_episodes import SourceEpisodes

    split_cpu()  # for any training that follows in this process
    task = controller.task
    source = SourceEpisodes(task, chosen, seeds, lap=chosen.lap, mirror=chosen.mirror, track=track)
    if film:
        with video_writer(film, task.steps_per_second) as append:
            stride = frame_stride(task.steps_per_second)
            for frame in source.frames(controller, stride, chosen.palette):
                append(frame)
    return source.play(controller)


def _on_host(
    controller: Controller,
    target: str,
    conditions: Conditions,
    options: Mapping[str, Any],
    seeds: np.ndarray,
    film: Path | None,
    shown: bool,
) -> dict[str, np.ndarray]:
    rows = []
    with (
        contextlib.closing(targets.open_target(target, controller, options, bool(film))) as env,
        Progress(len(seeds), "episodes", shown=shown) as progress,
    ):
        for index, seed in enumerate(seeds.tolist()):
            if film and index == 0:
                rows.append(_play_on_film(env, controller, conditions, seed, film))
            else:
                rows.append(host_episodes.play(env, controller, conditions, seed))
            progress.update(index + 1, float(np.mean([row["return"] for row in rows])))
    everywhere = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: np.array([row[name] for row in rows]) for name in everywhere}


def _play_on_film(
    env: gym.Env, controller: Controller, conditions: Conditions, seed: int, path: Path
) -> dict[str, float]:
    rate = env.metadata.get("render_fps") or controller.task.steps_per_second
    with video_writer(path, rate) as append:

        def film(step: int) -> None:
            if step % frame_stride(rate) == 0:
                append(np.asarray(env.render()))

        return host_episodes.play(env, controller, conditions, seed, film)

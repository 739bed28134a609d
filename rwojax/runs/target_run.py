"""What every `Job` on a target has: running episodes, checkpoints and validation."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rwojax.algorithms.target_config import HostConfig
from rwojax.core.conditions import Conditions
from rwojax.core.seeds import target_generator, validation_seeds
from rwojax.evaluation import host_episodes
from rwojax.evaluation.env_pool import Pool
from rwojax.evaluation.vector_env import Episodes
from rwojax.policies.observation_spec import Senses
from rwojax.policies.vision_file import AnyViewer, save_viewer
from rwojax.policies.vision_model import Student, Viewer
from rwojax.runs import checkpoint
from rwojax.tasks.task import Task

_VALIDATION_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # even on a logarithmic axis


class Site(NamedTuple):
    """Where a job works."""

    task: Task
    pool: Pool
    spare: gym.Env  # one more copy of the target, for whole episodes
    folder: Path
    record: Mapping[str, Any]
    step: int  # at which it starts


class TargetJob:
    """Simulators cannot be saved, so a resumed job learns on, but in new episodes."""

    def __init__(self, config: HostConfig, site: Site, cutoff: float = 0.0) -> None:
        self._site, self._host_config = site, config
        self.step, self.steps = site.step, config.steps
        self._rng, starts = target_generator(config.seed, site.step).spawn(2)
        self._episodes = Episodes(site.pool, site.task, config.envs, starts, cutoff)

    def advance(self) -> dict[str, float]:
        raise NotImplementedError

    def validate(self, before: int) -> dict[str, float]:
        return {}

    def save(self) -> None:
        raise NotImplementedError

    def save_product(self) -> None:
        raise NotImplementedError

    def _blank(self, kind: type[AnyViewer]) -> AnyViewer:
        senses, config = Senses.of(self._site.spare.observation_space), self._host_config
        return kind(self._site.task, senses, config.target, config.looks, {})

    def _restored(self, state: Any) -> Any:
        """The checkpoint from which the job starts, in the form of `state`, or else `state`."""
        folder = self._site.folder / checkpoint.FOLDER
        return checkpoint.restore(folder, self.step, state) if self.step else state

    def _checkpoint(self, state: Any) -> None:
        checkpoint.save(self._site.folder / checkpoint.FOLDER, self.step, state)
        self.save_product()

    def _publish(self, viewer: Viewer, path: Path, **facts: Any) -> None:
        provenance = {**self._site.record, "step": self.step, **facts}
        save_viewer(dataclasses.replace(viewer, provenance=provenance), path)

    def _score(self, student: Student, episodes: int, before: int) -> dict[str, float]:
        """The student alone on whole episodes, from which nothing is learned or chosen."""
        due = any(before < share * self.steps <= self.step for share in _VALIDATION_SHARES)
        if not (due and episodes):
            return {}
        rows = [
            host_episodes.play(self._site.spare, student, Conditions(), seed)
            for seed in validation_seeds(episodes).tolist()
        ]
        return {
            "validation_return": float(np.mean([row["return"] for row in rows])),
            "validation_steps": sum(row["length"] for row in rows),
        }

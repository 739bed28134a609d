"""The words in which an experiment is declared: runs, scores of them, and a table of those."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rwojax.students.config import BaselineConfig, DistillConfig, EstimateConfig
from rwojax.tasks.custom import is_custom
from rwojax.training.planning import config_for

# Steps a second on one core, roughly, only for telling the cost beforehand.
_SOURCE_RATE, _TARGET_RATE, _PICTURE_RATE = 200_000, 1_200, 150
_CUSTOM_STEPS, _CUSTOM_RATE = 2e6, 10_000  # with its expert
_COMPILING_SECONDS = 15


def _slug(*words: Any, **settings: Any) -> str:
    pairs = (f"{key}={value}" for key, value in sorted(settings.items()))
    return re.sub(r"[^\w.=,-]+", "-", ",".join([*map(str, words), *pairs]))


@dataclasses.dataclass(frozen=True)
class Run:
    """A call of `rwojax.train`, `distill` or `estimate`. Equal runs are made once.

    `noise_of` is an estimator's run, whose measured error becomes this one's sensor.
    """

    function: str
    subject: str  # the task or the teacher
    settings: Mapping[str, Any]
    noise_of: "Run | None" = None

    @property
    def name(self) -> str:
        against = [f"for-{self.noise_of.settings['target']}"] if self.noise_of else []
        return _slug(self.function, self.subject, *against, **self.settings)

    @property
    def seconds(self) -> float:
        if is_custom(self.subject):  # its recipe is known only once it has been measured
            return _COMPILING_SECONDS + self.settings.get("steps", _CUSTOM_STEPS) / _CUSTOM_RATE
        if "target" not in self.settings:
            # Raw features spare measuring the task, and leave the paper's recipe as long.
            raw = {"features": "raw"} if self.settings.get("recipe") == "paper" else {}
            steps = config_for({"task": self.subject, **raw, **self.settings}).steps
            return _COMPILING_SECONDS + steps / _SOURCE_RATE
        schema = {"train": BaselineConfig, "distill": DistillConfig, "estimate": EstimateConfig}
        steps = self.settings.get("steps", schema[self.function]().steps)
        return _COMPILING_SECONDS + steps / _PICTURE_RATE


@dataclasses.dataclass(frozen=True)
class Score:
    """A call of `rwojax.evaluate` on a run's product, a shipped policy or a baseline."""

    policy: Run | str
    settings: Mapping[str, Any]
    estimator: Run | None = None
    expert: bool = False  # whether to score the run's state-based expert, in place of its policy

    @property
    def name(self) -> str:
        policy = self.policy if isinstance(self.policy, str) else self.policy.name
        marks = ["estimated"] * bool(self.estimator) + ["expert"] * self.expert
        return _slug(policy, "eval", *marks, **self.settings)

    @property
    def runs(self) -> list[Run]:
        """Those that it needs, in the order in which they must be made."""
        needed = [self.estimator, getattr(self.policy, "noise_of", None), self.policy]
        return [run for run in needed if isinstance(run, Run)]

    @property
    def seconds(self) -> float:
        if "target" not in self.settings or is_custom(self.settings["target"]):
            return _COMPILING_SECONDS / 2
        draws = any("target" in run.settings for run in self.runs)
        steps = self.settings["episodes"] * (2000 if self.settings.get("lap") else 1000)
        return steps / (2 * _PICTURE_RATE if draws else _TARGET_RATE)


@dataclasses.dataclass(frozen=True)
class Check:
    """A call of `rwojax.check`."""

    task: str
    seconds = 40

    @property
    def name(self) -> str:
        return _slug("check", self.task)


Cell = Sequence[Score] | str  # a score for each seed, or a figure quoted from the paper


@dataclasses.dataclass(frozen=True)
class Experiment:
    """`table` maps each row, then each column, to its cell. `draw` makes its figure."""

    title: str
    corner: str  # the heading of the rows' names
    table: Mapping[str, Mapping[str, Cell | Check]]
    draw: Callable
    reference: str = ""  # a column, of which the trained cells in each row are given as a share
    # Columns of baselines. If there are any, the table shows each row's best, and worst episodes.
    rivals: Sequence[str] = ()
    simulator: str = ""  # the version of one that is installed apart from this package

    def scores(self) -> Iterator[Score]:
        for row in self.table.values():
            for cell in row.values():
                yield from () if isinstance(cell, str | Check) else cell

    def checks(self) -> list[Check]:
        cells = (cell for row in self.table.values() for cell in row.values())
        return [cell for cell in cells if isinstance(cell, Check)]


@dataclasses.dataclass(frozen=True)
class Scale:
    """Declares runs and scores at full size, or at a tiny one if `quick`."""

    quick: bool
    scenes: tuple[str, ...] = ()  # the user's files, for the experiment in Habitat-Sim

    def some(self, items: Sequence) -> Sequence:
        return items[:1] if self.quick else items

    def runs(
        self, function: str, subject: str, seeds: int = 1, noise_of: Run | None = None, **given: Any
    ) -> list[Run]:
        if self.quick:
            given |= {"steps": 800 if "target" in given else 16_384}
            given = ({"hindsight_steps": 8192} if function == "distill" else {}) | given
            given |= {} if function == "estimate" else {"validation_episodes": 1}
        chosen = self.some(range(seeds))
        return [Run(function, subject, {**given, "seed": seed}, noise_of) for seed in chosen]

    def scores(
        self,
        policies: Sequence[Run] | str,
        episodes: int = 200,
        estimator: Run | None = None,
        **given: Any,
    ) -> list[Score]:
        given = {key: value for key, value in given.items() if value not in ("source", 0)}
        given["episodes"] = 1 if self.quick else episodes
        listed: Sequence[Run | str] = [policies] if isinstance(policies, str) else policies
        return [Score(policy, given, estimator) for policy in listed]

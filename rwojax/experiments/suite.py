"""The tasks that stand for those that users bring. Each is trained with no settings.

A change to a default is judged on all of them. The shipped tuner meets the same baselines.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from rwojax.core.user_code import names_function
from rwojax.experiments import charts
from rwojax.experiments.plan import Cell, Check, Experiment, Scale

_OURS = "rwojax.examples.ours"
# Tuning a seeker takes many episodes, so slow simulators are given one seeker.
_SPSA = {"SPSA": "spsa"}
_SEEKERS = _SPSA | {"Extremum seeking": "extremum-seeking", "Nelder-Mead": "nelder-mead"}
# It fits a quadratic to all its readings, so it is for rewards that depend on the setting alone.
_ALL_SEEKERS = _SEEKERS | {"COBYQA": "cobyqa"}


class Entry(NamedTuple):
    task: str
    episodes: int
    seeds: int = 3
    seekers: Mapping[str, str] = _SEEKERS


SUITE = {
    "Adaptive optics": Entry("rwojax.examples.adaptive_optics:make_env", 100, 3, _ALL_SEEKERS),
    "ARES": Entry("rwojax.examples.ares:make_env", 300, 3, _ALL_SEEKERS),
    "Pointmass 6D": Entry(f"{_OURS}:pointmass_6d", 200, 3, _ALL_SEEKERS),
    "Car": Entry(f"{_OURS}:car", 200),
    "Cartpole": Entry(f"{_OURS}:cartpole", 200),
    "Reacher-misc": Entry("gymnax:Reacher-misc", 200),
    "Reacher-v5": Entry("gymnasium:Reacher-v5", 200, 3, _SPSA),
    "Pendulum-v1": Entry("gymnasium:Pendulum-v1", 200, 3, _SPSA),
    "CartpoleBalance": Entry("playground:CartpoleBalance", 50, 3, _SPSA),
    "Swimmer": Entry("gymnasium:Swimmer-v5", 30, 1, _SPSA),
    "HalfCheetah": Entry("gymnasium:HalfCheetah-v5", 30, 1, _SPSA),
    "Hopper": Entry("gymnasium:Hopper-v5", 30, 1, _SPSA),
}
# The others train no expert, or one that stops early, so a state-based run stands beside them.
_WITH_EXPERTS = (
    "Adaptive optics",
    "ARES",
    "Pointmass 6D",
    "Reacher-v5",
    "Pendulum-v1",
    "CartpoleBalance",
)


def _row(at: Scale, name: str) -> dict[str, Cell | Check]:
    task, episodes, seeds, seekers = SUITE[name]
    # A policy's file never imports the code that it names.
    where: Any = {"target": task} if names_function(task) else {}
    brief: Any = {"expert_steps": 16_384} if at.quick else {}
    scores = at.scores(at.runs("train", task, seeds, **brief), episodes, **where)
    state_based = [dataclasses.replace(each, expert=True) for each in scores]
    if name not in _WITH_EXPERTS:
        state_based = at.scores(at.runs("train", task, observe="state"), episodes, **where)
    tuned = {} if at.quick else seekers
    return {
        "Reward-only": scores,
        "Idle": at.scores(f"{task}:idle", episodes),
        "State-based": state_based,
        **{label: at.scores(f"{task}:{each}", episodes) for label, each in tuned.items()},
        **({} if at.quick else {"`rwo check` expects": Check(task)}),
    }


def suite(at: Scale) -> Experiment:
    table = {name: _row(at, name) for name in at.some(list(SUITE))}
    return Experiment(
        "Users' tasks, with no settings", "Task", table, charts.curves, rivals=tuple(_ALL_SEEKERS)
    )


def tuner(at: Scale) -> Experiment:
    optics = SUITE["Adaptive optics"]
    entries = {"Adaptive optics": optics, "Fibre": Entry("fibre", 200)}
    entries["Fibre's bench"] = Entry("fibre-bench", 200)
    table: dict[str, dict[str, Cell | Check]] = {}
    for name, (task, episodes, *_) in at.some(list(entries.items())):
        table[name] = {"The tuner": at.scores(f"{task}:tuner(actions_add_up=1)", episodes)}
        for label, each in () if at.quick else _ALL_SEEKERS.items():
            table[name][label] = at.scores(f"{task}:{each}", episodes)
    specialised = at.runs("train", optics.task, init="tuner")
    table["Adaptive optics"]["With `--init tuner`"] = at.scores(
        specialised, optics.episodes, target=optics.task
    )
    title = "The shipped tuner, as a policy of three tasks"
    return Experiment(title, "Task", table, charts.bars, rivals=tuple(_ALL_SEEKERS))

"""Controllers that need no training, and put a score in context."""

import dataclasses
from typing import Any

from rwojax.core.arrays import Array, Namespace
from rwojax.core.calls import Call
from rwojax.core.errors import InputError, unknown
from rwojax.evaluation.minimisers import Cobyqa, NelderMead
from rwojax.evaluation.seekers import ExtremumSeeking, Seeker, Spsa
from rwojax.evaluation.tuner_baseline import TunerBaseline
from rwojax.policies.controller import Controller
from rwojax.tasks.custom import CustomTask
from rwojax.tasks.task import Task


@dataclasses.dataclass(frozen=True)
class _Baseline(Controller):
    task: Task
    observe = "reward"


class Idle(_Baseline):
    """Does nothing: the action is 0, or as near to it as the bounds allow."""

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        return memory, self.task.to_move(xp, xp.zeros_like(self.task.action_bounds[0]))


class Random(_Baseline):
    """Uniformly random moves."""

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        if xp.__name__ == "numpy":
            from scipy.special import erf
        else:
            from jax.scipy.special import erf
        return memory, self.task.executed(xp, erf(noise / 2**0.5))


class Scripted(_Baseline):
    """The task's hand-designed controller, which sees the state."""

    observe = "state"

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        return memory, self.task.expert_move(xp, seen)


@dataclasses.dataclass(frozen=True)
class HandDesigned(_Baseline):
    """A hand-designed reward-only controller, from the task's `reward_baselines`."""

    name: str

    def initial_memory(self, xp: Namespace) -> Array:
        return xp.zeros(self.task.move_size, xp.float32)

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        return self.task.reward_baselines[self.name](xp, memory, seen)


SEEKERS = {kind.name: kind for kind in (Spsa, ExtremumSeeking, NelderMead, Cobyqa, TunerBaseline)}
GENERAL_BASELINES = ("idle", "random", *SEEKERS)  # which every task has


def baselines_of(task: Task) -> dict[str, Controller]:
    found: dict[str, Controller] = {"idle": Idle(task), "random": Random(task)}
    if not isinstance(task, CustomTask):
        found["scripted"] = Scripted(task)
    if not task.choices:  # seekers need continuous actions; `tuning.py` finds their gains
        found |= {name: kind(task) for name, kind in SEEKERS.items()}
    return found | {name: HandDesigned(task, name) for name in task.reward_baselines}


def get_baseline(task: Task, name: str) -> Controller:
    """Return the baseline `name` of `task`. The name may have arguments: `spsa(copies=4)`."""
    found, (name, options) = baselines_of(task), Call.of(name)
    if name not in found:
        raise unknown(f"{task.name} baseline", name, found)
    if isinstance(baseline := found[name], Seeker):
        return baseline.configured(options)
    if options:
        raise InputError(f"The baseline {name} takes no arguments.")
    return baseline

"""Controllers that need no training, and put a score in context."""

import dataclasses
from typing import Any

from envs_jax.arrays import Array, Namespace
from rwojax.core.errors import unknown
from rwojax.policies.controller import Controller
from rwojax.tasks.custom import OwnTask
from rwojax.tasks.features import ranging
from rwojax.tasks.task import Task

_PROBE = 0.7  # a shorter probe magnifies rounding errors from one axis to the next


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
        return memory, erf(noise / 2**0.5)


class Scripted(_Baseline):
    """The task's hand-designed controller, which sees the state."""

    observe = "state"

    def at_pace(self, pace: float) -> Controller:
        return Scripted(self.task.at_pace(pace))

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        return memory, self.task.advice(xp, seen)


class Trilateration(_Baseline):
    """Reward-only Pointmass by geometry: stand still once, then probe one axis a step.

    Its memory is the offset along the axes found so far, on which it already heads for the goal.
    """

    def blank_memory(self, xp: Namespace) -> Array:
        return xp.zeros(self.task.move_size, xp.float32)

    def act(self, xp: Namespace, memory: Any, seen: Any, noise: Array) -> tuple[Any, Array]:
        axes, probed = xp.arange(self.task.move_size), seen.steps - 2
        known = xp.where(axes < probed, memory + seen.move, 0.0)
        found = (ranging(xp, seen)[1] - xp.sum(known * seen.move)) / _PROBE
        known = xp.where(axes == probed, found, known)
        return known, xp.where(axes == probed + 1, _PROBE, xp.clip(-known, -1.0, 1.0))


def baselines_of(task: Task) -> dict[str, type[_Baseline]]:
    kinds: dict[str, type[_Baseline]] = {"idle": Idle, "random": Random}
    if not isinstance(task, OwnTask):
        kinds["scripted"] = Scripted
    return kinds | {"trilateration": Trilateration} if task.family == "pointmass" else kinds


def get_baseline(task: Task, name: str) -> Controller:
    kinds = baselines_of(task)
    if name not in kinds:
        raise unknown(f"{task.name} baseline", name, kinds)
    return kinds[name](task)

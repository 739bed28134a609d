"""SciPy's Nelder-Mead and COBYQA, as controllers that take one reading a step.

Each searches over set points, as the other seekers do. A search that has converged restarts from
its best point, so that it follows a drift and recovers from a lucky reading. These controllers run
only on the host.
"""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.conversation import Conversation
from rwojax.core.history import History
from rwojax.evaluation.seekers import Seeker, Span

_SWITCH = Span(0, 1, logarithmic=False, whole=True)
_NO_LIMIT = 10**9  # of evaluations
_ARRIVED = 1e-4  # the gap to a set point, in moves


@dataclasses.dataclass
class _Walk:
    """One episode's search, and the progress towards the set point that the search asked for."""

    gains: Mapping[str, float]
    search: Conversation
    position: np.ndarray  # [A]: the sum of the moves, if actions add up
    held: int = 0  # the readings that have been taken at this set point

    def next_move(self, reading: float | None, move: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Return the next move [A].

        `reading` is what `move` earned, or None at the start. `rest` is the move that does nothing.
        """
        adds_up = self.gains["actions_add_up"] > 0
        if reading is not None:
            self.position = self.position + adds_up * (move - rest)
            # A far set point takes several moves. `waits` skips the readings on the way there.
            arrived = not adds_up or np.abs(self.search.point - self.position).max() < _ARRIVED
            self.held += bool(arrived or not self.gains["waits"])
            if self.held >= self.gains["hold"]:
                self.search.tell(-reading)
                self.held = 0
        return np.clip(adds_up * rest + self.search.point - self.position, -1.0, 1.0)


class Minimiser(Seeker):
    """A SciPy method as a seeker. Its memory is a list, which each step changes in place."""

    on_host = True
    spans: ClassVar = {
        "actions_add_up": _SWITCH,
        "probe": Span(0.02, 4),  # the size of the first simplex, or of the first trust region
        "tolerance": Span(1e-3, 0.7),  # the share of that size at which it has converged
        "restart": Span(0.01, 1),  # the size of each later search, as a share of the first's
        "hold": Span(0.51, 8, whole=True),  # the steps for which each set point is held
        "waits": _SWITCH,
    }
    usual_gains: ClassVar = {"tolerance": 0.01, "restart": 0.3, "hold": 1, "waits": 1}

    def initial_memory(self, xp: Namespace, batch: tuple[int, ...] = ()) -> Any:
        return []

    def act(self, xp: Namespace, memory: Any, seen: History, noise: Array) -> tuple[Any, Array]:
        assert self.gains is not None
        size = self.task.move_size
        moves, readings = np.reshape(seen.move, (-1, size)), np.ravel(seen.reward).tolist()
        begun = bool(memory)
        for index in range(0 if begun else len(moves)):
            gains = {key: np.broadcast_to(self.gains[key], len(moves))[index] for key in self.spans}
            search = Conversation(functools.partial(self._search, gains))
            memory.append(_Walk(gains, search, np.zeros(size)))
        rest = self.task.to_move(np, np.zeros_like(self.task.action_bounds[0]))
        rows = zip(memory, readings, moves, strict=True)
        chosen = [
            walk.next_move(read if begun else None, move, rest) if walk else rest
            for walk, read, move in rows
        ]
        return memory, np.array(chosen, np.float32).reshape(np.shape(seen.move))

    def without_ended(self, memory: Any, live: np.ndarray) -> Any:
        return [walk if goes_on else None for walk, goes_on in zip(memory, live, strict=True)]

    def _search(self, gains: Mapping[str, float], objective: Callable) -> None:
        from scipy.optimize import minimize  # slow, and every command imports this module

        point, size = np.zeros(self.task.move_size), float(gains["probe"])
        bounds = None if gains["actions_add_up"] else [(-1.0, 1.0)] * len(point)
        while True:
            options = self._options(point, size, size * min(float(gains["tolerance"]), 1.0))
            wrapped = functools.partial(self._value, objective)
            with np.errstate(all="ignore"):
                point = minimize(wrapped, point, method=self.name, bounds=bounds, options=options).x
            size = float(gains["probe"] * gains["restart"])

    def _value(self, objective: Callable, point: np.ndarray) -> float:
        return objective(point.copy())

    def _options(self, point: np.ndarray, size: float, final_size: float) -> dict[str, Any]:
        raise NotImplementedError


class NelderMead(Minimiser):
    name = "nelder-mead"
    most_steps = 400_000

    def _options(self, point: np.ndarray, size: float, final_size: float) -> dict[str, Any]:
        simplex = point + size * np.eye(len(point) + 1, len(point), -1)
        limits = {"maxiter": _NO_LIMIT, "maxfev": _NO_LIMIT}
        return {"initial_simplex": simplex, "xatol": final_size, "fatol": np.inf, **limits}


class Cobyqa(Minimiser):
    """COBYQA. Each step takes milliseconds to fit a quadratic, so its tuning has fewer steps."""

    name = "cobyqa"
    most_steps, rounds = 40_000, 8

    def _options(self, point: np.ndarray, size: float, final_size: float) -> dict[str, Any]:
        limits = {"maxiter": _NO_LIMIT, "maxfev": _NO_LIMIT}
        return {"initial_tr_radius": size, "final_tr_radius": final_size, **limits}

    def _value(self, objective: Callable, point: np.ndarray) -> float:
        with _others_let_in():
            return super()._value(objective, point)


@contextlib.contextmanager
def _others_let_in() -> Iterator[None]:
    """Release SciPy's COBYQA lock during the block, so that other searches can run.

    Before 1.18, SciPy holds one global lock for a whole search, even while waiting for a value.
    """
    lock = getattr(sys.modules["scipy.optimize._cobyqa_py"], "COBYQA_LOCK", None)
    if lock:
        lock.release()
    try:
        yield
    finally:
        if lock:
            lock.acquire()

"""SPSA and extremum seeking: the usual laboratory methods for maximising a scalar signal.

Both probe around a set point, and move the set point up the reward's estimated gradient. Where
actions add up, as a motor's steps do, a move is the displacement to the next probe. Otherwise a
move is the probe's position itself. `tuning.py` finds which case applies, along with the gains.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError, unknown
from rwojax.core.history import History
from rwojax.core.settings import checked_number
from rwojax.policies.controller import Controller
from rwojax.tasks.task import Task


class Span(NamedTuple):
    """The values that a search tries for one gain."""

    low: float
    high: float
    logarithmic: bool = True
    whole: bool = False

    def at(self, share: np.ndarray) -> np.ndarray:
        """The values [...] at `share` [...] of the way from `low` to `high`."""
        if self.logarithmic:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return np.asarray(np.round(value) if self.whole else value, np.float32)


# At iteration k, the probe and the gain are divided by (1 + k / stability) ^ their decay.
_SHARED = {
    "actions_add_up": Span(0, 1, logarithmic=False, whole=True),
    "probe": Span(0.01, 3),
    "probe_decay": Span(0, 1.5, logarithmic=False),
    "gain": Span(1e-3, 1e3),
    "gain_decay": Span(0, 1.5, logarithmic=False),
    "stability": Span(1, 300),
    "largest_step": Span(0.003, 3),
}
# The defaults when the user gives the gains by hand. With these defaults, nothing decays.
_USUAL_GAINS = {"probe_decay": 0.0, "gain_decay": 0.0, "stability": 1.0, "largest_step": 1.0}
_USUAL_GAINS |= {"hold": 1, "frequency": 2, "frequency_spread": 0.5, "phase_lag": 0}
_USUAL_GAINS |= {"high_pass": 0.3, "low_pass": 1}
_LEAST_GAINS, _ANY = {"phase_lag": -2 * np.pi, "hold": 1}, Span(0, 1)
MOST_COPIES = 32


class Search(NamedTuple):
    set_point: Array  # [..., A]
    position: Array  # [..., A]: the sum of the moves, if actions add up
    direction: Array  # [..., A]: SPSA's perturbation, or extremum seeking's filtered gradient
    level: Array  # [..., 1]: the reading that the next one is compared with


@dataclasses.dataclass(frozen=True, eq=False)
class Seeker(Controller):
    """A baseline that searches for the set point with the highest reward.

    `gains` holds a number for each key of `spans`, or an array [N] to run N candidates at once.
    """

    task: Task
    gains: Mapping[str, Any] | None = None  # None until the seeker is tuned
    copies: int = 0  # the copies of a Gymnasium task that tuning may open; 0 is automatic
    budget: int = 0  # the steps that tuning may take; 0 is automatic
    observe = "reward"
    name: ClassVar[str]
    spans: ClassVar[Mapping[str, Span]]
    usual_gains: ClassVar[Mapping[str, float]] = _USUAL_GAINS  # the others must be given
    on_host: ClassVar = False  # whether the seeker runs on the host, because it cannot be compiled
    most_steps: ClassVar = 4_000_000  # the most steps that tuning takes on a JAX task
    rounds: ClassVar = 16  # the rounds of tuning

    def configured(self, options: Mapping[str, Any]) -> "Seeker":
        """Return a copy with `options`: `copies` and `budget` for tuning, or explicit gains."""
        gains, tuning = dict(options), {}
        for key, most in (("copies", MOST_COPIES), ("budget", 10**11)):
            if key in gains:
                tuning[key] = checked_number(key, gains.pop(key), int, 1, most)
        if not gains:
            return dataclasses.replace(self, **tuning)
        known = [*self.spans, *["decay_steps"] * ("gain_decay" in self.spans)]
        for key in gains.keys() - set(known):
            raise unknown(f"setting of {self.name}", key, [*known, "copies", "budget"])
        if missing := [key for key in self.spans if key not in {**gains, **self.usual_gains}]:
            raise InputError(
                f"With gains that are given by hand, {self.name} needs {', '.join(missing)}."
            )
        for key, value in gains.items():
            least = _LEAST_GAINS.get(key, 1e-30 if self.spans.get(key, _ANY).logarithmic else 0)
            gains[key] = checked_number(key, value, float, least, 1e30)
        usual = {key: self.usual_gains[key] for key in self.spans if key not in gains}
        return dataclasses.replace(self, gains=usual | gains)

    def initial_memory(self, xp: Namespace, batch: tuple[int, ...] = ()) -> Search:
        zeros = xp.zeros((*batch, self.task.move_size), xp.float32)
        return Search(zeros, zeros, zeros, zeros[..., :1])

    def act(self, xp: Namespace, memory: Search, seen: History, noise: Array) -> tuple[Any, Array]:
        assert self.gains is not None
        gains = {name: xp.asarray(each, xp.float32)[..., None] for name, each in self.gains.items()}
        steps = xp.asarray(seen.steps, xp.float32)[..., None]
        reading = xp.asarray(seen.reward, xp.float32)[..., None]
        # Stop decaying, to keep tracking a drift.
        decaying = xp.minimum(steps, gains.get("decay_steps", np.inf))
        slowing = 1 + self._iteration(xp, gains, decaying) / gains["stability"]
        probe = gains["probe"] / slowing ** gains["probe_decay"]
        memory, rise, offset = self._probed(xp, gains, memory, steps, reading, noise)

        step = gains["gain"] / slowing ** gains["gain_decay"] * rise / probe
        set_point = memory.set_point + xp.clip(step, -gains["largest_step"], gains["largest_step"])
        adds_up = gains["actions_add_up"]
        set_point = xp.where(adds_up > 0, set_point, xp.clip(set_point, -1.0, 1.0))
        rest = self.task.to_move(xp, xp.zeros_like(self.task.action_bounds[0]))
        position = memory.position + adds_up * (steps > 0) * (seen.move - rest)
        move = xp.clip(adds_up * rest + set_point + probe * offset - position, -1.0, 1.0)
        return memory._replace(set_point=set_point, position=position), move

    def without_ended(self, memory: Any, live: np.ndarray) -> Any:
        """Return `memory`, less anything that only episodes outside `live` [N] need."""
        return memory

    def _iteration(self, xp: Namespace, gains: Mapping, steps: Array) -> Array:
        return steps

    def _probed(
        self,
        xp: Namespace,
        gains: Mapping,
        memory: Search,
        steps: Array,
        reading: Array,
        noise: Any,
    ) -> tuple[Search, Array, Array]:
        """The next memory, the gradient times the probe's size, and the next probe of size 1."""
        raise NotImplementedError


class Spsa(Seeker):
    """Spall's two-sided SPSA: a reading on each side of the set point, along random signs."""

    name = "spsa"
    # `hold` is the steps for which each side is held, so that a slow plant or sensor can follow.
    spans: ClassVar = _SHARED | {"hold": Span(0.51, 16, whole=True)}

    def _iteration(self, xp: Namespace, gains: Mapping, steps: Array) -> Array:
        return steps // (2 * gains["hold"])

    def _probed(
        self,
        xp: Namespace,
        gains: Mapping,
        memory: Search,
        steps: Array,
        reading: Array,
        noise: Any,
    ) -> tuple[Search, Array, Array]:
        phase = steps % (2 * gains["hold"])
        rise = xp.where(phase == 0, (memory.level - reading) / 2 * memory.direction, 0.0)
        direction = xp.where(phase == 0, xp.sign(noise), memory.direction)
        level = xp.where(phase == gains["hold"], reading, memory.level)
        offset = xp.where(phase < gains["hold"], direction, -direction)
        return memory._replace(direction=direction, level=level), rise, offset


class ExtremumSeeking(Seeker):
    """A sinusoid on each axis. The reward is high-passed, demodulated, low-passed and integrated.

    Two axes share a frequency, a quarter of a turn apart.
    """

    name = "extremum-seeking"
    spans: ClassVar = _SHARED | {
        "frequency": Span(0.05, 3.1),  # of the first pair, in radians a step
        # How far the other pairs' frequencies lie below the first, as a share.
        "frequency_spread": Span(0.1, 1, logarithmic=False),
        "phase_lag": Span(-np.pi / 2, 3 * np.pi / 2, logarithmic=False),
        "high_pass": Span(0.02, 1),  # the share of a new value that each filter takes
        "low_pass": Span(0.02, 1),
    }

    def _probed(
        self,
        xp: Namespace,
        gains: Mapping,
        memory: Search,
        steps: Array,
        reading: Array,
        noise: Any,
    ) -> tuple[Search, Array, Array]:
        pair, second = np.divmod(np.arange(self.task.move_size, dtype=np.float32), 2)
        frequency = gains["frequency"] * (1 - gains["frequency_spread"] * pair / (pair[-1] + 1))
        phase = frequency * steps + np.pi / 2 * second
        level = xp.where(steps > 1, memory.level, reading)
        demodulated = 2 * (reading - level) * xp.sin(phase - frequency - gains["phase_lag"])
        rise = memory.direction + gains["low_pass"] * (demodulated - memory.direction)
        level = level + gains["high_pass"] * (reading - level)
        return memory._replace(direction=rise, level=level), rise, xp.sin(phase)

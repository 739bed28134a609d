"""Which runs `--seeds` and `--sweep` stand for."""

import dataclasses
import itertools
import math
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from rwojax.config.checks import MAX_BATCH, check_together
from rwojax.config.schema import FALLING, Config, command_for
from rwojax.core import settings
from rwojax.core.errors import InputError
from rwojax.core.user_code import names_function
from rwojax.rl.learner import Hyperparams

MAX_MEMBERS = 64


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Every combination of the `grid`'s values, each with `seeds` consecutive seeds."""

    seeds: int
    grid: dict[str, list[float]]

    @staticmethod
    def of(seeds: Any, grid: Mapping[str, Iterable[Any]] | None) -> "Sweep | None":
        """Return a checked sweep, or None if neither `seeds` nor `grid` was given."""
        if seeds is None and not grid:
            return None
        if not isinstance(grid or {}, Mapping):
            raise InputError(f"sweep must map settings to lists of values, not be {grid!r}.")
        seeds = settings.checked_number("seeds", 1 if seeds is None else seeds, int, 1, MAX_MEMBERS)
        grid = settings.respelled(grid or {})
        sweep = Sweep(seeds, {key: _checked_values(key, values) for key, values in grid.items()})
        if sweep.size > MAX_MEMBERS:
            raise InputError(f"This sweep has {sweep.size} runs; the limit is {MAX_MEMBERS}.")
        return sweep

    @property
    def size(self) -> int:
        return self.seeds * math.prod(map(len, self.grid.values()))

    @property
    def largest(self) -> dict[str, float]:
        """Each setting's largest value. Compiling for these keeps every loss that a run uses."""
        return {key: max(values) for key, values in self.grid.items()}

    @property
    def flags(self) -> str:
        argv = ["--seeds", str(self.seeds)]
        for key, values in self.grid.items():
            argv += ["--sweep", f"{key}={','.join(map(str, values))}"]
        return shlex.join(argv)

    def members(
        self, values: Mapping[str, Any], shared: Config, falling: bool
    ) -> list[tuple[str, Config, str]]:
        """Return each run's folder name, config and own command, with the seed varying fastest.

        With `falling`, a schedule's final value is lowered so that it never exceeds a swept start.
        """
        if self.size * shared.decisions > MAX_BATCH:
            raise InputError(
                f"{self.size} runs × envs × window is {self.size * shared.decisions:,}; "
                f"the limit is {MAX_BATCH:,}."
            )
        grid: dict[str, Any] = {**self.grid, "seed": range(shared.seed, shared.seed + self.seeds)}
        members = []
        for point in itertools.product(*grid.values()):
            own = dict(zip(grid, point, strict=True))
            name = ",".join(f"{key}={value}" for key, value in own.items())
            for first, final in FALLING.items() if falling else ():
                if first in own and final not in {**values, **own}:
                    own[final] = min(own[first], getattr(shared, final))
            config = dataclasses.replace(shared, **own)
            members.append((name, config, command_for({**values, **own})))
        return members

    def check_each(self, shared: Config) -> None:
        """Refuse the sweep if any of its combinations would be refused as a single run."""
        if "learning_rate" in self.grid and names_function(shared.optimiser):
            raise InputError(
                "Your own optimiser has its own rate, so learning_rate cannot be swept."
            )
        for point in itertools.product(*self.grid.values()):
            own: Any = dict(zip(self.grid, point, strict=True))
            check_together(dataclasses.replace(shared, **own), shared.make_task())


def _checked_values(key: str, values: Any) -> list[float]:
    if key not in Hyperparams._fields[1:]:
        raise InputError(
            f"{key!r} cannot be swept, since the runs share one compiled program. "
            f"Use --seeds for seeds, or sweep one of: {', '.join(Hyperparams._fields[1:])}."
        )
    single = isinstance(values, str | bytes) or getattr(values, "ndim", 1) == 0
    if single or not isinstance(values, Iterable):
        raise InputError(f"The sweep over {key} needs a list of values, not {values!r}.")
    checked = [settings.checked(Config, {key: value})[key] for value in values]
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"The sweep over {key} needs values that all differ, not {checked}.")
    return checked

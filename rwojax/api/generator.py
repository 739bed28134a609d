"""The tuner as a generator of the `gest-api` standard, for Xopt, optimas and libEnsemble."""

import copy
from collections.abc import Mapping
from typing import Any

from rwojax.core.errors import InputError, missing_extra, unknown
from rwojax.tuner.tuner import Tuner

try:
    from gest_api import vocs as standard
    from gest_api.generator import Generator
except ImportError as error:
    raise missing_extra("TunerGenerator", "gest", error) from error


class TunerGenerator(Generator):
    """The tuner as a generator of the `gest-api` standard, for Xopt, optimas and libEnsemble.

    The generator suggests one point at a time. It can ingest any points, in the order in which they
    were measured. It needs the `gest` extra.

    Args:
        vocs: The problem. It must have continuous variables, no constraints, and exactly one
            objective to minimise or maximise.
        start: The first point, as a dict with a value for each variable. The default is the middle
            of the bounds.
        max_step: The most that a variable may change between two consecutive points. Give one
            number for all variables, or a dict with a number for each variable that is limited.
        seed: The seed of the tuner's random probes. The same seed and the same readings give the
            same settings.
        policy: A policy to use in place of the shipped tuner, or its path. `rwo train TASK --init
            tuner` trains such a policy.

    Attributes:
        tuner: The `Tuner` that chooses the points.

    Raises:
        InputError: If an argument is invalid, or the tuner cannot solve a problem like `vocs`.
    """

    def __init__(
        self,
        vocs: standard.VOCS,
        start: Mapping[str, float] | None = None,
        max_step: Mapping[str, float] | float | None = None,
        seed: int = 0,
        policy: Any = None,
    ) -> None:
        super().__init__(vocs)
        self.vocs, self._names = vocs, vocs.variable_names
        ((self._objective, goal),) = vocs.objectives.items()
        bounds, minimise = vocs.bounds, isinstance(goal, standard.MinimizeObjective)
        steps: Any = max_step
        if isinstance(max_step, Mapping):
            for name in max_step.keys() - set(self._names):
                raise unknown("variable in max_step", name, self._names)
            ranges = zip(self._names, bounds, strict=True)
            steps = [max_step.get(name, high - low) for name, (low, high) in ranges]
        first = None if start is None else self._setting("start", start)
        self.tuner = Tuner(bounds, first, steps, seed, minimise=minimise, policy=policy)

    def _validate_vocs(self, vocs: standard.VOCS) -> None:
        goals = standard.MinimizeObjective, standard.MaximizeObjective
        if [isinstance(each, goals) for each in vocs.objectives.values()] != [True]:
            raise InputError("The tuner needs exactly one objective, to minimise or to maximise.")
        if vocs.constraints:
            raise InputError("The tuner takes bounds, and no other constraints.")
        for name, variable in vocs.variables.items():
            if type(variable) is not standard.ContinuousVariable:
                raise InputError(f"The tuner's variables must be continuous, and {name} is not.")

    def _setting(self, what: str, point: Mapping[str, Any]) -> list[Any]:
        if not isinstance(point, Mapping) or not point.keys() >= set(self._names):
            raise InputError(f"{what} must be a dict with a value for {', '.join(self._names)}.")
        return [point[name] for name in self._names]

    def _point(self, setting: Any) -> dict[str, Any]:
        constants = {name: each.value for name, each in self.vocs.constants.items()}
        return dict(zip(self._names, setting.tolist(), strict=True)) | constants

    def suggest(self, num_points: int | None = None) -> list[dict]:
        """Return the next point to measure.

        Args:
            num_points: The number of points, which must be 1 or None.

        Returns:
            A list of one dict, which has a value for each variable and each constant.

        Raises:
            InputError: If another number of points is requested.
        """
        if num_points not in (None, 1):
            raise InputError(f"The tuner suggests one point at a time, and not {num_points}.")
        return [self._point(self.tuner.ask())]

    def ingest(self, results: list[dict]) -> None:
        """Give the tuner the results of measurements, in the order in which they were taken.

        Args:
            results: A dict for each measurement, with the value of each variable and of the
                objective. A result without the objective counts as a missing reading.

        Raises:
            InputError: If any result is invalid. None of the results is then ingested.
        """
        tuner = copy.copy(self.tuner)
        for result in results:
            setting = self._setting("A result", result)
            tuner.tell(result.get(self._objective), setting)
        self.tuner = tuner

    @property
    def best(self) -> dict[str, Any]:
        """The tuner's estimate of the best point, as a dict of the variables and constants."""
        return self._point(self.tuner.x)

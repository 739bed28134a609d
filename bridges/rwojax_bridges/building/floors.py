"""Where episodes' routes come from: the floors of a user's building, or generated plans."""

import warnings

import numpy as np

from envs_jax.car.track import Track
from rwojax_bridges.building.generator import generate_plan
from rwojax_bridges.building.plan import Plan
from rwojax_bridges.building.routes import RouteFinder

_PLANS = 5  # tries for a generated plan with a route
_SHORTER = 16, 12, 10, 8, 6, 5, 4, 3, 2  # metres, tried in turn


class NoRoute(ValueError):
    def __init__(self, name: str, length: float, clearance: float) -> None:
        settings = "route_length or clearance" if length > _SHORTER[-1] else "clearance"
        super().__init__(
            f"{name} has no drivable route of {length:g} m that keeps {clearance:g} m from the "
            f"walls. Lower {settings}, or check the building's scale."
        )


class Floors:
    """Those of `plans` that have routes. Without any, this raises `NoRoute` about `name`.

    With `shorten`, a building that is too small for routes of `length` gets shorter ones.
    """

    def __init__(
        self,
        name: str,
        plans: list[Plan],
        length: float,
        clearance: float,
        inset: float = 0.0,
        shorten: bool = False,
    ) -> None:
        self._floors = []
        for self.length in (length, *(each for each in _SHORTER if shorten and each < length)):
            for number, plan in enumerate(plans):
                finder = RouteFinder(plan, self.length, clearance, inset)
                if (route := finder.draw(np.random.default_rng(0))) is not None:
                    self._floors.append((number, finder, route))
            if self._floors:
                break
        else:
            raise NoRoute(name, self.length, clearance)
        if self.length < length:
            message = f"{name} has no route of {length:g} m, so route_length is {self.length:g} m."
            warnings.warn(message, stacklevel=2)

    def draw(self, rng: np.random.Generator) -> tuple[int, Track]:
        """An index into `plans`, and a route on that floor."""
        number, finder, known = self._floors[rng.integers(len(self._floors))]
        # Where routes are very scarce a search can miss them all, and a reset must not fail.
        return number, finder.draw(rng) or known


def generate_floor(rng: np.random.Generator, length: float, clearance: float) -> tuple[Plan, Track]:
    """A new plan, and a route on it."""
    for _ in range(_PLANS):
        plan = generate_plan(rng, length)
        if (route := RouteFinder(plan, length, clearance).draw(rng)) is not None:
            return plan, route
    raise NoRoute("A generated plan", length, clearance)

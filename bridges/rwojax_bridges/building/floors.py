"""Where episodes' routes come from: the floors of a user's building, or generated plans."""

import numpy as np

from envs_jax.car.track import Track
from rwojax_bridges.building.generator import generate_plan
from rwojax_bridges.building.plan import Plan
from rwojax_bridges.building.routes import RouteFinder

_PLANS = 5  # tries for a generated plan with a route


def _no_route(name: str, length: float, clearance: float) -> ValueError:
    return ValueError(
        f"{name} has no drivable route of {length:g} m that keeps {clearance:g} m from the walls. "
        "Lower route_length or clearance, or check the building's scale."
    )


class Floors:
    """Those of `plans` that have routes. Without any, this raises a `ValueError` about `name`."""

    def __init__(
        self, name: str, plans: list[Plan], length: float, clearance: float, inset: float = 0.0
    ) -> None:
        self._floors = []
        for number, plan in enumerate(plans):
            finder = RouteFinder(plan, length, clearance, inset)
            if (route := finder.draw(np.random.default_rng(0))) is not None:
                self._floors.append((number, finder, route))
        if not self._floors:
            raise _no_route(name, length, clearance)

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
    raise _no_route("A generated plan", length, clearance)

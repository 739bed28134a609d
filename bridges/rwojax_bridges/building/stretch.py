"""The `stretch` target: a Stretch in MuJoCo, in a ROS map or a generated floor plan."""

from pathlib import Path

import numpy as np

from envs_jax.car import rules
from envs_jax.car.track import Track
from rwojax_bridges.building import cameras, physics, routes
from rwojax_bridges.building.floors import Floors, generate_floor
from rwojax_bridges.building.maps import load_map
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.building.target import BuildingTarget


class Stretch(BuildingTarget):
    """`map` is a ROS map's YAML file. Without one, every reset generates a new plan.

    Routes are at least `route_length` metres long and keep `clearance` metres from the walls.
    With no `route_length` they have 20 m, or less if the building is too small for that.
    `shorten_routes` lets a given length be lowered in the same way.
    `mark_route` shows the route to the head camera, as tape on the floor.
    """

    def __init__(
        self,
        *,
        map: str | Path | None = None,
        route_length: float | None = None,
        shorten_routes: bool = False,
        clearance: float = routes.CLEARANCE,
        size: int = 64,
        mark_route: bool = False,
        pace: float = rules.PACE,
        observe: str = "pixels",
        render_mode: str | None = None,
        lap: bool = True,
    ) -> None:
        super().__init__(
            route_length=route_length,
            shorten_routes=shorten_routes,
            clearance=clearance,
            size=size,
            mark_route=mark_route,
            pace=pace,
            lap=lap,
            observe=observe,
            render_mode=render_mode,
        )
        self._head: cameras.HeadCamera | None = None
        self._chase: cameras.ChaseCamera | None = None
        self._floors: Floors | None = None
        if map is None:
            generate_floor(np.random.default_rng(0), self.route_length, clearance)  # or refuse now
        else:
            self.plan = load_map(map)
            self._floors = self._floors_of(str(map), [self.plan])

    def _choose_route(self) -> tuple[Plan, Track]:
        if self._floors is None:
            return generate_floor(self.np_random, self.route_length, self.clearance)
        return self.plan, self._floors.draw(self.np_random)[1]

    def _place(self) -> None:
        self.close()  # the cameras hold the last route's scenery
        self._simulation = physics.Simulation(self.plan, self.route, self.pose)

    def _roll(self, action: np.ndarray) -> tuple[Pose, float, float, bool]:
        touched = self._simulation.roll(self.drive.command(action, physics.SUBSTEPS))
        return *self._simulation.motion(), touched

    def _head_view(self) -> tuple[np.ndarray, np.ndarray]:
        if self._head is None:
            self._head = cameras.HeadCamera(self.plan, self.route, self.size, self.mark_route)
        return self._head.see(self.pose)

    def _outside_view(self, bearing: float) -> np.ndarray:
        if self._chase is None:
            self._chase = cameras.ChaseCamera(self.plan, self.route)
        return self._chase.see(self.pose, bearing)

    def close(self) -> None:
        for camera in (self._head, self._chase):
            if camera is not None:
                camera.close()
        self._head = self._chase = None

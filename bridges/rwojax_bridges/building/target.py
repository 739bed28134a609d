"""What `stretch` and `habitat` share: settings, routes, the drive mapping and the report."""

import math
import numbers
from typing import Any

import gymnasium as gym
import numpy as np

from envs_jax.car import rules
from envs_jax.car.dynamics import Car
from envs_jax.car.track import Track
from rwojax_bridges.building import drive, insets, routes, urdf
from rwojax_bridges.building.floors import Floors
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.driving import DrivingTarget


def check_range(name: str, value: Any, low: float, high: float, whole: bool = False) -> None:
    kind, noun = (numbers.Integral, "whole number") if whole else (numbers.Real, "number")
    if isinstance(value, bool) or not (isinstance(value, kind) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a {noun} from {low:g} to {high:g}, not {value!r}.")


class BuildingTarget(DrivingTarget):
    """A Stretch on a route, always in lap mode. Subclasses supply the building and move the robot.

    The observation under `observe="pixels"` is the head camera's `rgb` [size, size, 3] and its
    `depth` [size, size, 1] in metres.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / drive.STEP)}  # noqa: RUF012

    def __init__(
        self,
        *,
        route_length: float | None,
        shorten_routes: bool,
        clearance: float,
        size: int,
        mark_route: bool,
        pace: float,
        lap: bool,
        **settings: Any,
    ) -> None:
        if not lap:
            raise ValueError("lap cannot be false: a route always runs in lap mode.")
        self._shortens = shorten_routes or route_length is None
        route_length = routes.LENGTH if route_length is None else route_length
        check_range("route_length", route_length, 2, 200)
        check_range("clearance", clearance, 0.2, 2)
        check_range("size", size, 8, 1024, whole=True)
        check_range("pace", pace, 1, drive.TOP_CAR_SPEED)
        rgb = gym.spaces.Box(0, 255, (size, size, 3), np.uint8)
        depth = gym.spaces.Box(0, urdf.MAX_DEPTH, (size, size, 1), np.float32)
        super().__init__(gym.spaces.Dict(rgb=rgb, depth=depth), lap=True, pace=pace, **settings)
        self.route_length, self.clearance, self.size = route_length, clearance, int(size)
        self.mark_route = mark_route

    def _floors_of(self, name: str, plans: list[Plan], inset: float = 0.0) -> Floors:
        """The floors of a user's building. If that is small, it lowers `route_length`."""
        floors = Floors(name, plans, self.route_length, self.clearance, inset, self._shortens)
        self.route_length = floors.length
        return floors

    def _choose_route(self) -> tuple[Plan, Track]:
        """Draw a floor and a route on it from `self.np_random`."""
        raise NotImplementedError

    def _place(self) -> None:
        """Put the robot at rest at `self.pose`, on `self.route` [N, 2] through `self.plan`."""
        raise NotImplementedError

    def _roll(self, action: np.ndarray) -> tuple[Pose, float, float, bool]:
        """Drive for a step: the pose, speed and yaw rate after it, and whether a wall was hit."""
        raise NotImplementedError

    def _head_view(self) -> tuple[np.ndarray, np.ndarray]:
        """Colours [size, size, 3] and depths [size, size]."""
        raise NotImplementedError

    def _outside_view(self, bearing: float) -> np.ndarray:
        """A video frame that looks roughly towards `bearing`."""
        raise NotImplementedError

    def _start(self) -> tuple[Track, Car]:
        self.plan, track = self._choose_route()
        self.route = drive.UNIT * track.points
        self.pose = drive.start_pose(track.points[0], track.angles[0])
        self.drive = drive.Drive()
        self._collided, self._error_sum, self._bearing = False, 0.0, self.pose.yaw
        self._place()
        return track, self.drive.as_car(self.pose, 0.0, 0.0)

    def _move(self, action: np.ndarray) -> Car:
        self.pose, speed, yaw_rate, touched = self._roll(action)
        self._collided |= touched
        # The outside camera turns slowly, or the policy's probing would shake the video.
        self._bearing += 0.04 * math.remainder(self.pose.yaw - self._bearing, math.tau)
        return self.drive.as_car(self.pose, speed, yaw_rate)

    def _judge(self, next_index: np.ndarray) -> tuple[Any, dict]:
        seen, info = super()._judge(next_index)
        index = min(int(self.standing.next_index), len(self.route) - 1)
        behind, along = self.route[index - 1], self.route[index] - self.route[index - 1]
        aside = rules.leftward(along, drive.UNIT * self.car.position - behind)
        self._error_sum += abs(aside) / math.hypot(*along)
        return seen, info | {
            "completed": info["completed"] and not self._collided,
            "collided": self._collided,
            "route_metres": drive.UNIT * float(self.track.length),
            "route_error_metres": float(self._error_sum) / max(self.steps, 1),
            "pose": np.array(self.plan.to_map(self.pose)),
        }

    def _picture(self) -> dict[str, np.ndarray]:
        rgb, depth = self._head_view()
        return {"rgb": rgb, "depth": np.minimum(depth, np.float32(urdf.MAX_DEPTH))[..., None]}

    def render(self) -> Any:
        if not self.render_mode:
            return None
        frame = self._outside_view(self._bearing)
        return insets.add_insets(frame, self._picture(), self.plan, self.route, self.pose)

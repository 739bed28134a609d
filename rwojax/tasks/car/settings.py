"""The car's own settings, and the targets that take them. See `docs/configuration.md`."""

import dataclasses

from envs_jax.car.rules import PACE
from envs_jax.variation import Variation
from rwojax.core.settings import choice, number
from rwojax.tasks.task import Target, pixels_target


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    pace: float = number(PACE, high=100)
    winding_share: float = number(0.0, high=1)
    expert_haste: float = number(1.0, 0.1, 10)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    pace: float = number(PACE, high=100)
    lap: bool = False
    mirror: bool = False
    track: str = ""
    track_scale: float = number(1.0, 1e-6)
    camera: str = choice("chase", "onboard")
    map: str = ""
    scene: str = ""
    scene_dataset: str = ""
    up: str = choice("auto", "z", "y", "x", "-z", "-y", "-x", "config")
    scene_scale: float = number(1.0, 1e-6, 1e6)
    outdoors: bool = False
    gpu: int = number(-1, -1, 63)
    timeout: float = number(30.0, 0.1, 3600)
    mark_route: bool = False
    clearance: float = number(0.35, 0.2, 2)
    route_length: float = number(20.0, 2, 200)
    shorten_routes: bool = False


_DRIVING = frozenset({"lap", "pace", "mirror", *Variation._fields})
_TRACKS = _DRIVING | {"palette", "track", "track_scale"}
_ROUTES = frozenset({"lap", "pace", "map", "route_length", "shorten_routes", "clearance"})
_ROUTES |= {"mark_route"}
ROBOTS = ("stretch", "habitat")
_ROBOT_STUDENT = {
    # Nothing else shows a camera which way a route turns at a junction.
    "mark_route": True,
    # A bend passes below the head camera's view before the robot is in it, so it is remembered.
    "window": 40,
    "batch_windows": 4,
    # So does a route's end, which is then taken for a bend unless many ends have been seen.
    "route_length": 5.0,
    "shorten_routes": True,
    # The teacher needs its own brake to find the side in time.
    "teacher_axes": "all",
    "teacher_final": 0.4,
    "push": 0.08,
}

TARGETS = pixels_target("Car2D-v0", _TRACKS) | {
    "box2d": Target("Gymnasium's own CarRacing-v3", "Box2DCar-v0", "box2d", _DRIVING),
    "car-3d": Target(
        "the same tracks and car, drawn in 3D by MuJoCo",
        "Car3D-v0",
        "mujoco",
        _TRACKS | {"camera"},
        symmetric=True,
    ),
    "stretch": Target(
        "a Stretch robot in a building, in MuJoCo",
        "Stretch-v0",
        "building",
        _ROUTES,
        _ROBOT_STUDENT,
        symmetric=True,
    ),
    "habitat": Target(
        "a Stretch robot in a Habitat-Sim scene",
        "Habitat-v0",
        "building",
        _ROUTES | {"scene", "scene_dataset", "up", "scene_scale", "outdoors", "gpu", "timeout"},
        _ROBOT_STUDENT,
        symmetric=True,
    ),
}

"""The car's own settings, and the targets that take them."""

import dataclasses

from envs_jax.car.rules import PACE
from envs_jax.variation import Variation
from rwojax.core.settings import choice, number
from rwojax.tasks.task import Target, pixels_target


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training:
    pace: float = number(PACE, high=100)
    """The speed, in units a second, that the car must keep up. An episode ends when the car falls
    behind it."""
    winding_share: float = number(0.0, high=1)
    """The share of the car's training tracks that are winding open roads."""
    expert_haste: float = number(1.0, 0.1, 10)
    """Multiplies the speed of the scripted driver that guides the car."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    pace: float = number(PACE, high=100)
    """The speed, in units a second, that the car must keep up. An episode ends when the car falls
    behind it."""
    lap: bool = False
    """Whether an episode of the car lasts one lap, in place of 1,000 steps."""
    mirror: bool = False
    """Whether circuits run clockwise."""
    track: str = ""
    """A CSV file with a track for the car. It does not apply to `box2d`."""
    track_scale: float = number(1.0, 1e-6)
    """Multiplies the coordinates in that file."""
    camera: str = choice("chase", "onboard")
    """The view on `car-3d`."""
    map: str = ""
    """The YAML file of a ROS map, for `stretch` and `habitat`."""
    scene: str = ""
    """For `habitat`, a GLB file, or the name of a scene in `scene_dataset`."""
    scene_dataset: str = ""
    """For `habitat`, a dataset's `.scene_dataset_config.json`."""
    up: str = choice("auto", "z", "y", "x", "-z", "-y", "-x", "config")
    """The axis of a bare scene that points up. `auto` tells it from the shapes. `config` trusts a
    stage config that seems to lay the scene on its side."""
    scene_scale: float = number(1.0, 1e-6, 1e6)
    """The length of a bare scene's unit in metres, such as 0.01 for centimetres."""
    outdoors: bool = False
    """Whether routes in a scene may also run outside its buildings and on their roofs."""
    gpu: int = number(-1, -1, 63)
    """The CUDA device on which Habitat-Sim draws. -1 lets EGL choose. Left unset, it is 0 on a
    machine with CUDA."""
    timeout: float = number(30.0, 0.1, 3600)
    """The seconds to wait for an answer from Habitat-Sim. Loading a scene may take ten times as
    long."""
    mark_route: bool = False
    """Whether the robot's camera sees its route, as tape on the floor."""
    clearance: float = number(0.35, 0.2, 2)
    """The least distance in metres from a route to a wall. It is met to about 2 cm."""
    route_length: float = number(20.0, 2, 200)
    """The least length of a route in metres. Routes run to about twice this. Left unset, it is
    lowered in a building that is too small."""
    shorten_routes: bool = False
    """Whether a `route_length` that you did set may be lowered too."""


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
    # While the steering is smooth, cutting a corner earns what running wide does, and the labeller
    # mistakes one for the other. Frequent changes of driver and push tell the two apart.
    "turn_steps": 10,
    "push": 0.14,
    # Its moves tell it how far it has turned, and with steady gas it cannot run away.
    "sees_moves": True,
    "rare_share": 0.3,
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

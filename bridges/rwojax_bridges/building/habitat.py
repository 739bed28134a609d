"""The `habitat` target: the same routes and robot in Habitat-Sim, which runs in a worker."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

from envs_jax.car import rules
from envs_jax.car.track import Track
from rwojax_bridges.building import drive, insets, routes, survey, urdf
from rwojax_bridges.building.client import INSTALL
from rwojax_bridges.building.floors import Floors, NoRoute
from rwojax_bridges.building.generator import generate_plan
from rwojax_bridges.building.indoors import Level, floors, indoors
from rwojax_bridges.building.loader import Loader
from rwojax_bridges.building.maps import load_map
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.building.target import BuildingTarget, check_range

_PLANS = 5  # tries for a generated plan with a route
_CENTRE_BEHIND = 0.11  # the middle of the base, which the navmesh checks, is behind the axle
_BLOCKED = 1e-3  # metres short of a step's end; float32 alone loses less
_RAMP_PARTS = 10
_PROBE = 0.2  # metres above the navmesh; from here the camera sees only the floor under the base
_USUAL_LIFT, _MOST_LIFT = 0.03, 0.1  # of the navmesh above the floor
_TAPE_LIFT = 0.005  # above the navmesh, which follows rugs and the unevenness of a scan
_HEAD, _OUTSIDE = 0, 1
_CHASE_BEHIND, _CHASE_HEIGHT, _CHASE_FIELD = 1.7, 1.75, 85.0


class Habitat(BuildingTarget):
    """The building is a `scene` file, a ROS `map`, or else a new generated plan at every reset.

    `up` names the axis of the scene that points up, and `scene_scale` is its unit in metres.
    Routes keep indoors unless `outdoors` is true.

    `scene_dataset` is a scene dataset's config file, as HM3D needs. `gpu` is a CUDA device, or -1
    to let EGL choose; by default it is 0 if there is CUDA. The worker must answer within `timeout`
    seconds, and load a scene within ten times that.

    The other settings are those of `Stretch`.
    """

    def __init__(
        self,
        *,
        scene: str | Path | None = None,
        scene_dataset: str | Path | None = None,
        map: str | Path | None = None,
        up: str = "auto",
        scene_scale: float = 1.0,
        outdoors: bool = False,
        route_length: float | None = None,
        shorten_routes: bool = False,
        clearance: float = routes.CLEARANCE,
        size: int = 64,
        mark_route: bool = False,
        gpu: int | None = None,
        timeout: float = 30.0,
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
        if gpu is not None:
            check_range("gpu", gpu, -1, 63, whole=True)
        check_range("timeout", timeout, 0.1, 3600)
        _check_files(scene, scene_dataset, map)
        _check_frame(scene, up, scene_scale, outdoors)
        self._generates = scene is None and map is None
        plan = None if map is None else load_map(map)
        cameras = [(self.size, urdf.CAMERA_FIELD), (insets.FRAME, _CHASE_FIELD)]
        self._loader = Loader(cameras if render_mode else cameras[:1], gpu, float(timeout))
        try:
            if render_mode and not self._loader.worker.about["bullet"]:
                raise DependencyNotInstalled(
                    f"A video shows the robot, which needs a Habitat-Sim with Bullet. {INSTALL}"
                )
            if scene is not None:
                levels, triangles = self._loader.scene(scene, scene_dataset, up, scene_scale)
                self._use_scene(str(scene), floors(levels, triangles), triangles, outdoors)
            elif plan is not None:
                self._levels = self._loader.plan(str(map), plan)
                self._floors = self._floors_of(str(map), self._plans, drive.RADIUS)
            else:
                self._generate(np.random.default_rng(0))  # so that faults show now
        except BaseException:
            self.close()
            raise

    @property
    def version(self) -> str:
        return self._loader.version

    @property
    def _plans(self) -> list[Plan]:
        return [level.plan for level in self._levels]

    def _call(self, name: str, **arguments: Any) -> dict[str, Any]:
        return self._loader.call(name, **arguments)

    def _use_scene(
        self, name: str, levels: list[Level], triangles: np.ndarray, outdoors: bool
    ) -> None:
        rooms = None if outdoors else indoors(levels, triangles)
        self._levels = rooms or levels
        try:
            self._floors = self._floors_of(name, self._plans, drive.RADIUS)
        except NoRoute as error:
            if rooms and sum(room.area for room in rooms) < sum(each.area for each in levels) / 2:
                raise ValueError(f"{error} To drive outside as well, set outdoors=true.") from None
            raise

    def _generate(self, rng: np.random.Generator) -> None:
        name, length = "A generated plan", self.route_length
        for tries_left in reversed(range(_PLANS)):
            self._levels = self._loader.plan(name, generate_plan(rng, length))
            try:
                self._floors = Floors(name, self._plans, length, self.clearance, drive.RADIUS)
            except NoRoute:
                if not tries_left:
                    raise
            else:
                return

    def _choose_route(self) -> tuple[Plan, Track]:
        if self._generates:
            self._generate(self.np_random)
        floor, track = self._floors.draw(self.np_random)
        self._height, plan = self._levels[floor]
        return plan, track

    def _in_scene(self, pose: Pose, above: float = 0.0) -> list[float]:
        x, y, _ = self.plan.to_map(pose)
        return [x, y, self._height + above]

    def _place(self) -> None:
        centre = self._in_scene(self.pose.moved(-_CENTRE_BEHIND))
        x, y, self._height = self._call("snap", points=[centre])["points"][0].tolist()
        # The navmesh floats a voxel or two above the floor, so look down to see how far.
        eye = [x, y, self._height + _PROBE]
        depth = self._call("look", camera=_HEAD, eye=eye, yaw=0.0, tilt=math.pi / 2)["depth"]
        lift = float(np.median(depth)) - _PROBE
        self._lift = lift if abs(lift) <= _MOST_LIFT else _USUAL_LIFT  # a scan may have a hole
        if self.mark_route or self.render_mode:
            route = np.array([self._in_scene(Pose(*point)) for point in self.route])
            on_navmesh = self._call("snap", points=route.tolist())["points"]
            route[:, 2] = on_navmesh[:, 2] + _TAPE_LIFT
            self._loader.lay_tape(route)

    def _roll(self, action: np.ndarray) -> tuple[Pose, float, float, bool]:
        """The wheels do not slip here: the robot follows its arc as far as the navmesh allows."""
        wheels = self.drive.command(action, _RAMP_PARTS)
        ahead, turn = (drive.STEP * rate for rate in drive.body_speeds(wheels.mean(axis=0)))
        pose = self.pose.moved(0, turn=turn / 2).moved(ahead, turn=turn / 2)
        start, end = (self._in_scene(at.moved(-_CENTRE_BEHIND)) for at in (self.pose, pose))
        x, y, self._height = self._call("step", start=start, end=end)["point"]
        speed, yaw_rate = drive.body_speeds(wheels[-1])
        if blocked := math.hypot(x - end[0], y - end[1]) > _BLOCKED:
            pose = pose._replace(x=pose.x + x - end[0], y=pose.y + y - end[1])
            gone = (x - start[0]) * math.cos(pose.yaw) + (y - start[1]) * math.sin(pose.yaw)
            speed = gone / drive.STEP
        return pose, speed, yaw_rate, blocked

    def _head_view(self) -> tuple[np.ndarray, np.ndarray]:
        eye = self._in_scene(self.pose.moved(urdf.CAMERA_AHEAD), urdf.CAMERA_HEIGHT - self._lift)
        aim = {"eye": eye, "yaw": self.pose.yaw, "tilt": urdf.CAMERA_TILT}
        seen = self._call("look", camera=_HEAD, tape=bool(self.mark_route), **aim)
        # Habitat gives depth 0 where it sees nothing, as through the holes in a scan.
        return seen["rgb"], np.where(seen["depth"] > 0, seen["depth"], np.float32(urdf.MAX_DEPTH))

    def _outside_view(self, bearing: float) -> np.ndarray:
        """Scans cannot be cut away, so the camera slides along the navmesh to stay indoors."""
        robot = self._in_scene(self.pose)
        behind = self._in_scene(self.pose._replace(yaw=bearing).moved(-_CHASE_BEHIND))
        x, y, _ = self._call("step", start=robot, end=behind)["point"]
        east, north = robot[0] - x, robot[1] - y
        return self._call(
            "look",
            camera=_OUTSIDE,
            eye=[x, y, self._height + _CHASE_HEIGHT],
            yaw=math.atan2(north, east),
            tilt=math.atan2(_CHASE_HEIGHT - 0.6 * drive.HEIGHT, math.hypot(east, north)),
            robot=[*self._in_scene(self.pose, -self._lift), self.pose.yaw],
            tape=True,
        )["rgb"]

    def close(self) -> None:
        self._loader.close()


def _check_files(
    scene: str | Path | None, dataset: str | Path | None, map: str | Path | None
) -> None:
    if scene is not None and map is not None:
        raise ValueError("Give a scene or a map, not both.")
    if dataset is not None and scene is None:
        raise ValueError("scene_dataset needs a scene: a file, or a name in that dataset.")
    if dataset is not None and not Path(dataset).is_file():
        raise ValueError(f"{dataset} is missing. scene_dataset is a .scene_dataset_config.json.")
    if dataset is None and scene is not None and not Path(scene).is_file():
        raise ValueError(f"The scene {scene} is missing. Give a GLB file, or a scene_dataset.")


def _check_frame(scene: str | Path | None, up: str, scale: float, outdoors: bool) -> None:
    if up not in (names := ("auto", *survey.AXES, "config")):
        raise ValueError(f"up must be one of {', '.join(names)}, not {up!r}.")
    check_range("scene_scale", scale, 1e-6, 1e6)
    given = {"up": up != "auto", "scene_scale": scale != 1, "outdoors": outdoors}
    if scene is None and any(given.values()):
        raise ValueError(f"{max(given, key=given.__getitem__)} describes a scene, so it needs one.")


def check_worker() -> str:
    """Start the worker, draw a small room, and describe it. Errors say how to mend them."""
    loader = Loader([(16, urdf.CAMERA_FIELD)], gpu=None, timeout=6.0)
    try:
        loader.plan("A test room", Plan.from_free(np.pad(np.ones((30, 30), bool), 2), 0.1, Pose()))
        loader.worker.call("look", 60.0, camera=_HEAD, eye=[1.7, 1.7, 1.0], yaw=0.0, tilt=0.0)
    except ValueError as error:
        raise ChildProcessError(f"The Habitat worker failed. {error}") from None
    finally:
        loader.close()
    return loader.version

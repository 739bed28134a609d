"""Habitat-Sim in a process of its own, run as `python worker.py SOCKET_DESCRIPTOR`.

This file must run on Python 3.9 with only NumPy and what habitat-sim brings, so it imports nothing
of ours. Habitat logs to stdout, hence the socket. Messages are in a z-up frame: Habitat's point
(x, y, z) is our (x, -z, y).
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import math
import os
import re
import signal
import socket
import struct
import sys
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_MAX_MESSAGE = 1 << 28
_RESOLUTION = 0.05
_STOREY = 0.5  # the reach of `get_topdown_view`, above and below the height that it is given
_FLOOR_SAMPLES, _MOST_FLOORS = 4000, 16
_LEAST_SHARE, _LEAST_AREA = 0.04, 6.0  # of the navmesh, and in square metres: a floor has either
_HOP = 0.1  # metres; less than the gap that a wall leaves between two islands of the navmesh
_OUT_OF_SIGHT = (0.0, 0.0, -1000.0)
_SCENES_A_SIMULATOR = 20  # it keeps every mesh and texture that it has loaded


class Refusal(Exception):
    """A fault that the user can mend. Its arguments are "missing" or "scene", and a message."""


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except (AssertionError, RuntimeError, ValueError) as error:
        raise Refusal("scene", f"Habitat cannot load it ({str(error).strip()})") from None


def send(channel: socket.socket, fields: dict[str, Any]) -> None:
    """A message is two lengths, JSON, and then the bytes of those fields that are arrays."""
    arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    plain = {name: value for name, value in fields.items() if name not in arrays}
    layout = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    head = json.dumps([plain, layout]).encode()
    body = b"".join(array.tobytes() for array in arrays.values())
    channel.sendall(struct.pack("<II", len(head), len(body)) + head + body)


def receive(channel: socket.socket) -> dict[str, Any]:
    """The next message. Raises `EOFError` once the other side has gone."""
    head_size, body_size = struct.unpack("<II", _read(channel, 8))
    if head_size + body_size > _MAX_MESSAGE:
        raise ValueError("a message is too large")
    fields, layout = json.loads(_read(channel, head_size))
    body, start = _read(channel, body_size), 0
    for name, dtype, shape in layout:
        fields[name] = np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape).copy()
        start += fields[name].nbytes
    return fields


def _read(channel: socket.socket, size: int) -> bytearray:
    content = bytearray()
    while len(content) < size:
        if not (piece := channel.recv(min(size - len(content), 1 << 20))):
            raise EOFError
        content += piece
    return content


def _ours(point: Any) -> list[float]:
    """Habitat's points are arrays in older versions, and `magnum.Vector3` in newer ones."""
    return [float(point[0]), -float(point[2]), float(point[1])]


def _rotation(turn: float, pitch: float) -> list[float]:
    """The quaternion (x, y, z, w) that pitches about Habitat's x, and then turns about its y."""
    cos_t, sin_t = math.cos(turn / 2), math.sin(turn / 2)
    cos_p, sin_p = math.cos(pitch / 2), math.sin(pitch / 2)
    return [cos_t * sin_p, sin_t * cos_p, -sin_t * sin_p, cos_t * cos_p]


class Service:
    """Each public method answers the request of its name."""

    def __init__(self) -> None:
        self._sim: Any = None
        self._robot: Any = None
        self._tape: Any = None
        self._scenes = 0

    def hello(self) -> dict[str, Any]:
        try:
            import habitat_sim
            import magnum
        except ImportError as error:
            raise Refusal("missing", f"it cannot import habitat_sim ({error})") from None
        self._habitat, self._magnum = habitat_sim, magnum
        return {
            "version": habitat_sim.__version__,
            "bullet": bool(habitat_sim.built_with_bullet),
            "python": sys.version.split()[0],
        }

    def open(
        self, scene: str, dataset: str | None, gpu: int | None, cameras: list, physics: bool
    ) -> dict[str, Any]:
        """Load a scene, and tell its stage's file and frame. A camera is its size and its field."""
        habitat = self._habitat
        backend = habitat.SimulatorConfiguration()
        backend.scene_id, backend.gpu_device_id = scene, self._device(gpu)
        backend.enable_physics = physics and bool(habitat.built_with_bullet)
        backend.load_semantic_mesh = False
        if dataset is not None:
            backend.scene_dataset_config_file = dataset
        # An agent for each camera lets one be drawn without the others. There is always one,
        # since Habitat builds no navmesh without a sensor.
        agents = [habitat.AgentConfiguration() for _ in cameras]
        for index, (size, field) in enumerate(cameras):
            agents[index].sensor_specifications = [
                self._sensor(f"rgb{index}", habitat.SensorType.COLOR, size, field),
                self._sensor(f"depth{index}", habitat.SensorType.DEPTH, size, field),
            ]
        self._robot = self._tape = None
        if self._scenes % _SCENES_A_SIMULATOR == 0:
            self.close()
        self._scenes += 1
        with _as_refusal():
            if self._sim is None:
                self._sim = habitat.Simulator(habitat.Configuration(backend, agents))
            else:
                self._sim.reconfigure(habitat.Configuration(backend, agents))
        stage = self._sim.get_stage_initialization_template()
        return {
            "stage": getattr(stage, "render_asset_fullpath", stage.render_asset_handle),
            "up": [float(stage.orient_up[axis]) for axis in range(3)],
            "front": [float(stage.orient_front[axis]) for axis in range(3)],
        }

    def skip_lighting(self, folder: str) -> dict[str, Any]:
        """Leave out the light maps, which a CPU takes long to filter. Unlit scenes do without.

        Habitat looks for their settings under the working folder, so this moves to `folder`.
        """
        Path(folder, "data").mkdir()
        settings = {"enable_ibl": False, "ibl_envmap_filename": "none"}  # it skips a missing map
        Path(folder, "data", "default.pbr_config.json").write_text(json.dumps(settings))
        os.chdir(folder)
        return {}

    def navigate(self, radius: float, height: float) -> dict[str, Any]:
        """Build the navmesh for a body of that size, and tell the heights of its levels."""
        with _as_refusal():
            self._build_navmesh(radius, height)
        return {"heights": self._floor_heights()}

    def add_robot(self, urdf: str) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "stretch.urdf")
            path.write_text(urdf, encoding="utf-8")
            manager = self._sim.get_articulated_object_manager()
            self._robot = manager.add_articulated_object_from_urdf(str(path))
        self._robot.motion_type = self._habitat.physics.MotionType.KINEMATIC
        return {}

    def lay_tape(self, path: str) -> dict[str, Any]:
        """Put the mesh at `path` in the scene, in place of the last. Each needs a new path."""
        templates = self._sim.get_object_template_manager()
        objects = self._sim.get_rigid_object_manager()
        if self._tape is not None:
            objects.remove_object_by_handle(self._tape.handle)
        template = templates.create_new_template(path)
        template.render_asset_handle = template.collision_asset_handle = path
        template.force_flat_shading, template.is_collidable = True, False
        template.compute_COM_from_shape = False  # or Habitat would move it to the origin
        number, unlit = templates.register_template(template, path), self._habitat.gfx.NO_LIGHT_KEY
        self._tape = objects.add_object_by_template_id(number, light_setup_key=unlit)
        self._tape.motion_type = self._habitat.physics.MotionType.KINEMATIC
        return {}

    def floor(self, height: float) -> dict[str, Any]:
        """The navmesh near `height` as a grid, with rows along y and columns along x."""
        finder = self._sim.pathfinder
        low = _ours(finder.get_bounds()[0])
        free = np.asarray(finder.get_topdown_view(_RESOLUTION, height), bool)[::-1]
        # Habitat samples points from its lower corner on. Those become our cells' centres.
        corner = [low[0] - _RESOLUTION / 2, low[1] - (len(free) - 0.5) * _RESOLUTION]
        return {"free": free, "resolution": _RESOLUTION, "corner": corner}

    def snap(self, points: list) -> dict[str, Any]:
        """The nearest point of the navmesh to each of `points`."""
        snapped = np.array(
            [_ours(self._sim.pathfinder.snap_point(self._vector(p))) for p in points]
        )
        if not np.isfinite(snapped).all():
            raise Refusal("scene", f"its navmesh has no point near {points[0]}")
        return {"points": snapped}

    def step(self, start: list, end: list) -> dict[str, Any]:
        """How far towards `end` the navmesh lets the robot go, sliding along its edges."""
        # Habitat does not move at all towards a point that is nearer to another island.
        hops = max(1, math.ceil(math.dist(start, end) / _HOP))
        hop, point = np.subtract(end, start) / hops, start
        for _ in range(hops):
            aim = self._vector((hop + point).tolist())
            point = _ours(self._sim.pathfinder.try_step(self._vector(point), aim))
        return {"point": point}

    def look(
        self,
        camera: int,
        eye: list,
        yaw: float,
        tilt: float,
        robot: list | None = None,
        tape: bool = False,
    ) -> dict[str, Any]:
        """A camera's pictures, with the robot at (x, y, z, yaw) or else out of sight."""
        if self._tape is not None:
            self._tape.translation = self._vector([0.0, 0.0, 0.0] if tape else [*_OUT_OF_SIGHT])
        if self._robot is not None:
            *place, heading = robot or (*_OUT_OF_SIGHT, 0.0)
            *axis, scalar = _rotation(heading, -math.pi / 2)  # a URDF is z-up and faces x
            self._robot.translation = self._vector(place)
            self._robot.rotation = self._magnum.Quaternion(self._magnum.Vector3(*axis), scalar)
        state = self._habitat.AgentState()
        state.position = np.array([eye[0], eye[2], -eye[1]], np.float32)
        state.rotation = _rotation(yaw - math.pi / 2, -tilt)  # an agent faces -z, which is our y
        self._sim.get_agent(camera).set_state(state)
        seen = self._sim.get_sensor_observations(camera)
        return {"rgb": seen[f"rgb{camera}"][..., :3], "depth": seen[f"depth{camera}"]}

    def close(self) -> dict[str, Any]:
        sim, self._sim = self._sim, None
        self._robot = self._tape = None
        if sim is not None:
            sim.close()
        return {}

    def _device(self, gpu: int | None) -> int:
        """From 0.3.2, -1 lets EGL choose, and that is the only way to run without CUDA."""
        if gpu is not None:
            return gpu
        version = tuple(map(int, re.findall(r"\d+", self._habitat.__version__)[:3]))
        no_cuda = sys.platform == "linux" and not Path("/dev/nvidiactl").exists()
        return -1 if no_cuda and version >= (0, 3, 2) else 0

    def _vector(self, point: list) -> Any:
        return self._magnum.Vector3(point[0], point[2], -point[1])

    def _sensor(self, name: str, kind: Any, size: int, field: float) -> Any:
        spec = self._habitat.CameraSensorSpec()
        spec.uuid, spec.sensor_type, spec.hfov = name, kind, field
        for field_name, value in (("position", [0.0, 0.0, 0.0]), ("resolution", [size, size])):
            held = type(getattr(spec, field_name))  # an array, or a Magnum vector from 0.3.1
            setattr(spec, field_name, value if held is np.ndarray else held(*value))
        return spec

    def _build_navmesh(self, radius: float, height: float) -> None:
        """A scene's own navmesh is for a thinner agent, and one that climbs stairs."""
        sim, settings = self._sim, self._habitat.NavMeshSettings()
        settings.set_defaults()
        settings.agent_radius, settings.agent_height = radius, height
        settings.cell_size, settings.cell_height, settings.agent_max_climb = 0.03, 0.03, 0.07
        # The navmesh goes around furniture only on request, and only if that is static.
        for manager in (sim.get_rigid_object_manager(), sim.get_articulated_object_manager()):
            for handle in manager.get_object_handles():
                piece = manager.get_object_by_handle(handle)
                piece.motion_type = self._habitat.physics.MotionType.STATIC
        if hasattr(settings, "include_static_objects"):  # from 0.2.5
            settings.include_static_objects = True
            built = sim.recompute_navmesh(sim.pathfinder, settings)
        else:
            built = sim.recompute_navmesh(sim.pathfinder, settings, True)
        if not (built and sim.pathfinder.navigable_area > 0):
            raise Refusal("scene", "Habitat found no floor in it that the robot fits on")

    def _floor_heights(self) -> list[float]:
        """The heights at which much of the navmesh lies, largest floor first."""
        finder = self._sim.pathfinder
        finder.seed(0)
        heights = np.array(
            [_ours(finder.get_random_navigable_point())[2] for _ in range(_FLOOR_SAMPLES)]
        )
        heights = np.sort(heights[np.isfinite(heights)])
        floors: list[float] = []
        least = _FLOOR_SAMPLES * min(_LEAST_SHARE, _LEAST_AREA / finder.navigable_area)
        while len(heights) and len(floors) < _MOST_FLOORS:
            first, last = (np.searchsorted(heights, heights + side) for side in (-0.15, 0.15))
            if (last - first).max() < least:
                break
            crowded = (last - first).argmax()
            floors.append(float(np.median(heights[first[crowded] : last[crowded]])))
            heights = heights[np.abs(heights - floors[-1]) > _STOREY]
        return floors


def serve(channel: socket.socket) -> None:
    service = Service()
    try:
        while True:
            request = receive(channel)
            # If the parent is killed while Habitat hangs, this alarm still ends the process.
            signal.alarm(math.ceil(request.pop("seconds")) + 5)
            try:
                reply = getattr(service, request.pop("call"))(**request)
            except Refusal as refusal:
                reply = {"error": refusal.args[0], "message": refusal.args[1]}
            except Exception:
                reply = {"error": "fault", "message": traceback.format_exc(limit=-2)}
            send(channel, reply)
            signal.alarm(0)
    except (EOFError, ConnectionError):
        signal.alarm(5)
        service.close()


if __name__ == "__main__":
    faulthandler.enable(all_threads=False)  # so that a crash in native code leaves a stack
    serve(socket.socket(fileno=int(sys.argv[1])))

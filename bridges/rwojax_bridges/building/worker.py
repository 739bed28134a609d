"""Habitat-Sim in a process of its own, run as `python worker.py SOCKET_DESCRIPTOR`.

This file must run on Python 3.9 with only NumPy and what habitat-sim brings, so it imports nothing
of ours. Habitat logs to stdout, hence the socket. Messages are in a z-up frame: Habitat's point
(x, y, z) is our (x, -z, y).
"""

from __future__ import annotations

import faulthandler
import json
import math
import re
import signal
import socket
import struct
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any

import numpy as np

_MAX_MESSAGE = 1 << 28
_RESOLUTION = 0.05
_MAX_SIDE = 250.0
_STOREY = 0.5  # the reach of `get_topdown_view`, above and below the height that it is given
_FLOOR_SAMPLES, _LEAST_SHARE = 2000, 0.04
_HOP = 0.1  # metres; less than the gap that a wall leaves between two islands of the navmesh
_OUT_OF_SIGHT = (0.0, 0.0, -1000.0)


class Refusal(Exception):
    """A fault that the user can mend. Its arguments are "missing" or "scene", and a message."""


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
        self,
        scene: str,
        dataset: str | None,
        gpu: int | None,
        cameras: list,
        body: list,
        urdf: str | None,
    ) -> dict[str, Any]:
        """Load a scene. Each camera is its size and field of view, and `body` radius and height."""
        self.close()
        habitat = self._habitat
        backend = habitat.SimulatorConfiguration()
        backend.scene_id, backend.gpu_device_id = scene, self._device(gpu)
        # Only Bullet loads a URDF: the robot's, or that of a dataset's cupboard or door.
        has_urdfs = urdf is not None or dataset is not None
        backend.enable_physics = has_urdfs and bool(habitat.built_with_bullet)
        backend.load_semantic_mesh = False
        if dataset is not None:
            backend.scene_dataset_config_file = dataset
        # An agent for each camera lets one be drawn without the others. There is always one,
        # since 0.2.2 builds no navmesh without a sensor.
        agents = [habitat.AgentConfiguration() for _ in cameras]
        for index, (size, field) in enumerate(cameras):
            agents[index].sensor_specifications = [
                self._sensor(f"rgb{index}", habitat.SensorType.COLOR, size, field),
                self._sensor(f"depth{index}", habitat.SensorType.DEPTH, size, field),
            ]
        try:
            self._sim = habitat.Simulator(habitat.Configuration(backend, agents))
            self._build_navmesh(*body)
        except (AssertionError, RuntimeError, ValueError) as error:
            raise Refusal("scene", f"Habitat cannot load it ({str(error).strip()})") from None
        if urdf is not None:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "stretch.urdf")
                path.write_text(urdf, encoding="utf-8")
                manager = self._sim.get_articulated_object_manager()
                self._robot = manager.add_articulated_object_from_urdf(str(path))
            self._robot.motion_type = habitat.physics.MotionType.KINEMATIC
        return {"heights": self._floor_heights()}

    def floor(self, height: float) -> dict[str, Any]:
        """The navmesh near `height` as a grid, with rows along y and columns along x."""
        finder = self._sim.pathfinder
        low, high = (_ours(corner) for corner in finder.get_bounds())
        if max(high[0] - low[0], low[1] - high[1]) > _MAX_SIDE:
            raise Refusal("scene", f"it is over {_MAX_SIDE:.0f} m across. Its unit must be metres")
        free = np.asarray(finder.get_topdown_view(_RESOLUTION, height), bool)[::-1]
        # Habitat samples points from its lower corner on. Those become our cells' centres.
        corner = [low[0] - _RESOLUTION / 2, low[1] - (len(free) - 0.5) * _RESOLUTION]
        return {"free": free, "resolution": _RESOLUTION, "corner": corner}

    def snap(self, point: list) -> dict[str, Any]:
        """The nearest point of the navmesh."""
        snapped = _ours(self._sim.pathfinder.snap_point(self._vector(point)))
        if not all(map(math.isfinite, snapped)):
            raise Refusal("scene", f"its navmesh has no point near {point}")
        return {"point": snapped}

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
        self, camera: int, eye: list, yaw: float, tilt: float, robot: list | None = None
    ) -> dict[str, Any]:
        """A camera's pictures, with the robot at (x, y, z, yaw) or else out of sight."""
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
        sim, self._sim, self._robot = self._sim, None, None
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
            raise Refusal("scene", "Habitat found no floor in it. A bare GLB must be z-up")

    def _floor_heights(self) -> list[float]:
        """The heights at which much of the navmesh lies, largest floor first."""
        finder = self._sim.pathfinder
        finder.seed(0)
        heights = np.array(
            [_ours(finder.get_random_navigable_point())[2] for _ in range(_FLOOR_SAMPLES)]
        )
        heights, floors = heights[np.isfinite(heights)], []
        while len(heights):
            crowd = (np.abs(heights[:, None] - heights) < 0.15).sum(axis=1)
            if crowd.max() < _LEAST_SHARE * _FLOOR_SAMPLES:
                break
            floors.append(float(heights[crowd.argmax()]))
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

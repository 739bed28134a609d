"""A STAND-IN for habitat_sim. It is not Habitat-Sim, and shows nothing about its pictures.

It keeps the conventions that the worker relies on: a y-up world, z-up GLB files, cameras that face
-z, the top-down view's layout, and logging to stdout. Its navmesh is a grid, and its cameras cast
one ray. STAND_IN_VERSION picks a version's types, and STAND_IN_FAULT a way to fail.
"""

import json
import os
import struct
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from magnum import Vector2i, Vector3

__version__ = os.environ.get("STAND_IN_VERSION", "0.3.3")
_FAULT = os.environ.get("STAND_IN_FAULT")
built_with_bullet = _FAULT != "no bullet"
SensorType = SimpleNamespace(COLOR="color", DEPTH="depth")
physics = SimpleNamespace(MotionType=SimpleNamespace(KINEMATIC="kinematic"))

_CELL = 0.05
_OLD = __version__ < "0.3.1"
print("stand-in: logging to stdout", flush=True)


def _point(*values):
    return np.array(values, np.float32) if _OLD else Vector3(*values)


def _xyz(point):
    return np.array([point[0], point[1], point[2]], float)


def _rotate(quaternion, vector):
    axis, scalar = np.array(quaternion[:3]), quaternion[3]
    return vector + 2 * np.cross(axis, np.cross(axis, vector) + scalar * np.array(vector))


class _Record:
    """Refuses unknown fields, as the real bindings do."""

    def __setattr__(self, name, value):
        getattr(self, name)
        super().__setattr__(name, value)


class SimulatorConfiguration(_Record):
    scene_id = scene_dataset_config_file = "default"
    gpu_device_id, enable_physics, load_semantic_mesh = 0, False, True


class CameraSensorSpec(_Record):
    uuid = sensor_type = hfov = None
    position = _point(0, 1.5, 0)
    resolution = np.array([128, 128]) if _OLD else Vector2i(128, 128)


class AgentConfiguration(_Record):
    sensor_specifications = ()


class AgentState(_Record):
    position = rotation = None


class NavMeshSettings(_Record):
    agent_radius = agent_height = agent_max_climb = cell_size = cell_height = None

    def set_defaults(self):
        pass


def Configuration(sim_cfg, agents):
    return SimpleNamespace(sim_cfg=sim_cfg, agents=agents)


def _triangles(path):
    """[N, 3, 3], turned from the file's z-up frame to y-up."""
    content = Path(path).read_bytes()
    assert content[:4] == b"glTF", "ESP_CHECK failed: not a GLB file"
    (size,) = struct.unpack_from("<I", content, 12)
    tree, blob = json.loads(content[20 : 20 + size]), content[28 + size :]

    def read(index, dtype, width):
        accessor = tree["accessors"][index]
        start = tree["bufferViews"][accessor["bufferView"]].get("byteOffset", 0)
        return np.frombuffer(blob, dtype, accessor["count"] * width, start).reshape(-1, 3)

    parts = [part for mesh in tree["meshes"] for part in mesh["primitives"]]
    found = [
        read(p["attributes"]["POSITION"], "<f4", 3)[read(p["indices"], "<u4", 1)] for p in parts
    ]
    return np.concatenate(found)[..., [0, 2, 1]] * [1, 1, -1]


class _PathFinder:
    """A grid [z, x] for each height that has upward faces."""

    def build(self, triangles, radius):
        self._low, self._high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
        shape = ((self._high - self._low)[[2, 0]] / _CELL).astype(int) + 2
        normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        self.floors = {}
        for triangle in triangles[normals[:, 1] > 1e-9]:
            grid = self.floors.setdefault(round(triangle[0, 1], 3), np.zeros(shape, bool))
            corners = (triangle - self._low)[:, [2, 0]] / _CELL
            low, high = corners.min(axis=0).astype(int), corners.max(axis=0).astype(int) + 1
            z, x = np.ogrid[low[0] : high[0], low[1] : high[1]]
            inside = True
            for side in range(3):
                (z0, x0), (z1, x1) = corners[side - 1], corners[side]
                inside = inside & ((z1 - z0) * (x + 0.5 - x0) - (x1 - x0) * (z + 0.5 - z0) > -1e-6)
            grid[low[0] : high[0], low[1] : high[1]] |= inside
        reach = round(radius / _CELL)
        disc = np.argwhere(
            np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach + 0.4
        )
        self._meshes = {
            height: np.all([np.roll(grid, shift, (0, 1)) for shift in disc - reach], axis=0)
            for height, grid in self.floors.items()
        }
        self._cells = [
            (x, height, z)
            for height, mesh in self._meshes.items()
            for z, x in np.argwhere(mesh)[::9]
        ]
        self.navigable_area = 9 * len(self._cells) * _CELL**2

    def holds(self, grid, x, z):
        row = np.clip((z - self._low[2]) // _CELL, -1, grid.shape[0] - 1).astype(int)
        return grid[row, np.clip((x - self._low[0]) // _CELL, -1, grid.shape[1] - 1).astype(int)]

    def _height_at(self, point):
        x, y, z = _xyz(point)
        near = [
            at for at, mesh in self._meshes.items() if abs(at - y) < 1 and self.holds(mesh, x, z)
        ]
        return near[0] if near else None

    def seed(self, seed):
        self._rng = np.random.default_rng(seed)

    def get_bounds(self):
        return _point(*self._low), _point(*self._high)

    def get_random_navigable_point(self):
        x, height, z = self._cells[self._rng.integers(len(self._cells))]
        return _point(self._low[0] + (x + 0.5) * _CELL, height, self._low[2] + (z + 0.5) * _CELL)

    def get_topdown_view(self, meters_per_pixel, height):
        counts = ((self._high - self._low) / meters_per_pixel).astype(int)
        x, z = (self._low[i] + 1e-4 + meters_per_pixel * np.arange(counts[i]) for i in (0, 2))
        near = [mesh for at, mesh in self._meshes.items() if abs(at - height) <= 0.5]
        return self.holds(np.any(near, axis=0), x, z[:, None])

    def snap_point(self, point):
        height = self._height_at(point)
        return _point(*[np.nan] * 3) if height is None else _point(point[0], height, point[2])

    def try_step(self, start, end):
        if _FAULT == "hang":
            time.sleep(600)
        reached = _xyz(start)
        for point in np.linspace(
            reached, _xyz(end), 1 + int(np.ptp([reached, _xyz(end)], 0).max() / _CELL) + 1
        )[1:]:
            if (height := self._height_at(point)) is None:
                break
            reached = point[0], height, point[2]
        return _point(*reached)


class Simulator:
    def __init__(self, config):
        if _FAULT == "abort":
            print("WindowlessContext: Unable to create windowless context", flush=True)
            os.abort()
        self._config, self._states, self._robot = config, {}, None
        scene, dataset = config.sim_cfg.scene_id, config.sim_cfg.scene_dataset_config_file
        if dataset != "default" and not Path(scene).exists():
            scene = Path(dataset).with_name(f"{scene}.glb")
        self._triangles, self.pathfinder = _triangles(scene), _PathFinder()

    def recompute_navmesh(self, pathfinder, settings):
        pathfinder.build(self._triangles, settings.agent_radius)
        return any(agent.sensor_specifications for agent in self._config.agents)

    def get_articulated_object_manager(self):
        return self

    def add_articulated_object_from_urdf(self, filepath):
        assert self._config.sim_cfg.enable_physics and "link_mast" in Path(filepath).read_text()
        self._robot = SimpleNamespace()
        return self._robot

    def get_agent(self, agent_id):
        return SimpleNamespace(set_state=lambda state: self._states.update({agent_id: state}))

    def get_sensor_observations(self, agent_ids=0):
        """Depth is the level distance to the floor's edge. Red means an upright robot ahead."""
        state, finder, seen = self._states[agent_ids], self.pathfinder, {}
        forward = _rotate(state.rotation, [0, 0, -1])
        for spec in self._config.agents[agent_ids].sensor_specifications:
            eye, shape = state.position + _xyz(spec.position), (int(spec.resolution[0]),) * 2
            if spec.sensor_type == SensorType.COLOR:
                colour = [255 * self._sees_robot(eye, forward), 0, 128 + 127 * forward[1], 255]
                seen[spec.uuid] = np.full((*shape, 4), colour).astype(np.uint8)
                continue
            ranges = np.arange(0, 30, 0.02)
            x, z = eye[[0, 2], None] + forward[[0, 2], None] / np.hypot(*forward[[0, 2]]) * ranges
            floor = finder.floors[min(finder.floors, key=lambda at: abs(eye[1] - 1.3 - at))]
            seen[spec.uuid] = np.full(shape, ranges[finder.holds(floor, x, z).argmin()], np.float32)
            seen[spec.uuid][0, 0] = 0  # a hole in the scan
        return seen

    def _sees_robot(self, eye, forward):
        if self._robot is None:
            return False
        turn = [*_xyz(self._robot.rotation.vector), self._robot.rotation.scalar]
        towards = _xyz(self._robot.translation) + 0.8 * _rotate(turn, [0, 0, 1]) - eye
        return np.linalg.norm(towards) < 4 and towards @ forward > 0.99 * np.linalg.norm(towards)

    def close(self):
        self.pathfinder = None

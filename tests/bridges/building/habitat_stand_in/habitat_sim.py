"""A STAND-IN for habitat_sim. It is not Habitat-Sim, and shows nothing about its pictures.

It follows v0.3.4 in what the worker relies on: a y-up world, bare GLB files that are taken as z-up,
a navmesh on any level surface, cameras that face -z, meshes that are cached by their path, and
logging to stdout. Its navmesh is a grid, and its cameras cast one ray and dot the objects.

STAND_IN_VERSION=0.2.2 picks that version's interface, and STAND_IN_FAULT a way to fail. What takes
the real one long is written to the file STAND_IN_COSTS. A dataset's config is its own: lists of
"objects" and "articulated_objects", each a GLB file and a motion type.
"""

import json
import os
import signal
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from magnum import Vector2i, Vector3
from stand_in_navmesh import PathFinder, xyz

__version__ = os.environ.get("STAND_IN_VERSION", "0.3.3")  # as v0.3.4 calls itself
_FAULT = os.environ.get("STAND_IN_FAULT")
built_with_bullet = _FAULT != "no bullet"
gfx = SimpleNamespace(NO_LIGHT_KEY="no_lights")
SensorType = SimpleNamespace(COLOR="color", DEPTH="depth")
physics = SimpleNamespace(MotionType=SimpleNamespace(KINEMATIC="kinematic", STATIC="static"))

_OLD = __version__ < "0.3.1"
print("stand-in: logging to stdout", flush=True)


def _spend(what):
    if path := os.environ.get("STAND_IN_COSTS"):
        with Path(path).open("a") as costs:
            costs.write(f"{what}\n")


def _point(*values):
    return np.array(values, np.float32) if _OLD else Vector3(*values)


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
    if not _OLD:
        include_static_objects = False

    def set_defaults(self):
        pass


def Configuration(sim_cfg, agents):
    return SimpleNamespace(sim_cfg=sim_cfg, agents=agents)


def _triangles(path, up=(0, 0, 1), front=(0, 1, 0)):
    """[N, 3, 3], turned from the file's frame to Habitat's."""
    content = Path(path).read_bytes()
    assert content[:4] == b"glTF", "ESP_CHECK failed: not a GLB file"
    (size,) = struct.unpack_from("<I", content, 12)
    tree, blob = json.loads(content[20 : 20 + size]), content[28 + size :]

    def read(index, dtype, width):
        accessor = tree["accessors"][index]
        start = tree["bufferViews"][accessor["bufferView"]].get("byteOffset", 0)
        return np.frombuffer(blob, dtype, accessor["count"] * width, start).reshape(-1, 3)

    def under(index):
        node = tree["nodes"][index]
        parts = tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []
        found = [
            read(p["attributes"]["POSITION"], "<f4", 3)[read(p["indices"], "<u4", 1)] for p in parts
        ]
        found = np.concatenate([np.zeros((0, 3, 3)), *found, *map(under, node.get("children", []))])
        matrix = np.reshape(node.get("matrix", np.eye(4)), (4, 4))  # by columns
        return found @ matrix[:3, :3] + matrix[3, :3]

    found = np.concatenate([under(index) for index in tree["scenes"][tree["scene"]]["nodes"]])
    return found @ np.transpose([np.cross(front, up), up, np.negative(front)])


class _Template(_Record):
    render_asset_handle = collision_asset_handle = None
    force_flat_shading, is_collidable, compute_COM_from_shape = False, True, True


class _Templates(list):
    def create_new_template(self, handle):
        return _Template()

    def register_template(self, template, handle):
        self.append(template)
        return len(self) - 1


class _Manager(dict):
    """Objects by handle."""

    def get_object_handles(self):
        return list(self)

    def get_object_by_handle(self, handle):
        return self[handle]

    def remove_object_by_handle(self, handle):
        del self[handle]


class Simulator:
    def __init__(self, config):
        backend = config.sim_cfg
        if _FAULT == "abort" or (_OLD and backend.gpu_device_id == -1):
            print("WindowlessContext: Unable to create windowless context", flush=True)
            os.abort()
        assert _OLD or built_with_bullet or not backend.enable_physics, "not built with Bullet"
        lighting = Path("data/default.pbr_config.json")
        named = lighting.exists() and json.loads(lighting.read_text()).get("ibl_envmap_filename")
        if not named or Path(named).exists():  # even if the settings switch them off
            _spend("light maps")
        _spend("simulator")
        self._meshes, self._templates = {}, _Templates()
        self.reconfigure(config)

    def _cached(self, path, **frame):
        if str(path) not in self._meshes:
            self._meshes[str(path)] = _triangles(path, **frame)
        return self._meshes[str(path)]

    def reconfigure(self, config):
        backend = config.sim_cfg
        self._config, self._states, self._robot = config, {}, None
        self._rigid, self._articulated = _Manager(), _Manager()
        self._rigid.add_object_by_template_id = self._add_object
        self._articulated.add_articulated_object_from_urdf = self._add_robot
        scene, dataset = backend.scene_id, Path(backend.scene_dataset_config_file)
        if dataset.name != "default":
            scene = scene if Path(scene).exists() else dataset.with_name(f"{scene}.glb")
            self._furnish(dataset, backend.enable_physics and built_with_bullet)
        frame = {"up": (0, 0, 1), "front": (0, 1, 0)}
        if (beside := Path(scene).with_suffix(".stage_config.json")).exists():
            frame = {key: json.loads(beside.read_text()).get(key, frame[key]) for key in frame}
        self._stage = SimpleNamespace(
            render_asset_handle=str(scene),
            orient_up=Vector3(*frame["up"]),
            orient_front=Vector3(*frame["front"]),
        )
        self._triangles, self.pathfinder = self._cached(scene, **frame), PathFinder(_point)

    def get_stage_initialization_template(self):
        return self._stage

    def get_object_template_manager(self):
        return self._templates

    def _add_object(self, index, light_setup_key=""):
        """An object's file is taken as y-up. By default the object is centred, and dimly lit."""
        template = self._templates[index]
        triangles = self._cached(template.render_asset_handle, up=(0, 1, 0), front=(0, 0, -1))
        triangles = triangles - template.compute_COM_from_shape * triangles.mean(axis=(0, 1))
        self._rigid[str(index)] = SimpleNamespace(
            handle=str(index), triangles=triangles, translation=Vector3(0, 0, 0), motion_type=None
        )
        self._rigid[str(index)].light = 1.0 if light_setup_key == gfx.NO_LIGHT_KEY else 0.4
        return self._rigid[str(index)]

    def _furnish(self, dataset, bullet):
        """Without Bullet, nothing is dynamic, and articulated objects are left out."""
        listed = json.loads(dataset.read_text())
        jointed = listed.get("articulated_objects", []) if bullet else []
        for manager, pieces in (
            (self._rigid, listed.get("objects", [])),
            (self._articulated, jointed),
        ):
            for name, motion in pieces:
                motion = "kinematic" if motion == "dynamic" and not bullet else motion
                triangles = _triangles(dataset.with_name(name))
                manager[name] = SimpleNamespace(triangles=triangles, motion_type=motion)

    def recompute_navmesh(self, pathfinder, settings, *include):
        if len(include) > _OLD:
            raise TypeError("recompute_navmesh(): incompatible function arguments")
        if _FAULT == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        _spend("navmesh")
        assert any(agent.sensor_specifications for agent in self._config.agents)
        wanted = any(include) if _OLD else settings.include_static_objects
        pieces = [*self._rigid.values(), *self._articulated.values()] if wanted else []
        static = [piece.triangles for piece in pieces if piece.motion_type == "static"]
        pathfinder.build(np.concatenate([self._triangles, *static]), settings)
        return True

    def get_rigid_object_manager(self):
        return self._rigid

    def get_articulated_object_manager(self):
        return self._articulated

    def _add_robot(self, filepath):
        assert self._config.sim_cfg.enable_physics and "link_mast" in Path(filepath).read_text()
        self._robot = SimpleNamespace()
        return self._robot

    def get_agent(self, agent_id):
        return SimpleNamespace(set_state=lambda state: self._states.update({agent_id: state}))

    def get_sensor_observations(self, agent_ids=0):
        """Depth is the level distance to the floor's edge, or the height if it looks straight down.

        Red means an upright robot ahead, and green is the height above the floor in centimetres.
        """
        state, finder, seen = self._states[agent_ids], self.pathfinder, {}
        forward = _rotate(state.rotation, [0, 0, -1])
        for spec in self._config.agents[agent_ids].sensor_specifications:
            eye, shape = state.position + xyz(spec.position), (int(spec.resolution[0]),) * 2
            under = [at for at, grid in finder.floors.items() if finder.holds(grid, *eye[[0, 2]])]
            level = max((at for at in under if at < eye[1]), default=min(finder.floors))
            if spec.sensor_type == SensorType.COLOR:
                red, green = 255 * self._sees_robot(eye, forward), round(100 * (eye[1] - level))
                colour = [red, green, 128 + 127 * forward[1], 255]
                seen[spec.uuid] = np.full((*shape, 4), colour).astype(np.uint8)
                self._dot_objects(seen[spec.uuid], eye, state.rotation, spec.hfov)
                continue
            if forward[1] < -0.999:
                seen[spec.uuid] = np.full(shape, eye[1] - level, np.float32)
                continue
            ranges = np.arange(0, 30, 0.02)
            x, z = eye[[0, 2], None] + forward[[0, 2], None] / np.hypot(*forward[[0, 2]]) * ranges
            floor = finder.floors[level]
            seen[spec.uuid] = np.full(shape, ranges[finder.holds(floor, x, z).argmin()], np.float32)
            seen[spec.uuid][0, 0] = 0  # a hole in the scan
        return seen

    def _dot_objects(self, picture, eye, rotation, field):
        """Each corner of an added object makes a pixel of the tape's colour."""
        frame = np.transpose([_rotate(rotation, axis) for axis in np.diag([1, -1, -1])])
        for piece in (piece for piece in self._rigid.values() if hasattr(piece, "translation")):
            seen = (piece.triangles.reshape(-1, 3) + xyz(piece.translation) - eye) @ frame
            seen = seen[(seen[:, 2] > 0) & (seen[:, 2] < 100)]
            place = seen[:, :2] / seen[:, 2:] / np.tan(np.radians(field / 2))
            x, y = (len(picture) * (place[abs(place).max(axis=1) < 1] + 1) / 2).astype(int).T
            picture[y, x, :3] = piece.light * np.array([255, 168, 20])

    def _sees_robot(self, eye, forward):
        if self._robot is None:
            return False
        turn = [*xyz(self._robot.rotation.vector), self._robot.rotation.scalar]
        towards = xyz(self._robot.translation) + 0.8 * _rotate(turn, [0, 0, 1]) - eye
        return np.linalg.norm(towards) < 4 and towards @ forward > 0.99 * np.linalg.norm(towards)

    def close(self):
        self.pathfinder = None

"""The Stretch on its wheels in MuJoCo, among walls that it can hit. Nothing here draws."""

import functools
import math

import numpy as np

from rwojax_bridges.building import drive, urdf
from rwojax_bridges.building.plan import HEIGHTS, Plan, Pose, rectangles
from rwojax_bridges.opengl import mujoco

SUBSTEPS = 10

_FLOOR, _WALL = 1, 2  # contact bits
_CASTER_BEHIND, _CASTER_RADIUS = 0.245, 0.032
# Stiff servos stand in for geared steppers. Without the rotors' inertia, the tyres would chatter.
_SERVO_GAIN, _ROTOR_INERTIA = 100.0, 0.5
# The off-road rule ends an episode before any part of the robot gets this far from the route.
_REACH = 1.0


@functools.cache
def _robot() -> "mujoco.MjSpec":
    """The URDF's masses and collision shapes, with a free base, tyres, a caster and two servos."""
    spec = mujoco.MjSpec.from_string(urdf.for_mujoco(without="visual"))
    spec.option.timestep = drive.STEP / SUBSTEPS
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for geom in list(spec.geoms):
        geom.contype, geom.conaffinity = 0, _WALL
        # A wheel's box would turn with it, and the base's box covers the same ground.
        if "_wheel" in geom.meshname or "aruco" in geom.meshname:
            spec.delete(geom)
    base = spec.body("base_link")
    base.add_freejoint()
    rolls = {"type": mujoco.mjtGeom.mjGEOM_SPHERE, "contype": 0, "conaffinity": _FLOOR, "mass": 0}
    caster = [-_CASTER_BEHIND, 0, _CASTER_RADIUS]
    base.add_geom(size=[_CASTER_RADIUS, 0, 0], pos=caster, condim=1, priority=1, **rolls)
    for side in urdf.WHEELS:
        wheel, joint = spec.body(f"link_{side}_wheel"), spec.joint(f"joint_{side}_wheel")
        # The joints are on the wheels' outer faces. The tyres touch down further in.
        inward = math.copysign(drive.WHEEL_SEPARATION / 2, wheel.pos[1]) - wheel.pos[1]
        wheel.add_geom(size=[drive.WHEEL_RADIUS, 0, 0], pos=[0, 0, inward], **rolls)
        joint.damping[:], joint.frictionloss, joint.armature = 0, 0, _ROTOR_INERTIA
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_velocity(kv=_SERVO_GAIN)
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(type=plane, size=[0, 0, 1], contype=_FLOOR, conaffinity=0)
    return spec


def _add_walls(spec: "mujoco.MjSpec", plan: Plan, route: np.ndarray) -> None:
    """Boxes for the solid cells within reach of `route` [N, 2]. The rest would only cost time."""
    cells, corner = plan.around(route, _REACH)
    near, reach = np.zeros(cells.shape, bool), math.ceil(_REACH / plan.resolution)
    for x, y in ((route - corner) / plan.resolution).astype(int):
        near[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = True
    for kind, height in HEIGHTS.items():
        for box in rectangles(near & (cells == kind)) * plan.resolution:
            spec.worldbody.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX,
                pos=[*(corner + (box[:2] + box[2:]) / 2), height / 2],
                size=[*(box[2:] - box[:2]) / 2, height / 2],
                contype=_WALL,
                conaffinity=0,
            )


class Simulation:
    """One episode's world: the robot at rest at `start`, and the walls along `route` [N, 2]."""

    def __init__(self, plan: Plan, route: np.ndarray, start: Pose) -> None:
        spec = _robot().copy()
        _add_walls(spec, plan, route)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._is_wall = self._model.geom_contype == _WALL
        half = start.yaw / 2
        self._data.qpos[:7] = start.x, start.y, 0, math.cos(half), 0, 0, math.sin(half)
        mujoco.mj_step(self._model, self._data, 3 * SUBSTEPS)  # the tyres settle into the floor

    def roll(self, wheels: np.ndarray) -> bool:
        """Drive at the rim speeds `wheels` [SUBSTEPS, 2], and tell whether a wall was touched."""
        model, data, touched = self._model, self._data, False
        for spin in wheels / drive.WHEEL_RADIUS:
            data.ctrl = spin
            mujoco.mj_step(model, data)
            touched = touched or self._is_wall[data.contact.geom].any()
        return bool(touched)

    def motion(self) -> tuple[Pose, float, float]:
        """The pose of the middle of the axle, its forward speed and its yaw rate."""
        x, y, _, w, i, j, k = self._data.qpos[:7].tolist()
        yaw = math.atan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k))
        east, north, _, _, _, yaw_rate = self._data.qvel[:6].tolist()
        return Pose(x, y, yaw), east * math.cos(yaw) + north * math.sin(yaw), yaw_rate

"""MuJoCo's pictures of a plan: from the robot's head, and from behind with the walls cut away."""

import functools
import math

import numpy as np

from rwojax_bridges.building import insets, scenery, urdf
from rwojax_bridges.building.plan import Plan, Pose
from rwojax_bridges.opengl import Renderer, mujoco

_CUT = 0.8  # the height of the walls in the outside view
_GRAIN = 0.004  # the robot's meshes are thinned to this many metres


class _Stage:
    """Scenery and a camera, with no physics."""

    def __init__(self, spec: "mujoco.MjSpec", size: int, field: float, smooth: bool) -> None:
        spec.stat.extent = 1.0  # the unit of the clipping planes
        spec.visual.map.znear, spec.visual.map.zfar = 0.05, 60.0
        spec.visual.global_.fovy = field
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        mujoco.mj_forward(self.model, self.data)
        self.camera = mujoco.MjvCamera()
        self.renderer = Renderer(self.model, size, size, smooth=smooth)

    def aim(self, pose: Pose, height: float, tilt: float, distance: float) -> None:
        """Look along `pose` and down by `tilt`, at the point `height` above it."""
        self.camera.lookat[:], self.camera.distance = (pose.x, pose.y, height), distance
        self.camera.azimuth, self.camera.elevation = math.degrees(pose.yaw), -math.degrees(tilt)

    def close(self) -> None:
        self.renderer.close()


class HeadCamera(_Stage):
    """What the robot sees along `route` [N, 2]. `mark_route` tapes the route to the floor."""

    def __init__(self, plan: Plan, route: np.ndarray, size: int, mark_route: bool) -> None:
        cells, corner = plan.around(route, 1.3 * urdf.MAX_DEPTH)
        spec = mujoco.MjSpec()
        surfaces = [
            scenery.floor(cells, plan.resolution, under_walls=True),
            scenery.ceiling(cells, plan.resolution),
            *scenery.uprights(cells, plan.resolution),
        ]
        if mark_route:
            surfaces.append(scenery.tape(route - corner, scenery.TAPE_WIDTH, insets.ROUTE_COLOUR))
        _add_surfaces(spec, surfaces, corner)
        super().__init__(spec, size, urdf.CAMERA_FIELD, smooth=False)

    def see(self, pose: Pose) -> tuple[np.ndarray, np.ndarray]:
        """Colours [size, size, 3] and depths [size, size]."""
        tilt = urdf.CAMERA_TILT
        ahead = pose.moved(urdf.CAMERA_AHEAD + math.cos(tilt))
        self.aim(ahead, urdf.CAMERA_HEIGHT - math.sin(tilt), tilt, distance=1.0)
        return self.renderer.rgbd(self.data, self.camera)


class ChaseCamera(_Stage):
    """The robot on `route` [N, 2], from above and behind."""

    def __init__(self, plan: Plan, route: np.ndarray) -> None:
        cells, corner = plan.around(route, 1.3 * urdf.MAX_DEPTH)
        spec = mujoco.MjSpec()
        surfaces = [
            scenery.floor(cells, plan.resolution, under_walls=True),
            *scenery.uprights(cells, plan.resolution, _CUT),
            scenery.tape(route - corner, 0.05, insets.ROUTE_COLOUR),
        ]
        _add_surfaces(spec, surfaces, corner)
        _add_robot(spec)
        # Beyond the plan, the ground has the colour of the walls' tops.
        spec.add_texture(
            type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
            builtin=mujoco.mjtBuiltin.mjBUILTIN_FLAT,
            rgb1=np.divide(scenery.WALL_TOP, 255),
            rgb2=np.divide(scenery.WALL_TOP, 255),
            width=8,
            height=8,
        )
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.4] * 3, [0.4] * 3
        sun = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        spec.worldbody.add_light(type=sun, dir=[-0.5, -0.3, -1], diffuse=[0.3] * 3)
        super().__init__(spec, insets.FRAME, 45.0, smooth=True)

    def see(self, pose: Pose, bearing: float) -> np.ndarray:
        """The picture [FRAME, FRAME, 3], from a little to the right of the direction `bearing`."""
        self.data.mocap_pos[0] = pose.x, pose.y, 0
        self.data.mocap_quat[0] = math.cos(pose.yaw / 2), 0, 0, math.sin(pose.yaw / 2)
        mujoco.mj_kinematics(self.model, self.data)
        self.aim(Pose(pose.x, pose.y, bearing + 0.4).moved(0.3), 0.65, 0.68, distance=3.9)
        return self.renderer.rgb(self.data, self.camera)


def _add_mesh(spec: "mujoco.MjSpec", points: np.ndarray, faces: np.ndarray) -> "mujoco.MjsMesh":
    return spec.add_mesh(
        name=f"mesh{len(spec.meshes)}",
        uservert=points.ravel().tolist(),
        userface=faces.ravel().tolist(),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,  # open meshes have no volume
    )


def _add_shape(body: "mujoco.MjsBody", **looks: object) -> None:
    body.add_geom(**{"type": mujoco.mjtGeom.mjGEOM_MESH, **looks}, contype=0, conaffinity=0)


def _add_surfaces(spec: "mujoco.MjSpec", surfaces: list[scenery.Surface], at: np.ndarray) -> None:
    for surface in surfaces:
        mesh = _add_mesh(spec, surface.corners, surface.faces)
        mesh.usertexcoord = surface.uv.ravel().tolist()
        height, width, _ = surface.texture.shape
        flat = mujoco.mjtTexture.mjTEXTURE_2D
        texture = spec.add_texture(name=mesh.name, type=flat, width=width, height=height)
        texture.data = surface.texture.tobytes()
        # Full emission leaves the lights nothing to add, so the texture shows as it is.
        material = spec.add_material(name=mesh.name, emission=1, specular=0)
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = mesh.name
        _add_shape(spec.worldbody, meshname=mesh.name, material=mesh.name, pos=[*at, 0])


def _add_robot(spec: "mujoco.MjSpec") -> None:
    robot = spec.worldbody.add_body(mocap=True)
    for points, faces, colour in _robot_parts():
        _add_shape(robot, meshname=_add_mesh(spec, points, faces).name, rgba=colour)
    disc = mujoco.mjtGeom.mjGEOM_CYLINDER
    for layer, radius in enumerate((0.23, 0.215, 0.2)):  # a soft shadow
        place = [-0.11, 0, 0.006 + 0.002 * layer]
        _add_shape(robot, type=disc, size=[radius, 0.0005, 0], pos=place, rgba=[0, 0, 0, 0.12])


@functools.cache
def _robot_parts() -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Points [N, 3], faces [M, 3] and a colour [4] for each link, in the base's frame."""
    model = mujoco.MjModel.from_xml_string(urdf.for_mujoco(without="collision"))
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    parts = []
    for geom, mesh in enumerate(model.geom_dataid):
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        points = points @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
        # The CAD meshes have far more detail than a frame shows, so near points are merged.
        _, kept, merged = np.unique(
            (points / _GRAIN).round(), axis=0, return_index=True, return_inverse=True
        )
        faces = merged.ravel()[faces]
        faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        if len(faces) >= 4:
            parts.append((points[kept], faces, model.geom_rgba[geom].copy()))
    return parts

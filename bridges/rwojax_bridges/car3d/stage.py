"""MuJoCo as a rasteriser: one model, compiled once, whose meshes are rewritten and moved.

Only the scenery in sight is loaded, so neither memory nor speed depends on a track's length.
"""

import numpy as np

from envs_jax.car import dynamics
from envs_jax.car.dynamics import Car
from envs_jax.car.track import Track
from envs_jax.render.palettes import Palette
from rwojax_bridges.car3d import models, scenery
from rwojax_bridges.car3d.shapes import normals, pitch, yaw
from rwojax_bridges.opengl import Renderer, mujoco

# How far ahead of the car and how high, then degrees looking down and degrees of view.
CAMERAS = {"chase": (-9.5, 6.0, 17.0, 64.0), "onboard": (-0.3, 2.3, 10.0, 76.0)}

_SMOOTH_FROM = 128  # pixels; anti-aliasing would halve the speed of small observations
_RELOAD_DISTANCE = 50.0
_GRASS_PERIOD = 16.0
_GROUND_HALF_WIDTH = 1600.0
_WHEELS = [f"wheel{index}" for index in range(4)]


def _materials(palette: Palette) -> dict[str, np.ndarray]:
    rgb = {name: np.array(colour) / 255 for name, colour in palette._asdict().items()}
    rgb["foliage"] = 0.6 * rgb["leaves"] + 0.4 * rgb["trim"] * [0.7, 0.9, 0.5]
    rgb["hills"] = 0.35 * rgb["leaves"] + 0.45 * rgb["horizon"] + 0.2 * rgb["sky"]
    rgb["cloud"] = 0.7 * rgb["line"] + 0.3 * rgb["horizon"]
    rgb["shadow"] = 0.6 * rgb["road"]
    return rgb


def _compile(palette: Palette, capacities: dict[str, int], fovy: float) -> "mujoco.MjModel":
    """Return a model whose meshes, named `part/colour`, have room for `capacities` triangles."""
    rgb = {name: " ".join(map(str, colour)) for name, colour in _materials(palette).items()}
    pale = " ".join(str((0.92 * grass + 0.08 * 255) / 255) for grass in palette.grass)
    spec = mujoco.MjSpec.from_string(f"""
        <mujoco>
          <statistic extent="1"/>
          <visual>
            <map znear="0.4" zfar="2500"/>
            <headlight active="0"/>
          </visual>
          <asset>
            <texture name="sky" type="skybox" builtin="flat" width="64"/>
            <texture name="grass" type="2d" builtin="checker" width="64" height="64"
                     rgb1="{rgb["grass"]}" rgb2="{pale}"/>
            <material name="grass" texture="grass" texuniform="true" specular="0"
                      texrepeat="{2 / _GRASS_PERIOD} {2 / _GRASS_PERIOD}"/>
          </asset>
          <worldbody>
            <light directional="true" dir="0.45 0.35 -0.82" ambient="0.59 0.59 0.59"
                   diffuse="0.5 0.5 0.5" specular="0 0 0" castshadow="false"/>
            <camera name="eye" fovy="{fovy}"/>
            <geom name="ground/grass" type="plane" material="grass"
                  size="{_GROUND_HALF_WIDTH} {_GROUND_HALF_WIDTH} {_GROUND_HALF_WIDTH}"/>
          </worldbody>
        </mujoco>""")
    for colour, levels in _materials(palette).items():
        if colour != "grass":
            glow = 0.4 if colour == "cloud" else 0.0
            spec.add_material(name=colour, rgba=[*levels, 1], specular=0, emission=glow)
    rng = np.random.default_rng(0)
    for name, count in capacities.items():
        spec.add_mesh(
            name=name,
            uservert=rng.random(9 * max(count, 2)),
            userface=np.arange(3 * max(count, 2)),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
        spec.worldbody.add_geom(
            name=name,
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=name,
            material=name.partition("/")[2],
            contype=0,
            conaffinity=0,
        )
    model = spec.compile()
    _paint_sky(model, palette)
    return model


def _paint_sky(model: "mujoco.MjModel", palette: Palette) -> None:
    """Fade from the horizon upwards. MuJoCo's own gradient is centred below it."""
    sky = model.texture("sky")
    side = sky.width[0]
    across, up = np.meshgrid(np.linspace(-1, 1, side), np.linspace(1, -1, side))
    reach = np.sqrt(1 + across**2 + up**2)
    # The cube's faces are right, left, up, down, front and back.
    rise = np.stack([up, up, np.ones_like(up), -np.ones_like(up), up, up]) / reach
    share = 1 - (1 - rise.clip(0)[..., None]) ** 3
    pixels = (1 - share) * palette.horizon + share * palette.sky
    model.tex_data[sky.adr[0] : sky.adr[0] + pixels.size] = pixels.ravel()


class Stage:
    """Draws a car on a track, in pictures of any size."""

    def __init__(self, palette: Palette, camera: str) -> None:
        ahead, height, tilt, fovy = CAMERAS[camera]
        self._eye, self._gaze = np.array([0, ahead, height]), pitch(np.radians(90 - tilt))
        self._trails = camera == "chase"
        parts = {"body": models.car_body(), "finish": models.finish(), "skyline": models.skyline()}
        parts |= dict.fromkeys(_WHEELS, models.wheel())
        capacities = {
            f"{part}/{colour}": len(triangles)
            for part, model in parts.items()
            for colour, triangles in model.items()
        }
        capacities |= {f"scenery/{colour}": scenery.MAX_TRIANGLES for colour in scenery.COLOURS}
        self._model = _compile(palette, capacities, fovy)
        self._data = mujoco.MjData(self._model)
        mujoco.mj_forward(self._model, self._data)
        self._geoms: dict[str, list[int]] = {}
        for geom in range(self._model.ngeom):
            self._geoms.setdefault(self._model.geom(geom).name.partition("/")[0], []).append(geom)
        self._renderers: dict[int, Renderer] = {}
        self._track: Track | None = None
        for part, model in parts.items():
            self._reshape(part, model)

    def _reshape(self, part: str, shapes: models.Model) -> None:
        model = self._model
        for colour, triangles in shapes.items():
            mesh, count = model.mesh(f"{part}/{colour}").id, len(triangles)
            model.mesh_facenum[mesh] = count
            model.mesh_vert[model.mesh_vertadr[mesh] :][: 3 * count] = triangles.reshape(-1, 3)
            flat = normals(triangles).repeat(3, axis=0)
            model.mesh_normal[model.mesh_normaladr[mesh] :][: 3 * count] = flat
            for renderer in self._renderers.values():
                renderer.upload_mesh(mesh)

    def _place(self, part: str, position: np.ndarray, height: float, turn: np.ndarray) -> None:
        # Measuring from a nearby origin keeps OpenGL's float32 exact far down a long track.
        self._data.geom_xpos[self._geoms[part]] = (*(position - self._origin), height)
        self._data.geom_xmat[self._geoms[part]] = turn.ravel()

    def _load(self, track: Track, position: np.ndarray) -> None:
        if track is not self._track:
            self._track, self._scenery = track, scenery.Scenery(track)
        self._origin = _GRASS_PERIOD * np.round(position / _GRASS_PERIOD)
        self._reshape("scenery", self._scenery.around(self._origin))
        self._place("scenery", self._origin, 0.0, np.eye(3))
        self._place("ground", self._origin, -0.08, np.eye(3))
        end = 0 if track.closed else -1
        far = np.linalg.norm(track.points[end] - self._origin) > scenery.SIGHT
        self._place("finish", track.points[end], -100.0 * far, yaw(track.angles[end]))

    def picture(self, track: Track, car: Car, rolled: np.ndarray, size: int) -> np.ndarray:
        """A uint8 picture [size, size, 3], with the wheels turned through `rolled` [4] radians."""
        if track is not self._track or abs(car.position - self._origin).max() > _RELOAD_DISTANCE:
            self._load(track, car.position)
        heading, steered = yaw(car.angle), yaw(car.angle + car.steer)
        self._place("body", car.position, 0.0, heading)
        self._place("skyline", car.position, 0.0, np.eye(3))
        for index, position in enumerate(dynamics.wheel_positions(np, car)):
            turn = (steered if index < 2 else heading) @ pitch(-rolled[index])
            self._place(_WHEELS[index], position, dynamics.WHEEL_RADIUS, turn)

        # A chase camera swings wide in corners, as if it followed a moment behind.
        view = yaw(car.angle - 0.3 * np.tanh(car.yaw_rate / 3)) if self._trails else heading
        self._data.cam_xpos[0] = view @ self._eye + (*(car.position - self._origin), 0)
        self._data.cam_xmat[0] = (view @ self._gaze).ravel()
        if size not in self._renderers:
            self._renderers[size] = Renderer(self._model, size, size, smooth=size >= _SMOOTH_FROM)
        return self._renderers[size].rgb(self._data, "eye")

    def close(self) -> None:
        for renderer in self._renderers.values():
            renderer.close()

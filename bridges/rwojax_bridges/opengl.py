"""The one place that chooses MuJoCo's OpenGL backend, and a fast offscreen renderer.

Take `mujoco` from this module: a plain import fails when `MUJOCO_GL` names a missing library.
"""

import atexit
import ctypes.util
import functools
import importlib
import os
import subprocess
import sys
import weakref
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

_LIBRARIES = {"egl": "EGL", "osmesa": "OSMesa"}
_OFF = ("off", "disable", "disabled", "false", "0")
_WINDOWED = ("glfw", "glx", "wgl", "cgl", "on", "enable", "enabled", "true", "1")
_EGL_PROBE = "import mujoco.egl; mujoco.egl.GLContext(1, 1).make_current()"
_SPARE_GEOMS = 1000  # for sites and other decorations

# Contexts are held here, or the garbage collector could free one while another is drawing.
_CONTEXTS: dict[weakref.ref, tuple[Any, Any]] = {}


def _egl_starts() -> bool:
    """Whether EGL starts. A child process tests it, since PyOpenGL keeps its first backend."""
    try:
        probe = subprocess.run([sys.executable, "-c", _EGL_PROBE], capture_output=True, timeout=60)
    except subprocess.TimeoutExpired:
        return False
    return probe.returncode == 0


@functools.cache
def _choose() -> tuple[str, str | None]:
    """Return the backend's name, and the reason if the backend is known to be unusable."""
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if wanted in _OFF:
        return wanted, f"MUJOCO_GL={wanted} turns it off"
    if wanted in _LIBRARIES:
        missing = f"MUJOCO_GL={wanted} asks for lib{_LIBRARIES[wanted]}, which is not installed"
        return wanted, None if ctypes.util.find_library(_LIBRARIES[wanted]) else missing
    if wanted:
        return wanted, None if wanted in _WINDOWED else f"MUJOCO_GL={wanted} is no backend"
    if sys.platform != "linux":
        return "on", None  # MuJoCo's own choice
    egl, osmesa = (ctypes.util.find_library(library) for library in _LIBRARIES.values())
    if egl and (not osmesa or _egl_starts()):
        return "egl", None
    if osmesa:
        return "osmesa", None
    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return "glfw", None
    return "off", "neither EGL nor OSMesa is installed"


def _import_under(backend: str, name: str) -> ModuleType:
    before = os.environ.get("MUJOCO_GL")
    os.environ["MUJOCO_GL"] = backend
    try:
        return importlib.import_module(name)
    finally:
        if before is None:
            del os.environ["MUJOCO_GL"]
        else:
            os.environ["MUJOCO_GL"] = before


def import_simulator(name: str) -> ModuleType:
    """Import a module that loads OpenGL on import, so that its physics works without OpenGL."""
    backend, problem = _choose()
    try:
        return _import_under("off" if problem else backend, name)
    except Exception:  # A broken driver fails in many ways. Any other fault is raised again here.
        return _import_under("off", name)


if TYPE_CHECKING:
    import mujoco
else:
    mujoco = import_simulator("mujoco")


def _unavailable(cause: str) -> DependencyNotInstalled:
    return DependencyNotInstalled(
        f"Pictures need OpenGL, but {cause}. On Debian or Ubuntu, run `apt-get install libegl1 "
        "libegl-mesa0 libgl1-mesa-dri` (EGL) or `apt-get install libosmesa6` (OSMesa), and leave "
        "MUJOCO_GL unset."
    )


def _open(model: "mujoco.MjModel", height: int, width: int) -> tuple[Any, "mujoco.MjrContext"]:
    """An OpenGL context, and MuJoCo's copy of `model` in it."""
    backend, problem = _choose()
    if problem:
        raise _unavailable(problem)
    try:
        # Naming the backend's module makes the choice hold even if MuJoCo was imported earlier.
        source = importlib.import_module(f"mujoco.{backend}") if backend in _LIBRARIES else mujoco
        context = source.GLContext(width, height)
        context.make_current()
        return context, mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
    except Exception as error:
        reason = str(error).strip().split("\n")[0].split(". ")[0].rstrip(".")
        raise _unavailable(f"its {backend} backend did not start ({reason})") from error


def _free(owner: weakref.ref) -> None:
    context, resources = _CONTEXTS.pop(owner)
    # Freeing resources under another renderer's context would destroy that renderer's resources.
    context.make_current()
    resources.free()
    context.free()


def _free_all() -> None:
    for owner in list(_CONTEXTS):
        _free(owner)


class Renderer:
    """Draws `model` offscreen. It touches OpenGL only at its first picture.

    By default it is as fast as a software rasteriser allows. `smooth` adds anti-aliasing and
    `shadows` adds shadows, which suit videos. `options` says which groups of geoms are drawn.
    """

    def __init__(
        self,
        model: "mujoco.MjModel",
        height: int,
        width: int,
        *,
        smooth: bool = False,
        shadows: bool = False,
    ) -> None:
        self.options = mujoco.MjvOption()
        self._model, self._smooth, self._shadows = model, smooth, shadows
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._key = weakref.ref(self)

    def _activate(self) -> None:
        if self._key in _CONTEXTS:
            _CONTEXTS[self._key][0].make_current()
            return
        for abandoned in [owner for owner in _CONTEXTS if owner() is None]:
            _free(abandoned)
        model, height, width = self._model, self._viewport.height, self._viewport.width
        # MuJoCo reads these once, as it builds the context, so renderers can share a model.
        model.vis.global_.offheight, model.vis.global_.offwidth = height, width
        model.vis.quality.offsamples = 4 if self._smooth else 0
        model.vis.quality.shadowsize = 2048 if self._shadows else 0
        model.vis.quality.numquads = 1
        _, self._resources = _CONTEXTS[self._key] = _open(model, height, width)
        # EGL shuts down at exit, and handlers run last in, first out: ours must run before that.
        atexit.unregister(_free_all)
        atexit.register(_free_all)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._resources)
        self._resources.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._scene = mujoco.MjvScene(model, model.ngeom + _SPARE_GEOMS)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = self._shadows
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False

    def _draw(
        self, data: "mujoco.MjData", camera: "str | mujoco.MjvCamera", depth: np.ndarray | None
    ) -> np.ndarray:
        self._activate()
        if isinstance(camera, str):
            name, camera = camera, mujoco.MjvCamera()
            camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
            camera.fixedcamid = self._model.camera(name).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, data, self.options, None, camera, everything, self._scene
        )
        mujoco.mjr_render(self._viewport, self._scene, self._resources)
        rgb = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(rgb, depth, self._viewport, self._resources)
        return rgb[::-1].copy()

    def rgb(self, data: "mujoco.MjData", camera: "str | mujoco.MjvCamera") -> np.ndarray:
        """The uint8 picture [height, width, 3] from a free camera or a named one."""
        return self._draw(data, camera, None)

    def rgbd(
        self, data: "mujoco.MjData", camera: "str | mujoco.MjvCamera"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The picture, and float32 depths [height, width] along the camera's axis, in one pass."""
        closeness = np.empty((self._viewport.height, self._viewport.width), np.float32)
        rgb = self._draw(data, camera, closeness)
        near, far = self._scene.camera[0].frustum_near, self._scene.camera[0].frustum_far
        # The buffer is linear in 1 / depth: 1 on the near plane and 0 on the far one.
        return rgb, (1 / (1 / far + closeness[::-1] * (1 / near - 1 / far))).astype(np.float32)

    def upload_mesh(self, mesh_id: int) -> None:
        """Upload a changed mesh of the model to OpenGL."""
        if self._key in _CONTEXTS:
            self._activate()
            mujoco.mjr_uploadMesh(self._model, self._resources, mesh_id)

    def close(self) -> None:
        """Free the context. A later picture opens a new one."""
        if self._key in _CONTEXTS:
            _free(self._key)


def check_opengl() -> str:
    """Draw a test picture and describe the backend, or raise `DependencyNotInstalled`."""
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><worldbody><camera name="above" pos="0 0 3"/><geom size="1"/></worldbody></mujoco>'
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    renderer = Renderer(model, 16, 16)
    try:
        if not renderer.rgb(data, "above").any():
            raise _unavailable("its test picture came out black")
        from OpenGL import GL

        return f"{_choose()[0]}: {GL.glGetString(GL.GL_RENDERER).decode()}"
    finally:
        renderer.close()

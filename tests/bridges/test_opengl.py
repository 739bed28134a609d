import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from gymnasium.error import DependencyNotInstalled

opengl = pytest.importorskip("rwojax_bridges.opengl")
mujoco = opengl.mujoco

SCENE = """<mujoco><worldbody>
  <camera name="above" pos="0 0 3"/>
  <geom type="plane" size="5 5 1" rgba="0 0 1 1"/>
  <geom type="box" pos="0 0.6 0" size="0.4 0.4 1" rgba="1 0 0 1"/>
</worldbody></mujoco>"""

# Steps from states, then asks for pictures. {hide} may take the libraries away.
WITHOUT_OPENGL = """
import ctypes, ctypes.util, sys
{hide}
import gymnasium as gym

for name in sys.argv[1:]:
    env = gym.make("rwojax_bridges:" + name, observe="state", render_mode="rgb_array").unwrapped
    env.reset(seed=0)
    env.step(env.action_space.high)
    assert "jax" not in sys.modules
    try:
        env.render()
    except gym.error.DependencyNotInstalled as error:
        print(error)
    env.close()
"""
HIDE = """
def load(self, name, *args, real=ctypes.CDLL.__init__, **kwargs):
    if any(word in str(name) for word in ("GL", "Mesa")):
        raise OSError(name)
    real(self, name, *args, **kwargs)
ctypes.CDLL.__init__, ctypes.util.find_library = load, lambda name: None
"""


@pytest.fixture(scope="module")
def world():
    model = mujoco.MjModel.from_xml_string(SCENE)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def test_pictures_are_upright_and_depths_are_in_metres(world):
    model, data = world
    rgb, depth = opengl.Renderer(model, 32, 48).rgbd(data, "above")
    assert rgb.shape == (32, 48, 3) and depth.dtype == np.float32
    assert (rgb[4, 24].argmax(), rgb[28, 24].argmax()) == (0, 2)
    assert (depth[4, 24], depth[28, 24]) == pytest.approx((2, 3), abs=1e-3)


def test_closing_or_dropping_one_renderer_leaves_the_others_whole(world):
    model, data = world
    kept, closed, dropped = (opengl.Renderer(model, 16, 16) for _ in range(3))
    closed.rgb(data, "above")
    dropped.rgb(data, "above")
    expected = kept.rgb(data, "above")
    closed.close()
    closed.close()
    del dropped
    for renderer in (closed, kept):
        np.testing.assert_array_equal(renderer.rgb(data, "above"), expected)


def test_the_check_names_the_backend_and_the_driver():
    backend, driver = opengl.check_opengl().split(": ", 1)
    assert backend == opengl._choose()[0] and driver


@pytest.mark.parametrize(
    ("wanted", "installed", "egl_starts", "backend", "problem"),
    [
        ("", {"EGL", "OSMesa"}, True, "egl", None),
        ("", {"EGL", "OSMesa"}, False, "osmesa", None),
        ("", {"OSMesa"}, False, "osmesa", None),
        ("OSMesa", {"EGL", "OSMesa"}, True, "osmesa", None),
        ("osmesa", {"EGL"}, True, None, "libOSMesa, which is not installed"),
        ("off", {"EGL"}, True, None, "MUJOCO_GL=off turns it off"),
        ("vulkan", {"EGL"}, True, None, "MUJOCO_GL=vulkan is no backend"),
    ],
)
def test_the_choice_of_backend(monkeypatch, wanted, installed, egl_starts, backend, problem):
    monkeypatch.setenv("MUJOCO_GL", wanted)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("ctypes.util.find_library", lambda name: name in installed)
    monkeypatch.setattr(opengl, "_egl_starts", lambda: egl_starts)
    monkeypatch.setattr(opengl, "_choose", opengl._choose.__wrapped__)
    if problem:
        with pytest.raises(DependencyNotInstalled, match=problem):
            opengl.check_opengl()
    else:
        assert opengl._choose() == (backend, None)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have OpenGL.")
@pytest.mark.parametrize(
    ("hide", "variables", "cause"),
    [
        (HIDE, {}, "neither EGL nor OSMesa is installed"),
        ("", {"MUJOCO_GL": "egl", "__EGL_VENDOR_LIBRARY_FILENAMES": "none"}, "egl"),
    ],
    ids=["no libraries", "no driver"],
)
def test_states_need_no_opengl_and_pictures_name_its_packages(hide, variables, cause):
    unset = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY")
    ids = ["Car3D-v0", "DMCartpole-v0"] if find_spec("dm_control") else ["Car3D-v0"]
    child = subprocess.run(
        [sys.executable, "-c", WITHOUT_OPENGL.format(hide=hide), *ids],
        env={name: value for name, value in os.environ.items() if name not in unset} | variables,
        capture_output=True,
        text=True,
    )
    assert (child.returncode, child.stderr) == (0, "")
    messages = child.stdout.splitlines()
    assert len(messages) == len(ids)
    for message in messages:
        assert cause in message and "libegl1 libegl-mesa0 libgl1-mesa-dri" in message

"""A Stretch robot that follows routes through buildings, in MuJoCo and in Habitat-Sim."""

from importlib.util import find_spec

from gymnasium.error import DependencyNotInstalled

_NEEDED = ("mujoco", "PIL", "stretch_urdf", "trimesh", "yaml")

if _missing := [name for name in _NEEDED if find_spec(name) is None]:
    raise DependencyNotInstalled(
        f"Buildings need {', '.join(_missing)}. Run `pip install 'rwojax[building]'`."
    )

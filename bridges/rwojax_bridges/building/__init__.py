"""A Stretch robot that follows routes through buildings, in MuJoCo and in Habitat-Sim."""

from importlib.util import find_spec

# Some of these load only with the first picture, which would be a late time to miss them.
_NEEDED = ("mujoco", "PIL", "stretch_urdf", "trimesh", "yaml")

if _missing := [name for name in _NEEDED if find_spec(name) is None]:
    raise ModuleNotFoundError(f"Buildings need the modules {', '.join(_missing)}")

"""`rwo doctor`: try each part of the installation."""

import functools
import importlib
from collections.abc import Callable

from rwojax.cli.output import stdout_kept_clean
from rwojax.core.errors import missing_extra
from rwojax.policies.policy_file import read_policy, shipped_policies
from rwojax.reporting import machine

_EXTRAS = {
    "video": ["imageio", "imageio_ffmpeg"],
    "box2d": ["Box2D", "pygame"],
    "mujoco": ["rwojax_bridges.car3d.env"],
    "dm-control": ["rwojax_bridges.dm_control"],
    "building": ["rwojax_bridges.building.stretch", "rwojax_bridges.building.scene"],
    "brax": ["brax.envs"],
    "playground": ["mujoco_playground"],
    "onnx": ["onnx"],
}


def _jax() -> str:
    import jax

    from rwojax.runtime.devices import all_devices

    devices = all_devices()
    jax.numpy.ones(2).sum().block_until_ready()
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    return f"{len(devices)} × {devices[0].device_kind}; {versions}"


def _policies() -> str:
    return f"{len([read_policy(path) for path in shipped_policies().values()])} load"


def _extra(name: str) -> str:
    try:
        for module in _EXTRAS[name]:
            importlib.import_module(module)
    except ImportError as error:
        raise missing_extra("This", name, error) from error
    return "installed"


def _bridge_check(module: str, function: str, extra: str) -> str:
    _extra(extra)
    return getattr(importlib.import_module(f"rwojax_bridges.{module}"), function)()


def _report(name: str, check: Callable[[], str], failure: str) -> bool:
    try:
        with stdout_kept_clean():
            status, detail = "ok", check()
    except Exception as error:  # a broken installation fails in any way, and all are reported
        status, detail = failure, str(error)
    print(f"{status:<8}{name:<20}{detail}", flush=True)
    return status == "ok"


def examine() -> bool:
    """Print a line for each part. Returns whether the parts that are not optional work."""
    core = [_report("JAX", _jax, "broken"), _report("shipped policies", _policies, "broken")]
    optional = {f"extra: {name}": functools.partial(_extra, name) for name in _EXTRAS} | {
        "OpenGL": functools.partial(_bridge_check, "opengl", "check_opengl", "mujoco"),
        "Habitat worker": functools.partial(
            _bridge_check, "building.habitat", "check_worker", "building"
        ),
    }
    for name, check in optional.items():
        _report(name, check, "missing")
    return all(core)

"""Which devices a training run uses, and which settings of the machine its task refuses."""

from collections.abc import Mapping
from typing import Any

import jax

from rwojax.config.schema import Config
from rwojax.core.errors import InputError
from rwojax.runtime import distributed
from rwojax.runtime.devices import all_devices, training_devices


def refuse_misplaced(config: Config, given: Mapping[str, Any], pooled: bool) -> None:
    """Refuse a setting that suits only the other kind of task. A `pooled` task runs on the host."""
    if pooled and (config.devices > 1 or distributed.several()):
        raise InputError(
            f"{config.task} is stepped on this machine's cores, and learns on one device. "
            "Leave out devices and --hosts. The setting workers says how many cores."
        )
    for key in {"workers", "measuring_steps"} & given.keys() if not pooled else ():
        raise InputError(f"The setting {key!r} does not apply to {config.task}, a JAX task.")


def devices_for(config: Config, pooled: bool, may_change: bool) -> list[jax.Device]:
    """Return the run's devices. Their number `may_change` if the run resumes on another machine."""
    wanted = _fitting_devices(config) if may_change else config.devices
    return training_devices(1 if pooled else wanted, config.envs, config.minibatches)


def _fitting_devices(config: Config) -> int:
    """Return the number of devices for a resumed run, whose minibatches they must divide.

    A result of 0 stands for all devices.
    """
    present = len(all_devices())
    wanted = config.devices if config.devices <= present else 0  # 0 if begun on a larger machine
    if wanted or distributed.several():
        return wanted
    return max(n for n in range(1, present + 1) if config.envs // config.minibatches % n == 0)

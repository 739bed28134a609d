"""Which devices JAX computes on."""

import contextlib
import math
import os
from typing import Any

import jax

from rwojax.core.errors import InputError
from rwojax.reporting.machine import core_count
from rwojax.runtime import distributed
from rwojax.runtime.compilation_cache import keep_compiled_programs

# Beyond this, a device's share of a default minibatch is a single environment.
_MAX_CPU_DEVICES = 8


def configure_devices() -> None:
    """Configure JAX's CPU devices and GPU memory. This has no effect once JAX has started."""
    _split_cpu()
    # JAX would take 75% of a GPU's memory at once, and leave none for a second run or a renderer.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _split_cpu() -> None:
    """Ask for one CPU device a core, unless the caller has set a count or has started JAX.

    XLA's own threads barely help operations this small. The count is rounded down to a power of
    two, so that it divides the recipes' minibatches.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] > 0 or "host_platform_device_count" in flags:
        return
    count = min(1 << (core_count().bit_length() - 1), _MAX_CPU_DEVICES)
    with contextlib.suppress(RuntimeError):  # raised once a backend has started
        jax.config.update("jax_num_cpu_devices", count)


def prepare_jax() -> None:
    """What every command does before it uses JAX."""
    keep_compiled_programs()
    configure_devices()


def all_devices() -> list[jax.Device]:
    prepare_jax()
    return jax.devices()


def compiler_options() -> dict[str, Any]:
    """Return XLA's options. On a CPU, higher LLVM levels compile slower and run no faster."""
    return {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else {}


def training_devices(wanted: int, envs: int, minibatches: int) -> list[jax.Device]:
    """Return the first `wanted` devices, or all for 0. They must divide each minibatch evenly."""
    devices = all_devices()
    if wanted > len(devices):
        raise InputError(f"devices is {wanted}, but JAX has only {len(devices)}.")
    if distributed.several() and 0 < wanted < len(devices):
        raise InputError(
            f"devices is {wanted}, but several processes train on all {len(devices)} of theirs. "
            "Set devices=0."
        )
    devices = devices[: wanted or None]
    if envs % (unit := minibatches * len(devices)):
        raise InputError(
            f"envs ({envs}) must be a multiple of minibatches × devices "
            f"({minibatches} × {len(devices)}). Try envs={math.ceil(envs / unit) * unit}, "
            "or change one of the other two."
        )
    return devices

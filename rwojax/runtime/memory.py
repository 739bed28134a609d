"""How much memory there is, and refusing work that needs more."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import psutil

from rwojax.core.errors import InputError

SMALLER_SIZES = "Lower envs, window, memory_size or hidden_size."

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def size_of(tree: Any) -> int:
    """The bytes in a tree of arrays, or of their shapes."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def used_by(compiled: jax.stages.Compiled) -> int:
    """The bytes that a program takes on each device, besides its arguments and results."""
    return getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits that a container or Slurm set on our cgroups and their parents."""
    for line in _OWN_CGROUPS.read_bytes().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, group = line.decode(errors="surrogateescape").split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)  # v2, v1
        for folder in (Path(group), *Path(group).parents) if name else ():
            with contextlib.suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int(Path(f"{_CGROUP_ROOT / controller}{folder}/{name}").read_bytes())


def free_on_host() -> int:
    """The bytes that this process can still take."""
    held = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available, *(limit - held.rss for limit in _cgroup_limits())]
    if psutil.LINUX and (addresses := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) >= 0:
        room.append(addresses - held.vms)  # `ulimit -v`
    return max(min(room), 0)


def require_on_host(needed: float, fix: str = SMALLER_SIZES) -> None:
    _require(needed, free_on_host(), "this machine", fix)


def require(each: float, devices: Sequence[Any], fix: str = SMALLER_SIZES) -> None:
    """Refuse work that needs `each` bytes on each of `devices`, if that much is not free.

    CPU devices all share the host's memory.
    """
    own = [device for device in devices if device.process_index == jax.process_index()]
    if devices[0].platform == "cpu":
        require_on_host(each * len(own), fix)
        return
    for device in own:
        stats = device.memory_stats() or {}
        free = stats.get("bytes_limit", math.inf) - stats.get("bytes_in_use", 0)
        _require(each, free, f"the {device.device_kind}", fix)


def _require(needed: float, free: float, place: str, fix: str) -> None:
    if needed > free:
        raise InputError(
            f"These sizes need at least {needed / 2**30:,.1f} GiB of memory, and {place} has "
            f"{free / 2**30:,.1f} GiB free. {fix}"
        )


@contextlib.contextmanager
def shortage_reported() -> Iterator[None]:
    """Turn an out-of-memory error that no estimate foresaw into an `InputError` with advice."""
    try:
        yield
    except (MemoryError, jax.errors.JaxRuntimeError) as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        exhausted = "RESOURCE_EXHAUSTED" in cause or "out of memory" in cause.lower()
        if not (exhausted or isinstance(error, MemoryError)):
            raise
        raise InputError(f"There is too little memory ({cause}). {SMALLER_SIZES}") from error

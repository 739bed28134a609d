"""Several processes that train one run: joining them, and what they must decide together.

In a single process, only `joined` communicates. Every process must make the same calls in the same
order, since each call waits for the other processes.
"""

import contextlib
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state
from jax.experimental import multihost_utils

from rwojax.core.errors import InputError
from rwojax.core.settings import checked_number
from rwojax.reporting.progress import say
from rwojax.runtime import gpus

_MAX_PROCESSES = 1 << 16
_SILENCE_SECONDS = 60  # after which a process counts as dead
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_SLURM_VARIABLES = ("JOB_ID", "STEP_NODELIST", "NTASKS", "PROCID", "LOCALID")


def launch_settings(hosts: str) -> dict[str, Any]:
    """Return `jax.distributed.initialize`'s arguments for `slurm` or `HOST:PORT,COUNT,ID`.

    Both forms set `cluster_detection_method`, because JAX's automatic detection would query cloud
    metadata servers.
    """
    if hosts == "slurm":
        for name in _SLURM_VARIABLES:
            if f"SLURM_{name}" not in os.environ:
                raise InputError(f"--hosts slurm needs SLURM_{name}. Start the command with srun.")
        return {"cluster_detection_method": "slurm"}
    if not (parts := re.fullmatch(r"([^,\s]+):([^,:]+),([^,]+),([^,]+)", hosts)):
        raise InputError(
            f"--hosts takes slurm or HOST:PORT,COUNT,ID, such as node1:7777,2,0, not {hosts!r}."
        )
    address = f"{parts[1]}:{checked_number('The port in --hosts', parts[2], int, 1, 65535)}"
    count = checked_number("The count in --hosts", parts[3], int, 1, _MAX_PROCESSES)
    return {
        "cluster_detection_method": "deactivate",
        "coordinator_address": address,
        "coordinator_bind_address": address if parts[1] in _LOOPBACK else None,
        "num_processes": count,
        "process_id": checked_number("The id in --hosts", parts[4], int, 0, count - 1),
    }


@contextlib.contextmanager
def joined(hosts: str) -> Iterator[None]:
    """Join the other processes, before any use of JAX. Losing one of them ends this process."""
    arguments, view = launch_settings(hosts), gpus.View.here()
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(
        **arguments,
        heartbeat_timeout_seconds=_SILENCE_SECONDS,
        shutdown_timeout_seconds=_SILENCE_SECONDS,
    )
    try:
        _share_gpus(view)
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        # A failed collective raises either type. Only its text identifies such a ValueError.
        if isinstance(error, ValueError) and "Gloo" not in str(error):
            raise
        cause = str(error).partition("\n")[0][:300]
        say(f"Error: a step across the processes failed, so one may have died ({cause}).")
        say("Start them all again with --resume.")
        sys.stdout.flush()
        os._exit(1)  # an ordinary exit would wait for the lost process, and then abort


def _share_gpus(own: gpus.View) -> None:
    """Divide the visible GPUs among the processes.

    By default each process would claim every GPU, or under Slurm a GPU that it may not have.
    """
    # JAX's public collectives would start the GPUs, so ask through the coordinator's own store.
    store: Any = global_state.client
    count, process = global_state.num_processes, global_state.process_id
    store.key_value_set(f"rwojax/gpus/{process}", json.dumps(own))
    views = [
        gpus.View(*json.loads(store.blocking_key_value_get(key, 1000 * _SILENCE_SECONDS)))
        for key in (f"rwojax/gpus/{other}" for other in range(count))
    ]
    if own.gpus:
        # A process with no GPU of its own starts all GPUs, to learn whether JAX would use a GPU.
        taken = ",".join(map(str, gpus.share(views, process))) or "all"
        for vendor in ("cuda", "rocm"):
            jax.config.update(f"jax_{vendor}_visible_devices", taken)
    if (conflict := gpus.conflict(views)) and jax.default_backend() == "gpu":
        raise InputError(conflict)


def several() -> bool:
    return jax.distributed.is_initialized() and jax.process_count() > 1


def is_writer() -> bool:
    """Whether this is the one process that writes to the run folder and reports progress."""
    return not several() or jax.process_index() == 0


def largest(*numbers: int) -> list[int]:
    """The largest value that any process gives for each of `numbers`."""
    if not several():
        return list(numbers)
    return multihost_utils.process_allgather(np.array(numbers, np.int32)).max(axis=0).tolist()


def require_same(value: Any, complaint: str) -> None:
    """Refuse to go on unless `value` has the same `repr` in every process."""
    digest = zlib.crc32(repr(value).encode()) >> 1
    highest, negated_lowest = largest(digest, -digest)
    if highest != -negated_lowest:
        raise InputError(complaint)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Wait for every process to finish the block. If it fails in one, it fails in all."""
    try:
        yield
    except (InputError, OSError) as error:
        largest(1, isinstance(error, OSError))
        raise
    failed, by_system = largest(0, 0)
    if failed:
        kind = OSError if by_system else InputError
        raise kind("Another process of this run failed, and its message says why.")


def whole(array: Any) -> np.ndarray:
    """Return all of `array` as a NumPy array, gathering any shards that other processes hold."""
    if isinstance(array, jax.Array) and not (
        array.is_fully_addressable or array.is_fully_replicated
    ):
        return multihost_utils.process_allgather(array, tiled=True)
    return np.asarray(array)


def spread(array: Any, sharding: jax.sharding.Sharding) -> jax.Array:
    """A copy of `array`, which every process has, laid out over the devices."""
    copy = np.array(array)
    if sharding.is_fully_addressable:
        return jax.device_put(copy, sharding)
    return jax.make_array_from_callback(copy.shape, sharding, lambda part: copy[part], copy.dtype)

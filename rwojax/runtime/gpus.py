"""Which GPUs each process of a run takes. It must be settled before JAX starts them."""

import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rwojax.core.errors import InputError

# The driver's variables list the GPUs that a process sees. JAX's variables choose among those GPUs,
# by index from 0.
_DRIVER_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_JAX_LISTS = ("JAX_LOCAL_DEVICE_IDS", "JAX_CUDA_VISIBLE_DEVICES", "JAX_ROCM_VISIBLE_DEVICES")
_DEVICE_FILES = Path("/dev")


class View(NamedTuple):
    """The GPUs that one process may take."""

    machine: str
    gpus: dict[str, int]  # maps a name that is the same in every process to JAX's index here

    @staticmethod
    def here() -> "View":
        """Return the view of this process.

        A GPU list that the user set only narrows the view. The list does not assign GPUs to this
        process, because `srun` gives every task the same list.
        """
        names, chosen = _visible(), _listed(_JAX_LISTS)
        if not chosen or chosen == ["all"]:
            numbers = list(range(len(names)))
        elif all(map(str.isdecimal, chosen)):
            numbers = [int(number) for number in chosen]
        else:
            raise InputError(f"{' and '.join(_JAX_LISTS)} take numbers, such as 0,1, not {chosen}.")
        if names and max(numbers, default=0) >= len(names):
            raise InputError(
                f"JAX is told to take GPU {max(numbers)}, but this process sees only {len(names)}, "
                f"which count from 0. Check {' and '.join(_JAX_LISTS)}."
            )
        gpus = {names[number] if names else str(number): number for number in numbers}
        return View(socket.gethostname(), gpus)


def _listed(variables: Sequence[str]) -> list[str] | None:
    """The entries of the first of these `variables` that is set."""
    for variable in variables:
        if variable in os.environ:
            entries = map(str.strip, os.environ[variable].split(","))
            return [entry for entry in entries if entry not in ("", "-1", "NoDevFiles")]
    return None


def _visible() -> list[str]:
    """A name for each GPU that the driver shows this process.

    A cgroup hides the other GPUs and numbers the rest from 0 again, so "0" can mean a different GPU
    in each process. The device files that a process may open tell them apart.
    """
    files = [path.name for path in _DEVICE_FILES.glob("nvidia[0-9]*") if os.access(path, os.R_OK)]
    files.sort(key=lambda name: (len(name), name))
    listed = _listed(_DRIVER_LISTS)
    if listed is None:
        return files
    per_task = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # as 2 or h100:2
    if per_task == str(len(listed)):  # Slurm has given this task GPUs of its own
        return [f"{entry} of task {os.environ.get('SLURM_PROCID')}" for entry in listed]
    by_number = {str(number): name for number, name in enumerate(files)}
    return [by_number.get(entry, entry) for entry in listed]


def share(views: Sequence[View], process: int) -> list[int]:
    """Return JAX's indices of the GPUs for `process`. Shared GPUs are divided equally."""
    own, rivals = views[process], _rivals(views, process)
    each = len(own.gpus) // len(rivals)
    first = each * rivals.index(process)
    return [own.gpus[name] for name in sorted(own.gpus)[first : first + each]]


def _rivals(views: Sequence[View], process: int) -> list[int]:
    """Return `process`, and every other process that sees any of its GPUs."""
    own = views[process]
    return [
        index
        for index, view in enumerate(views)
        if index == process or (view.machine == own.machine and view.gpus.keys() & own.gpus.keys())
    ]


def conflict(views: Sequence[View]) -> str:
    """Return an error message if the GPUs cannot be divided among the processes, or else ""."""
    for process, view in enumerate(views):
        rivals = _rivals(views, process)
        if any(views[rival].gpus.keys() != view.gpus.keys() for rival in rivals):
            return (
                f"Processes on {view.machine} see some of the same GPUs, but not all. Give them "
                "the same CUDA_VISIBLE_DEVICES, or lists that do not overlap."
            )
        if view.gpus and len(rivals) > len(view.gpus):
            return (
                f"{len(rivals)} processes on {view.machine} see only {len(view.gpus)} "
                "GPU(s), and each needs its own. Start fewer there, or set JAX_PLATFORMS=cpu."
            )
    return ""

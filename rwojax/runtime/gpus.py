"""Which GPUs each process of a run takes. It must be settled before JAX starts them."""

import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_DEVICE_FILES = Path("/dev")


class View(NamedTuple):
    """What one process sees. JAX numbers these GPUs from 0, whatever their names."""

    machine: str
    gpus: list[str]

    @staticmethod
    def here() -> "View":
        listed = next((os.environ[name] for name in _LISTS if name in os.environ), None)
        if listed is None:
            gpus = sorted(path.name for path in _DEVICE_FILES.glob("nvidia[0-9]*"))
        else:
            gpus = [name for name in listed.split(",") if name not in ("", "-1", "NoDevFiles")]
        return View(socket.gethostname(), gpus)


def chosen_by_user() -> bool:
    return any(map(os.environ.get, ("JAX_LOCAL_DEVICE_IDS", "JAX_CUDA_VISIBLE_DEVICES")))


def slurm_share() -> list[int] | None:
    """All that this task sees if Slurm has bound it to its GPUs, and otherwise None.

    JAX would take the GPU with the task's number on its node. That suits tasks that see all of a
    node's GPUs, but a bound task sees only its own.
    """
    count = len(View.here().gpus)
    per_task = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # as 2 or h100:2
    bound = count == 1 or per_task == str(count)
    return list(range(count)) if count and bound and not chosen_by_user() else None


def share(views: Sequence[View], process: int) -> list[int]:
    """The GPUs of `process`: an equal part of those that it sees in common with others."""
    rivals = [index for index, view in enumerate(views) if view == views[process]]
    each = len(views[process].gpus) // len(rivals)
    first = each * rivals.index(process)
    return list(range(first, first + each))


def too_few(views: Sequence[View]) -> str:
    """A message if some processes would have to share a GPU, and otherwise nothing."""
    for process, view in enumerate(views):
        if view.gpus and not share(views, process):
            return (
                f"{views.count(view)} processes on {view.machine} see only {len(view.gpus)} "
                "GPU(s), and each needs its own. Start fewer there, or set JAX_PLATFORMS=cpu."
            )
    return ""

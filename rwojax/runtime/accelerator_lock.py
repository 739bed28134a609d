"""A lock that gives an accelerator to the first of several processes that share a folder.

A TPU serves only one process. Processes on one GPU take turns, and compete for its memory.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

import filelock
import jax

from rwojax.runtime.gpus import View


def keep_to_cpu() -> None:
    """Make JAX use only the CPU. Call this before JAX starts."""
    jax.config.update("jax_platforms", "cpu")


@contextlib.contextmanager
def accelerator_if_free(folder: Path) -> Iterator[bool]:
    """Hold this process's accelerators, or keep to the CPU if another process holds any.

    Yields whether it holds them. Processes that see different GPUs each hold their own.
    """
    view = View.here()
    with contextlib.ExitStack() as held:
        try:
            for name in view.gpus or ["any other"]:
                digest = hashlib.sha256(f"{view.machine}/{name}".encode()).hexdigest()[:16]
                path = folder.absolute() / f".accelerator-{digest}.lock"
                held.enter_context(filelock.FileLock(path, blocking=False))
            is_free = True
        except filelock.Timeout:
            held.close()
            keep_to_cpu()
            is_free = False
        yield is_free

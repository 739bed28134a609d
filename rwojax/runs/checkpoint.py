"""Orbax checkpoints of the whole training state, as plain arrays that any devices can take."""

import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rwojax.core.errors import InputError
from rwojax.runtime import distributed

FOLDER = "checkpoints"  # within a run folder

_KEPT = 2
_WRITTEN_MARK = "_CHECKPOINT_METADATA"


def named_leaves(state: Any, stored_names: Mapping[str, str]) -> dict[str, Any]:
    """The leaves by stored name, less the empty ones, which Orbax refuses."""
    leaves = jax.tree.leaves_with_path(state)
    return {_name(path, stored_names): leaf for path, leaf in leaves if leaf.size}


def _name(path: tuple, stored_names: Mapping[str, str]) -> str:
    """A leaf's path, with each part spelled as `stored_names` says. "" leaves a part out."""
    parts = (jax.tree_util.keystr((key,), simple=True) for key in path)
    return "-".join(filter(None, (stored_names.get(part, part) for part in parts)))


def _digest(arrays: dict[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # slow, and a new run does not need it before its first save

    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler())


def saved_steps(folder: Path) -> list[int]:
    """The steps with a checkpoint, in order. Orbax gives a folder its name once it is whole."""
    whole = (mark.parent.name for mark in folder.glob(f"*/{_WRITTEN_MARK}"))
    return sorted(int(name) for name in whole if name.isdecimal())


def save(folder: Path, step: int, state: Any, stored_names: Mapping[str, str]) -> None:
    """Save `state`, then remove old checkpoints and the remains of half-written ones.

    Every process of a run calls this. Orbax lets the first write, and holds the others back.
    """
    leaves = named_leaves(state, stored_names)
    arrays = {name: distributed.whole(leaf) for name, leaf in leaves.items()}
    with _checkpointer() as checkpointer:
        item = {"state": arrays, "sha256": _digest(arrays)}
        checkpointer.save(folder.absolute() / str(step), item, force=True)
    if not distributed.is_writer():
        return
    old = [folder / str(old) for old in saved_steps(folder)[:-_KEPT]]
    for path in (*old, *folder.glob("*.orbax-checkpoint-tmp*")):
        shutil.rmtree(path)


def restore(folder: Path, step: int, shapes: Any, stored_names: Mapping[str, str]) -> Any:
    """The state saved at `step`, on the host, checked against its digest and `shapes`."""
    path = folder.absolute() / str(step)

    def leaf_at(where: tuple, shape: jax.ShapeDtypeStruct) -> np.ndarray:
        name = _name(where, stored_names)
        leaf = np.asarray(item["state"][name]) if shape.size else np.zeros(shape.shape)
        if leaf.shape != shape.shape:
            raise ValueError(f"{name} does not fit the run's config")
        return leaf.astype(shape.dtype)

    try:
        with _checkpointer() as checkpointer:
            item = checkpointer.restore(path)
        if not np.array_equal(item["sha256"], _digest(item["state"])):
            raise ValueError("its checksum is wrong")
        return jax.tree.map_with_path(leaf_at, shapes)
    except Exception as error:  # Orbax and TensorStore raise many kinds, bare `Exception` too
        cause = (str(error) or type(error).__name__).splitlines()[0][:100]
        raise InputError(
            f"The checkpoint {folder / str(step)} is damaged ({cause}). "
            "Move it out of the run to resume from the one before."
        ) from error

"""Orbax checkpoints of the whole training state, as plain arrays that load on any devices."""

import asyncio
import contextlib
import errno
import hashlib
import logging
import os
import re
import shutil
import tempfile
import urllib.parse
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rwojax.core import migrations
from rwojax.core.errors import DiskError, InputError
from rwojax.core.files import writing
from rwojax.runtime import distributed

FOLDER = "checkpoints"  # within a run folder

_KEPT = 2
_WRITTEN_MARK = "_CHECKPOINT_METADATA"
_UNFINISHED = ".orbax-checkpoint-tmp"
_PLAIN_NAME = re.compile(r"(?!.*__lock)[\w .,=+-]+", re.ASCII)

Arrays = Mapping[str, np.ndarray]  # by stored name


def named_leaves(state: Any) -> dict[str, Any]:
    """Return the leaves of `state` by stored name, without empty arrays, which Orbax refuses."""
    leaves = jax.tree.leaves_with_path(state)
    return {_name(path): leaf for path, leaf in leaves if leaf.size}


def _name(path: tuple) -> str:
    """Return a leaf's stored name. An environment's leaf has one name under any wrappers."""
    parts = (jax.tree_util.keystr((key,), simple=True) for key in path)
    name = re.sub(r"^(rollout-env)(-inner)+", r"\1", "-".join(parts))
    return urllib.parse.quote(name, safe="")  # a user's network may have any keys


def _digest(arrays: Arrays) -> np.ndarray:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(name.encode() + np.asarray(arrays[name]).tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _is_plain(path: Path) -> bool:
    return all(map(_PLAIN_NAME.fullmatch, path.parts[1:]))


@contextlib.contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """Yield `folder`, or a link to it if its path has special characters.

    Orbax reads a path as a glob pattern, and TensorStore reads it as a key.
    """
    if _is_plain(folder := folder.resolve()):
        yield folder
        return
    place = Path(tempfile.gettempdir())
    with tempfile.TemporaryDirectory(dir=place if _is_plain(place) else "/tmp") as temporary:
        (link := Path(temporary, FOLDER)).symlink_to(folder)
        yield link


async def _each_to_its_end(work: Callable[..., Awaitable], *columns: Sequence) -> list:
    """Do `work` on each array by itself, and raise a failure only once all of them have ended."""
    calls = (work(*([item] for item in row)) for row in zip(*columns, strict=True))
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _array_handlers(ocp: Any) -> Any:
    """Return Orbax's handler of arrays, changed so that a failure abandons no read or write.

    Each abandoned one would print a traceback later, and hundreds of those bury the real cause.
    """

    class Patient(ocp.type_handlers.NumpyHandler):
        async def metadata(self, infos: Sequence) -> list:
            return [one for (one,) in await _each_to_its_end(super().metadata, infos)]

        async def deserialize(self, infos: Sequence, args: Sequence) -> list:
            return [one for (one,) in await _each_to_its_end(super().deserialize, infos, args)]

        async def _background_serialize(self, *columns: Sequence) -> None:
            await _each_to_its_end(super()._background_serialize, *columns)

    return ocp.type_handlers.create_type_handler_registry((np.ndarray, Patient()))


@contextlib.contextmanager
def _checkpointer() -> Iterator[Any]:
    """Yield Orbax, and a checkpointer that waits for no other process and logs no tracebacks."""
    import orbax.checkpoint as ocp  # slow to import, and not needed before a run's first save

    own = jax.process_index()
    alone = {"multiprocessing_options": ocp.options.MultiprocessingOptions(own, {own})}
    logger = logging.getLogger("absl")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        handler = ocp.PyTreeCheckpointHandler(type_handler_registry=_array_handlers(ocp), **alone)
        with ocp.Checkpointer(handler, **alone) as checkpointer:
            yield ocp, checkpointer
    finally:
        logger.setLevel(level)


def saved_steps(folder: Path) -> list[int]:
    """Return the steps that have a checkpoint, in order. Orbax names a folder once it is whole."""
    whole = (mark.parent.name for mark in folder.glob(f"*/{_WRITTEN_MARK}"))
    return sorted(int(name) for name in whole if name.isdecimal())


def save(folder: Path, step: int, state: Any) -> None:
    """Save `state`, and only then remove old checkpoints. Every process of a run calls this."""
    leaves = named_leaves(state)
    arrays = {name: distributed.whole(leaf) for name, leaf in leaves.items()}
    with distributed.together():
        if distributed.is_writer():
            try:
                version = np.array(migrations.VERSION)  # Orbax gives plain numbers another thread
                item = {"state": arrays, "sha256": _digest(arrays), "version": version}
                _write(folder / str(step), item)
                # rename first: a kill may cut rmtree short
                for old in saved_steps(folder)[:-_KEPT]:
                    (folder / str(old)).rename(folder / f"{old}{_UNFINISHED}-old")
            finally:
                for path in folder.glob(f"*{_UNFINISHED}*"):
                    shutil.rmtree(path, ignore_errors=True)


def _write(path: Path, item: Mapping[str, Any]) -> None:
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        try:
            with _plain_path(path.parent) as plain, _checkpointer() as (ocp, checkpointer):
                checkpointer.save(plain / path.name, args=ocp.args.PyTreeSave(item), force=True)
        except ValueError as error:  # as TensorStore reports any failure
            code = re.search(r"os_error_code='(\d+)'", str(error))
            number = int(code[1]) if code else errno.EIO
            cause = os.strerror(number) if code else _first_line(error)
            raise DiskError(number, cause, str(path)) from error


def _first_line(error: Exception) -> str:
    return (str(error) or type(error).__name__).splitlines()[0][:100]


def read(folder: Path, step: int) -> Arrays:
    """The arrays saved at `step`, on the host, checked against their digest."""
    with _plain_path(folder) as plain:
        try:
            with _checkpointer() as (ocp, checkpointer):
                item = checkpointer.restore(plain / str(step), args=ocp.args.PyTreeRestore())
            if not np.array_equal(item["sha256"], _digest(item["state"])):
                raise ValueError("its checksum is wrong")
        except MemoryError:
            raise
        except Exception as error:  # Orbax and TensorStore raise many kinds, bare `Exception` too
            raise InputError(
                f"The checkpoint {folder / str(step)} is damaged ({_first_line(error)})."
            ) from error
    version = item.get("version", migrations.UNVERSIONED_CHECKPOINT)
    return migrations.checkpoint_arrays(item["state"], int(version))


def as_state(arrays: Arrays, shapes: Any) -> Any:
    """`arrays` in the form of the tree `shapes`."""

    def leaf_at(where: tuple, shape: jax.ShapeDtypeStruct) -> np.ndarray:
        name = _name(where)
        leaf = arrays.get(name) if shape.size else np.zeros(shape.shape)
        if leaf is None or np.shape(leaf) != shape.shape:
            raise InputError(
                f"The checkpoint does not fit this run: it has no {name} of shape {shape.shape}. "
                "If the task or the target has changed, change it back or choose another --out."
            )
        return np.asarray(leaf).astype(shape.dtype)

    return jax.tree.map_with_path(leaf_at, shapes)


def set_aside_after(folder: Path, step: int) -> None:
    """Rename the damaged checkpoints after `step`, which would otherwise count as the newest."""
    for damaged in saved_steps(folder):
        if damaged > step:
            name = f"{damaged}.damaged"
            while (folder / name).exists():
                name += "-again"
            (folder / str(damaged)).rename(folder / name)

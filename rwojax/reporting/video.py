"""Writing an episode's frames to a video as they come, so that memory stays flat."""

import contextlib
import importlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from rwojax.core.errors import InputError, missing_extra
from rwojax.core.files import replacing

MAX_FRAME_RATE = 25
_CODECS = {".mp4": ("libx264", "yuv420p"), ".gif": ("gif", "rgb8")}


def check_video_path(path: Path) -> None:
    """Refuse, before any work, a video that could not be written."""
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"A video's name must end in .mp4 or .gif, unlike {path}.")
    if path.exists():
        raise InputError(f"{path} already exists. Choose another name, or delete it.")
    try:
        importlib.import_module("imageio_ffmpeg")
    except ImportError as error:
        raise missing_extra("A video", "video", error) from error
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.unlink()
    except OSError as error:
        raise InputError(f"Cannot write the video {path}: {error.strerror}.") from error


def frame_stride(steps_per_second: float) -> int:
    """Film every so many steps."""
    return math.ceil(steps_per_second / MAX_FRAME_RATE)


@contextlib.contextmanager
def video_writer(path: Path, steps_per_second: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a uint8 frame [H, W, 3]. The video plays in real time."""
    import imageio.v2 as imageio

    codec, pixel_format = _CODECS[path.suffix.lower()]
    rate = steps_per_second / frame_stride(steps_per_second)
    with (
        replacing(path.absolute()) as partial,
        imageio.get_writer(
            partial,
            format="FFMPEG",
            fps=rate,
            codec=codec,
            pixelformat=pixel_format,
            macro_block_size=2,
        ) as writer,
    ):
        yield writer.append_data

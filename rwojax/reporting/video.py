"""Writing an episode's frames to a video as they come, so that memory stays flat."""

import contextlib
import errno
import importlib
import math
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from rwojax.core.errors import DISK_FAULTS, DiskError, InputError, missing_extra
from rwojax.core.files import check_new, replacing

MAX_FRAME_RATE = 25
_CODECS = {
    ".mp4": "-f mp4 -vcodec libx264 -pix_fmt yuv420p -crf 25",
    ".gif": "-f gif -vcodec gif -pix_fmt rgb8",
}
_PIXEL_FORMATS = {1: "gray", 2: "ya8", 3: "rgb24", 4: "rgba"}  # by channels
_EVEN_SIDES = "scale=ceil(iw/2)*2:ceil(ih/2)*2"


def check_video_path(path: Path) -> None:
    """Refuse, before any work, a video that could not be written."""
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"A video's name must end in .mp4 or .gif, unlike {path}.")
    try:
        importlib.import_module("imageio_ffmpeg")
    except ImportError as error:
        raise missing_extra("A video", "video", error) from error
    check_new(path)


def frame_stride(steps_per_second: float) -> int:
    """Return the number of steps between two frames, to stay within `MAX_FRAME_RATE`."""
    return math.ceil(steps_per_second / MAX_FRAME_RATE)


@contextlib.contextmanager
def video_writer(path: Path, steps_per_second: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends a uint8 frame [H, W, 3]. The video plays in real time."""
    from imageio.core import image_as_uint

    rate = steps_per_second / frame_stride(steps_per_second)
    with replacing(path) as partial, contextlib.ExitStack() as stack:
        pipes: dict[tuple, Callable] = {}  # by the shape of a frame, which the first one sets

        def append(frame: np.ndarray) -> None:
            frame = np.atleast_3d(image_as_uint(frame, bitdepth=8))
            if not pipes:
                pipes[frame.shape] = stack.enter_context(_encoder(path, partial, frame.shape, rate))
            if frame.shape not in pipes:
                raise InputError("The target's frames differ in size, so they make no video.")
            pipes[frame.shape](frame.tobytes())

        yield append


@contextlib.contextmanager
def _encoder(path: Path, partial: Path, shape: tuple, rate: float) -> Iterator[Callable]:
    """Yield a function that sends bytes to ffmpeg. imageio's writer would hide ffmpeg's errors."""
    from imageio_ffmpeg import get_ffmpeg_exe

    height, width, channels = shape
    options = (
        f"-y -v error -xerror -f rawvideo -s {width}x{height} -pix_fmt {_PIXEL_FORMATS[channels]} "
        f"-r {rate} -i - -vf {_EVEN_SIDES} {_CODECS[path.suffix.lower()]}"
    )
    with subprocess.Popen(
        [get_ffmpeg_exe(), *options.split(), f"file:{partial}"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        restore_signals=False,  # so that a file-size limit gives a named error, and not a signal
        start_new_session=True,  # Ctrl-C is for this process
    ) as process:

        def finish() -> None:
            complaint = process.communicate()[1].decode(errors="replace").strip()
            if complaint or process.returncode:  # some versions exit with 0 after a failed write
                for number in DISK_FAULTS:
                    if os.strerror(number) in complaint:
                        raise DiskError(number, os.strerror(number), str(path))
                cause = complaint.partition("\n")[0] or f"exit code {process.returncode}"
                raise DiskError(errno.EIO, f"ffmpeg failed ({cause})", str(path))

        def send(frame: bytes) -> None:
            assert process.stdin
            try:
                process.stdin.write(frame)
            except BrokenPipeError:
                finish()
                raise

        try:
            yield send
            finish()
        finally:
            if process.returncode is None:
                process.kill()
                process.communicate()

"""Scalars for TensorBoard. Importing this is slow, so a run does it while its program loads."""

import contextlib
import socket
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from rwojax.core.files import writing


class TensorBoardLog:
    """A new event file in `folder`, which hides what earlier ones hold after `step`."""

    def __init__(self, folder: Path, step: int) -> None:
        # Not through a `SummaryWriter`, whose thread dies of a full disk and so hangs the run.
        self._path = folder / f"events.out.tfevents.{time.time():.6f}.{socket.gethostname()}"
        with writing(self._path):
            folder.mkdir(exist_ok=True)
            self._writer = RecordWriter(str(self._path.absolute()))
        self._add_event(step + 1, file_version="brain.Event:2")
        self._add_event(step + 1, session_log=SessionLog(status=SessionLog.START))

    def _add_event(self, step: int, **content: Any) -> None:
        self._writer.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())

    def append(self, step: int, metrics: Mapping[str, float]) -> None:
        with writing(self._path):
            for name, value in metrics.items():
                self._add_event(step, summary=scalar(name, value))
            self._writer.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # all is written, unless `append` has already failed
            self._writer.close()

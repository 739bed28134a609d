"""A run's metrics, as JSON Lines and for TensorBoard."""

import contextlib
import json
import socket
import time
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import scalar

from rwojax.core.files import replacing, writing
from rwojax.core.json_text import json_text

METRICS_FILE = "metrics.jsonl"


def read_rows(folder: Path) -> list[dict]:
    """Every whole row. A kill can leave the last one cut short."""
    path, rows = folder / METRICS_FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and row.get("step") is not None:
            rows.append({name: value for name, value in row.items() if value is not None})
    return rows


class MetricsLog:
    """Appends rows. It first drops those after `step`, since a resumed run makes them again."""

    def __init__(self, folder: Path, step: int) -> None:
        self._path = folder / METRICS_FILE
        kept = [row for row in read_rows(folder) if row["step"] <= step]
        with replacing(self._path) as partial:
            partial.write_text("".join(json_text(row) + "\n" for row in kept))
        self.seconds_before: float = kept[-1].get("seconds", 0.0) if kept else 0.0
        # Not through a `SummaryWriter`, whose thread dies of a full disk and so hangs the run.
        name = f"events.out.tfevents.{time.time():.6f}.{socket.gethostname()}"
        self._board_path = folder / "tensorboard" / name
        with writing(self._board_path):
            self._board_path.parent.mkdir(exist_ok=True)
            self._board = RecordWriter(str(self._board_path.absolute()))
        self._add_event(step + 1, file_version="brain.Event:2")
        self._add_event(step + 1, session_log=SessionLog(status=SessionLog.START))  # drops the rest

    def _add_event(self, step: int, **content: Any) -> None:
        self._board.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())

    def append(self, step: int, metrics: dict[str, float]) -> None:
        with writing(self._path), self._path.open("a") as file:
            file.write(json_text({"step": step, **metrics}) + "\n")
        with writing(self._board_path):
            for name, value in metrics.items():
                self._add_event(step, summary=scalar(name, value))
            self._board.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # all is written, unless `append` has already failed
            self._board.close()

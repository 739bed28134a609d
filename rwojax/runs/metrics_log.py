"""A run's metrics, as JSON Lines and for TensorBoard."""

import json
from pathlib import Path
from typing import Any

from rwojax.core.files import replacing, writing
from rwojax.core.json_text import json_text

METRICS_FILE = "metrics.jsonl"


def read_rows(folder: Path) -> list[dict]:
    """Return every complete row of the metrics. A kill can leave the last row cut short."""
    path, rows = folder / METRICS_FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and row.get("step") is not None:
            rows.append({name: value for name, value in row.items() if value is not None})
    return rows


def board_class() -> Any:
    """Import and return `TensorBoardLog`. A run calls this early, while it waits for XLA."""
    from rwojax.runs.tensorboard_log import TensorBoardLog

    return TensorBoardLog


class MetricsLog:
    """Appends rows of metrics. It first drops the rows after `step`, which a resumed run redoes."""

    def __init__(self, folder: Path, step: int) -> None:
        self._path = folder / METRICS_FILE
        kept = [row for row in read_rows(folder) if row["step"] <= step]
        with replacing(self._path) as partial:
            partial.write_text("".join(json_text(row) + "\n" for row in kept))
        self.seconds_before: float = kept[-1].get("seconds", 0.0) if kept else 0.0
        self._board = board_class()(folder / "tensorboard", step)

    def append(self, step: int, metrics: dict[str, float]) -> None:
        with writing(self._path), self._path.open("a") as file:
            file.write(json_text({"step": step, **metrics}) + "\n")
        self._board.append(step, metrics)

    def close(self) -> None:
        self._board.close()

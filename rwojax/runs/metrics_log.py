"""A run's metrics, as JSON Lines and for TensorBoard."""

import json
from pathlib import Path

from tensorboardX import SummaryWriter

from rwojax.core.files import replacing

METRICS_FILE = "metrics.jsonl"


def read_rows(folder: Path) -> list[dict]:
    """Every whole row. A kill can leave the last one cut short."""
    path, rows = folder / METRICS_FILE, []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and "step" in row:
            rows.append(row)
    return rows


class MetricsLog:
    """Appends rows. It first drops those after `step`, since a resumed run makes them again."""

    def __init__(self, folder: Path, step: int) -> None:
        self._path = folder / METRICS_FILE
        kept = [row for row in read_rows(folder) if row["step"] <= step]
        with replacing(self._path) as partial:
            partial.write_text("".join(json.dumps(row) + "\n" for row in kept))
        self.seconds_before: float = kept[-1].get("seconds", 0.0) if kept else 0.0
        self._board = SummaryWriter(str(folder.absolute() / "tensorboard"), purge_step=step + 1)

    def append(self, step: int, metrics: dict[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, **metrics}) + "\n")
        for name, value in metrics.items():
            self._board.add_scalar(name, value, step)
        self._board.flush()

    def close(self) -> None:
        self._board.close()

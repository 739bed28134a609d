"""The log of a tuning: a CSV file that gains a line with each reading."""

import csv
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rwojax.core.errors import InputError, unwritable
from rwojax.core.files import writing

MAX_BYTES = 1 << 30


def _columns(axes: int) -> list[str]:
    return [*(f"x{axis}" for axis in range(axes)), "reading"]


def rows_of(path: Path, axes: int) -> Iterator[tuple[int, np.ndarray, float]]:
    """The line's number, the setting [A] and the reading, for each reading in a log."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than a log's limit of 1 GiB.")
        lines = list(csv.reader(path.read_text("utf-8-sig").splitlines()))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path} as CSV in UTF-8: {error}") from error
    rows = [(number, cells) for number, cells in enumerate(lines, 1) if "".join(cells).strip()]
    columns = _columns(axes)
    if rows and [cell.strip().lower() for cell in rows[0][1]] != columns:
        raise InputError(
            f"{path} is not a log of {axes} knobs. Its first line must be {','.join(columns)}, "
            f"with commas, and not {','.join(rows[0][1]):.80}"
        )
    for number, cells in rows[1:]:
        try:
            setting = np.array(cells[:-1], float).reshape(axes)
            reading = float(cells[-1]) if cells[-1].strip() else math.nan
        except ValueError as error:
            raise InputError(
                f"Line {number} of {path} must have {axes + 1} numbers. Mend it, or delete it."
            ) from error
        yield number, setting, reading


class Log:
    """It only ever appends. Each line has left the process before the next setting is asked for."""

    def __init__(self, path: Path, axes: int) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        except OSError as error:
            raise unwritable(path, error) from error
        self._file.seek(0)
        earlier = self._file.read()
        if not earlier.strip():
            self._append(",".join(_columns(axes)))
        elif not earlier.endswith(b"\n"):
            self._append("")

    def add(self, setting: np.ndarray, reading: float) -> None:
        self._append(",".join(map(repr, [*setting.tolist(), reading])))

    def _append(self, line: str) -> None:
        with writing(self._path):
            self._file.write((line + os.linesep).encode())

    def close(self) -> None:
        self._file.close()

"""The log of a tuning run: a CSV file that gains a line with each reading.

The first line is a comment that holds the tuner's arguments. The second line names the columns.
"""

import csv
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rwojax.core.errors import InputError, unwritable
from rwojax.core.files import writing
from rwojax.tuner.tuner import Tuner

MAX_BYTES = 1 << 30

_COMMENT = "# tuner"


def _arguments_of(tuner: Tuner) -> dict[str, str]:
    """Return a new tuner's arguments as text without commas, so that a spreadsheet keeps them."""
    knobs = tuner.knobs
    ranges = zip(knobs.low.tolist(), knobs.high.tolist(), strict=True)
    return {
        "bounds": " ".join(f"{low}..{high}" for low, high in ranges),
        "start": " ".join(map(str, tuner.ask().tolist())),
        "max_step": " ".join(map(str, knobs.max_step.tolist())),
        "minimise": str(tuner.minimise).lower(),
        "seed": str(tuner.seed),
        "policy": tuner.policy_name,
    }


class Log:
    """An append-only log. Each line is flushed before the tuner is asked for the next setting."""

    def __init__(self, path: Path, tuner: Tuner, resume: bool) -> None:
        self._path, self._arguments, self._is_empty = path, _arguments_of(tuner), not resume
        self._columns = [*(f"x{axis}" for axis in range(len(tuner.knobs.low))), "reading"]
        if resume and not path.exists():  # a new run would jump back to the start
            raise InputError(f"There is no log at {path} to resume from.")
        if not resume and os.path.lexists(path):
            raise InputError(f"{path} already exists. Resume from it, or choose another name.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("r+b" if resume else "xb")
        except OSError as error:
            raise unwritable(path, error) from error
        self._lock()
        if not resume:
            self._append(_COMMENT, *map("=".join, self._arguments.items()))
            self._append(*self._columns)

    def _lock(self) -> None:
        """Lock the file, because two runs on one log would drive the same knobs.

        This uses `fcntl`, because `filelock` would add a dependency to tuning.
        """
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                self._file.close()
                raise InputError(f"Another run is still tuning with {self._path}.") from error

    def earlier(self) -> Iterator[tuple[int, np.ndarray, float]]:
        """Yield the line number, the setting [A] and the reading of each logged reading."""
        path, rows, columns = self._path, self._rows(), self._columns
        if rows and rows[0][1][0] == _COMMENT:
            self._require_same(dict(cell.partition("=")[::2] for cell in rows.pop(0)[1]))
        if (header := rows[0][1] if rows else []) != columns:
            raise InputError(
                f"{path} is not a log of {len(columns) - 1} knobs. Its header must be "
                f"{','.join(columns)}, with commas, and not {','.join(header)!r:.80}."
            )
        for number, cells in rows[1:]:
            try:
                setting = np.array(cells[:-1], float).reshape(len(columns) - 1)
                reading = float(cells[-1]) if cells[-1] else math.nan
            except ValueError as error:
                raise InputError(
                    f"Line {number} of {path} must have {len(columns)} numbers. Mend or delete it."
                ) from error
            yield number, setting, reading

    def _rows(self) -> list[tuple[int, list[str]]]:
        """Return the line number and the cells of each line that is not blank."""
        try:
            if self._path.stat().st_size > MAX_BYTES:
                raise InputError(f"{self._path} is larger than a log's limit of 1 GiB.")
            text = self._file.read().decode("utf-8-sig")
            lines = [
                [cell.strip().lower() for cell in row] for row in csv.reader(text.splitlines())
            ]
        except (OSError, UnicodeError, csv.Error) as error:
            raise InputError(f"Cannot read {self._path} as CSV in UTF-8: {error}") from error
        if text and not text.endswith(("\n", "\r")):
            raise InputError(
                f"The last line of {self._path} has no line break, so its reading may have been "
                "cut short. Delete that line, or add the break if the line is whole."
            )
        return [(number, cells) for number, cells in enumerate(lines, 1) if any(cells)]

    def _require_same(self, logged: dict[str, str]) -> None:
        """Refuse changed arguments, which could cause an unsafe step or reverse the search."""
        for name, now in self._arguments.items():
            if logged.get(name, now) != now:
                raise InputError(
                    f"{self._path} was begun with {name} {logged[name]}, and this run has {now}. "
                    "Give the same arguments. To change one, delete the log's first line."
                )

    def add(self, setting: np.ndarray, reading: float) -> None:
        self._is_empty = False
        self._append(*map(repr, [*setting.tolist(), reading]))

    def _append(self, *cells: str) -> None:
        with writing(self._path):
            self._file.write((",".join(cells) + os.linesep).encode())
            self._file.flush()

    def close(self) -> None:
        """Close the file. Delete a new log with no readings, so the command can be repeated."""
        self._file.close()
        if self._is_empty:
            self._path.unlink()

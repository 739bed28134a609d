"""Progress on stderr: a live bar in a terminal, and plain lines when piped."""

import datetime
import sys
import time
from typing import Self

from rich import progress
from rich.console import Console

from rwojax.reporting.streams import forgiving
from rwojax.reporting.tables import figure

_SECONDS_BETWEEN_LINES = 5.0


def say(message: str) -> None:
    print(message, file=forgiving(sys.stderr), flush=True)


class Progress:
    """Shows `label`, a count from `done` up to `total` of `unit`, the rate and the time left."""

    def __init__(
        self, total: int, unit: str, done: int = 0, shown: bool = True, label: str = ""
    ) -> None:
        self._label = label
        self._total, self._unit, self._first, self._shown = total, unit, done, shown
        self._started = self._last_line = time.monotonic()
        stream = forgiving(sys.stderr)
        self._live = shown and stream.isatty()
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=None),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(file=stream),
            disable=not self._live,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=total, completed=done)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._bar.stop()

    def update(self, done: int, score: float | None) -> None:
        now = time.monotonic()
        rate = (done - self._first) / max(now - self._started, 1e-9)
        left = datetime.timedelta(seconds=round((self._total - done) / rate))
        parts = [
            f"{self._label}{done:,}/{self._total:,}",
            "return -" if score is None else f"return {figure(score, 1)}",
            f"{rate:,.{0 if rate >= 10 else 1}f} {self._unit}/s",
            f"{left} left",
        ]
        if self._live:
            self._bar.update(self._task, completed=done, description="  ".join(parts))
        elif self._shown and (
            done == self._total or now - self._last_line >= _SECONDS_BETWEEN_LINES
        ):
            self._last_line = now
            say("  ".join(parts))

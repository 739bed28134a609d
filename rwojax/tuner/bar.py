"""A progress bar that needs no library, since tuning must run with NumPy alone."""

import sys
import time

from rwojax.reporting.streams import forgiving

_WIDTH = 30
_SECONDS_IN_TERMINAL, _SECONDS_WHEN_PIPED = 0.1, 5.0  # between two drawings


class Bar:
    """A bar that is redrawn in place in a terminal, and printed line by line elsewhere."""

    def __init__(self, total: int, shown: bool) -> None:
        self._total, self._shown, self._stream = total, shown, forgiving(sys.stderr)
        self._live, self._drawn_at, self._text = self._stream.isatty(), time.monotonic(), ""

    def update(self, done: int, reading: float) -> None:
        bar = "#" * (_WIDTH * done // self._total)
        self._text = f"[{bar:<{_WIDTH}}] {done:,}/{self._total:,}  reading {reading:<12.6g}"
        interval = _SECONDS_IN_TERMINAL if self._live else _SECONDS_WHEN_PIPED
        if done < self._total and time.monotonic() - self._drawn_at >= interval:
            self._draw("\r" if self._live else "\n")

    def close(self) -> None:
        self._draw("\n")

    def _draw(self, end: str) -> None:
        self._drawn_at = time.monotonic()
        if self._shown and self._text:
            print(self._text, end=end, file=self._stream, flush=True)

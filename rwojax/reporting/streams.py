"""Standard output and error, which may be closed at any time without harm to the work."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, TextIO

_NO_READER = (errno.EPIPE, errno.EIO, errno.EBADF)  # a pipe, a terminal, a closed descriptor


class _Forgiving:
    """A stream that drops what it cannot write, and notes whether its reader has `gone`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self.gone = stream, False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.gone |= error.errno in _NO_READER
        except ValueError:
            if not self._stream.closed:
                raise
            self.gone = True

    def write(self, text: str) -> int:
        with self._trying():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._trying():
            self._stream.flush()

    def isatty(self) -> bool:
        with self._trying():
            return self._stream.isatty()
        return False


def forgiving(stream: Any) -> Any:
    """Wrap `stream` so that no write fails. `stream` may be None, as under `pythonw`."""
    return stream if isinstance(stream, _Forgiving) else _Forgiving(stream or io.StringIO())


@contextlib.contextmanager
def forgiving_output() -> Iterator[Callable[[], bool]]:
    """Let no `print` fail, not even a simulator's. Yields a test of whether a reader has gone."""
    with (
        contextlib.redirect_stdout(forgiving(sys.stdout)) as output,
        contextlib.redirect_stderr(forgiving(sys.stderr)) as errors,
    ):
        yield lambda: output.gone or errors.gone


@contextlib.contextmanager
def standard_streams() -> Iterator[None]:
    """Make sure that the standard streams are open at the start, and cannot fail at the exit."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # otherwise the next file opened would get this descriptor
            _discard(number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", errors="replace"))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a folder's name need not be valid UTF-8
        sys.stdout.reconfigure(errors="surrogateescape")
    streams = sys.stdout, sys.stderr
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # Python would try again, and change the exit code to 120
                _discard(stream.fileno())


def _discard(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)

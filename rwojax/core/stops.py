"""Ctrl-C, SIGTERM and a closed terminal, turned into a stop that can clean up."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

_REPEATABLE = signal.SIGINT, signal.SIGTERM  # a second one acts at once
_deferred: list[list[int]] = []  # the signals that each open `deferred` block has received


class Interrupted(KeyboardInterrupt):
    """A signal has asked for a stop. Nothing has been saved yet."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextlib.contextmanager
def _handled(handler: Callable, wanted: Callable[[int, Any], bool]) -> Iterator[dict[int, Any]]:
    """Give `handler` each signal that is `wanted`, and yield the handlers that they had."""
    numbers: list[int] = [*_REPEATABLE, *([signal.SIGHUP] if hasattr(signal, "SIGHUP") else [])]
    previous: dict[int, Any] = {}
    for number in numbers if threading.current_thread() is threading.main_thread() else ():
        if wanted(number, old := signal.getsignal(number) or signal.SIG_DFL):
            previous[number] = old
    try:
        for number in previous:
            signal.signal(number, handler)
        yield previous
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


@contextlib.contextmanager
def raising() -> Iterator[None]:
    """A signal that would kill the process raises `Interrupted`, so that instruments are closed."""

    def stop(number: int, frame: Any) -> None:
        if number not in _REPEATABLE:  # closing a terminal sends two
            signal.signal(number, signal.SIG_IGN)
        raise Interrupted(number)

    with _handled(stop, lambda _, old: old == signal.SIG_DFL):
        yield


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Yield a list that receives the signals. A second Ctrl-C or SIGTERM acts as usual."""
    received: list[int] = []

    def note(number: int, frame: Any) -> None:
        received.append(number)
        for each in _REPEATABLE if number in _REPEATABLE else ():
            signal.signal(each, previous[each])

    # `nohup` has SIGHUP ignored, and it stays so.
    with _handled(
        note, lambda number, old: number in _REPEATABLE or old != signal.SIG_IGN
    ) as previous:
        _deferred.append(received)
        try:
            yield received
        finally:
            _deferred.pop()


def raise_if_pending() -> None:
    """For work that must not wait until its `deferred` block looks, as an instrument must not."""
    for received in _deferred:
        if received:
            raise Interrupted(received[0])


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Let the block end before the first signal acts."""
    with deferred() as received:
        yield
    if received:
        signal.raise_signal(received[0])

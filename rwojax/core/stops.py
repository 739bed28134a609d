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
    """Install `handler` for each signal that is `wanted`, and yield the previous handlers."""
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
    """Turn a signal that would kill the process into `Interrupted`, so that instruments close."""

    def stop(number: int, frame: Any) -> None:
        if number not in _REPEATABLE:  # closing a terminal sends SIGHUP twice
            signal.signal(number, signal.SIG_IGN)
        raise Interrupted(number)

    with _handled(stop, lambda _, old: old == signal.SIG_DFL):
        yield


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Collect signals in the yielded list. A second Ctrl-C or SIGTERM acts at once, as usual."""
    received: list[int] = []

    def note(number: int, frame: Any) -> None:
        received.append(number)
        for each in _REPEATABLE if number in _REPEATABLE else ():
            signal.signal(each, previous[each])

    # Under `nohup`, SIGHUP is ignored, and must stay ignored.
    with _handled(
        note, lambda number, old: number in _REPEATABLE or old != signal.SIG_IGN
    ) as previous:
        _deferred.append(received)
        try:
            yield received
        finally:
            _deferred.pop()


def raise_if_pending() -> None:
    """Raise `Interrupted` now if a `deferred` block has collected a signal.

    This is for work that must stop before the block next checks, such as stepping an instrument.
    """
    for received in _deferred:
        if received:
            raise Interrupted(received[0])


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Delay the first signal until the block has ended."""
    with deferred() as received:
        yield
    if received:
        signal.raise_signal(received[0])

"""An ask-and-tell interface for an optimiser that expects to call its objective itself."""

import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any


class _Abandoned(BaseException):
    """Unwinds the search. This is not an `Exception`, because the search might catch that."""


class Conversation:
    """Runs `search(objective)`, which never returns, in a thread that waits for each value.

    Only one of the two threads runs at a time. The search ends when this object is dropped.
    """

    def __init__(self, search: Callable[[Callable[[Any], float]], object]) -> None:
        self._points: queue.SimpleQueue = queue.SimpleQueue()
        self._values: queue.SimpleQueue = queue.SimpleQueue()
        arguments = search, self._points, self._values
        threading.Thread(target=_serve, args=arguments, daemon=True).start()
        weakref.finalize(self, self._values.put, None)
        self.point = self._next_point()  # the point whose value the search is waiting for

    def tell(self, value: float) -> None:
        self._values.put(value)
        self.point = self._next_point()

    def _next_point(self) -> Any:
        if isinstance(point := self._points.get(), Exception):
            raise point
        return point


def _serve(search: Callable, points: queue.SimpleQueue, values: queue.SimpleQueue) -> None:
    def objective(point: Any) -> float:
        points.put(point)
        if (value := values.get()) is None:
            raise _Abandoned
        return value

    try:
        search(objective)
    except _Abandoned:
        pass
    except Exception as error:  # for the thread that is waiting
        points.put(error)

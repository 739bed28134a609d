"""What all workers share. It uses the standard library alone, since peers import it too."""

import json
import sys
import time
from collections.abc import Callable
from importlib import metadata
from typing import Any


def serve(measure: Callable[..., dict[str, Any]]) -> None:
    """Call `measure` with the JSON in the first argument, and print its result on the last line."""
    print("\n" + json.dumps(measure(**json.loads(sys.argv[1]))))


def versions(*packages: str) -> dict[str, str]:
    return {package: metadata.version(package) for package in packages}


def time_rounds(work: Callable[[], float], rounds: int, least_seconds: float = 0) -> list[float]:
    """Units a second in each round, after one call to warm up.

    `work` waits for its device and returns the units it did. A round repeats it for
    `least_seconds`.
    """
    work()
    rates = []
    for _ in range(rounds):
        started, units = time.perf_counter(), work()
        while time.perf_counter() - started < least_seconds:
            units += work()
        rates.append(units / (time.perf_counter() - started))
    return rates

"""What all workers share. It uses the standard library alone, since peers import it too."""

import json
import math
import sys
import time
from collections.abc import Callable
from importlib import metadata
from typing import Any

_CHUNKS = 20  # in a whole run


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


def chunk_updates(config: dict[str, Any]) -> int:
    """The updates in one timed round of a peer's training: as many as in a chunk of ours."""
    return math.ceil(config["steps"] / (config["envs"] * config["window"]) / _CHUNKS)


def time_training(
    train_chunk: Callable[[], float], config: dict[str, Any], rounds: int | None
) -> dict[str, Any]:
    """`train_chunk` returns the mean reward of its steps. With no `rounds`, train to the end."""
    steps = chunk_updates(config) * config["envs"] * config["window"]
    curve: list[tuple[int, float]] = []

    def advance() -> int:
        curve.append(((len(curve) + 1) * steps, train_chunk()))
        return steps

    return {"rates": time_rounds(advance, rounds or config["steps"] // steps - 1), "curve": curve}

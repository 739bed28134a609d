"""Measure the FLOPs a second of large float32 matrix products, with every device at work."""

from typing import Any

import jax
import numpy as np

from benchmarks.workers.timing import serve, time_rounds
from rwojax.runtime.devices import all_devices


def _rates(side: int, devices: list[jax.Device], rounds: int) -> list[float]:
    matrix = np.random.default_rng(0).standard_normal((side, side), np.float32)
    copies = [jax.device_put(matrix, device) for device in devices]
    square = jax.jit(lambda matrix: jax.numpy.matmul(matrix, matrix, precision="highest"))

    def multiply() -> int:
        jax.block_until_ready([square(copy) for copy in copies])
        return 2 * side**3 * len(devices)

    return time_rounds(multiply, rounds, least_seconds=0.15)


def measure(sides: list[int], rounds: int) -> dict[str, Any]:
    devices = all_devices()
    # One CPU device can use every core through XLA's threads, and may do better that way.
    counts = {1, len(devices)} if devices[0].platform == "cpu" else {len(devices)}
    return {
        "by_setting": {
            f"side {side:,} on {count} device(s)": {"rates": _rates(side, devices[:count], rounds)}
            for side in sides
            for count in sorted(counts)
        }
    }


if __name__ == "__main__":
    serve(measure)

"""Describe the devices that rwojax would train on."""

from typing import Any

from benchmarks.workers.timing import serve
from rwojax.reporting import machine
from rwojax.runtime.devices import all_devices


def measure() -> dict[str, Any]:
    devices = all_devices()
    return {"platform": devices[0].platform, **machine.hardware(devices)}


if __name__ == "__main__":
    serve(measure)

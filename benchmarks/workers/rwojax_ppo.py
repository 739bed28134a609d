"""Time the trainer that `rwo train` runs, and follow its reward."""

import time
from typing import Any

from benchmarks.workers.timing import serve, time_rounds
from rwojax.reporting import machine
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer


def measure(workload: dict[str, Any], rounds: int | None) -> dict[str, Any]:
    """A round is one of the trainer's chunks. With no `rounds`, it trains to the end."""
    config = config_for(workload)
    trainer = Trainer(config)
    started = time.perf_counter()
    state = trainer.init()
    trainer.compile()
    compile_seconds = time.perf_counter() - started
    curve = []

    def advance() -> int:
        nonlocal state
        before = trainer.steps_done(state)
        state, metrics = trainer.advance(state)
        curve.append((trainer.steps_done(state), metrics["reward"]))
        return curve[-1][0] - before

    rates = time_rounds(advance, rounds or config.updates // trainer.chunk_updates - 1)
    # An accelerator's own memory is what runs out. CPU devices report none.
    on_devices = [(each.memory_stats() or {}).get("peak_bytes_in_use") for each in trainer.devices]
    device_mb = sum(peak or 0 for peak in on_devices) / 2**20
    return {
        "rates": rates,
        "devices": len(trainer.devices),
        "compile_seconds": compile_seconds,
        "curve": curve,
        "peak_memory_mb": device_mb or machine.peak_memory_mb(),
    }


if __name__ == "__main__":
    serve(measure)

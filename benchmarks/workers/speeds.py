"""Time the trainer on several workloads, one at a time, once all of them have compiled."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from benchmarks import kernels
from benchmarks.workers.timing import serve, time_rounds
from rwojax.runtime.memory import size_of, used_by
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

_ROUNDS = 5
_KERNELS_KEPT = 12


def _or_failure(measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """A size that does not fit, or a profiler that is missing, must not lose the other figures."""
    try:
        return measure()
    except Exception as error:
        return {"failed": f"{type(error).__name__}: {error}".splitlines()[0][:200]}


def _timed(trainer: Trainer, compiled: Future, profiled: bool) -> dict[str, Any]:
    compiled.result()
    state = trainer.init()
    held = size_of(state.learner) + size_of(state.rollout) / len(trainer.devices)

    def advance() -> int:
        nonlocal state
        state, _ = trainer.advance(state)
        return trainer.chunk_updates * trainer.config.batch_size

    def profile() -> dict[str, Any]:
        return {"kernels": kernels.largest(kernels.traced(trainer, state))[:_KERNELS_KEPT]}

    found = {
        "rates": time_rounds(advance, _ROUNDS),
        "memory_mb": (held + used_by(trainer.compiled)) / 2**20,
    }
    return found | ({"profile": _or_failure(profile)} if profiled else {})


def measure(workloads: dict[str, dict[str, Any]], profiled: str = "") -> dict[str, Any]:
    """Each needs 20 updates or more. The one named `profiled` is traced too."""
    trainers = {name: Trainer(config_for(workload)) for name, workload in workloads.items()}
    with ThreadPoolExecutor(len(trainers)) as pool:
        compiled = {
            name: pool.submit(each.compile, each.lower()) for name, each in trainers.items()
        }
    return {
        name: _or_failure(partial(_timed, trainer, compiled[name], name == profiled))
        for name, trainer in trainers.items()
    }


if __name__ == "__main__":
    serve(measure)

"""What the report measures. One process at a time has the accelerator.

Compiling takes most of the time, so a process that times several programs compiles them together.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.figures import Measurement
from benchmarks.session import Session, peer_config
from benchmarks.stopwatch import watch_training
from rwojax.config.sizes import ACCELERATOR_ENVS

# XLA makes CUDA graphs by default, but not of loops.
GRAPH_FLAGS = (
    "--xla_gpu_enable_command_buffer=+WHILE --xla_gpu_command_buffer_unroll_loops=true "
    "--xla_gpu_graph_min_graph_size=1"
)
_COMPARED_UPDATES = 3
_TIMED_UPDATES = 200  # a chunk is a twentieth of them


@dataclasses.dataclass
class Parts:
    """A quick `session` is a rehearsal: the same code and form, at sizes that suit a CPU."""

    session: Session

    def _car(self, envs: int = ACCELERATOR_ENVS, updates: int = 0) -> dict[str, Any]:
        """The settings of the car's large recipe, whole or for so many `updates`."""
        if self.session.quick:
            sizes = {"envs": envs // 64, "window": 4, "minibatches": 2}
            return sizes | {"steps": 4 * envs // 64 * (updates or 20), "form": "accelerator"}
        return {"envs": envs} | ({"steps": updates * envs * 16, "window": 16} if updates else {})

    def _timed_car(self, envs: int = ACCELERATOR_ENVS) -> dict[str, Any]:
        return {"task": "car", **self._car(envs, _TIMED_UPDATES)}

    def _whole_run(self, cache: Any, **settings: Any) -> Measurement:
        return watch_training(self.session, "car", cache, lambda row: False, self._car() | settings)

    def agreement(self) -> Measurement:
        """Adam is the finer test, since SOAP takes full steps in directions of mere rounding."""
        settings = {"task": "car", "optimiser": "adam", **self._car()}
        return self.session.measure("agreement", settings=settings, updates=_COMPARED_UPDATES)

    def starts(self) -> Measurement:
        cache = self.session.new_folder()
        return {"cold": self._whole_run(cache), "warm": self._whole_run(cache)}

    def speed(self) -> Measurement:
        sizes = (1024, ACCELERATOR_ENVS) + (() if self.session.quick else (16_384, 65_536))
        workloads = {str(envs): self._timed_car(envs) for envs in sizes}
        return self.session.measure("speeds", workloads=workloads, profiled=str(ACCELERATOR_ENVS))

    def flax(self) -> Measurement:
        """The reference workload, and the same with thousands of environments."""
        usual = self.session.workload
        wider = ACCELERATOR_ENVS // usual["envs"]
        workloads = {str(usual["envs"]): usual}
        if not self.session.quick:
            wide = {"envs": ACCELERATOR_ENVS, "steps": wider * usual["steps"]}
            workloads[str(ACCELERATOR_ENVS)] = usual | wide
        in_form = {name: each | {"form": "accelerator"} for name, each in workloads.items()}
        peer = partial(self.session.measure, "flax_ppo", rounds=self.session.rounds)
        return {
            "ours": self.session.measure("speeds", workloads=in_form),
            "peer": {
                name: peer(config=peer_config(workload)) for name, workload in workloads.items()
            },
        }

    def graphs(self) -> Measurement:
        if self.session.hardware["platform"] == "tpu":
            return {"skipped": "these flags are for a GPU"}
        workloads = {str(ACCELERATOR_ENVS): self._timed_car()}
        return self.session.measure("speeds", workloads=workloads, xla_flags=GRAPH_FLAGS)

    def tf32(self) -> Measurement:
        """A whole run, since a lower precision may cost score as well as save time."""
        return self._whole_run(self.session.new_folder(), matmul_precision="default")


# The most needed come first, in case the time runs out.
PARTS: dict[str, Callable[[Parts], Measurement]] = {
    part.__name__: part
    for part in (Parts.agreement, Parts.starts, Parts.speed, Parts.flax, Parts.graphs, Parts.tf32)
}

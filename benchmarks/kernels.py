"""Where an update spends its time on one device, by kernel and by kind of kernel."""

import argparse
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax

from rwojax.config.sizes import ACCELERATOR_ENVS
from rwojax.experiments.bench import REFERENCE
from rwojax.reporting.tables import markdown
from rwojax.training.planning import config_for
from rwojax.training.trainer import Trainer

_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%(\S+) = (.*)$", re.MULTILINE)
_COMPUTATION = re.compile(r"^%(\S+) \(.*\{\n((?:.+\n)*?)\}$", re.MULTILINE)
_CONTAINER = re.compile(r" (while|conditional|call)\(")  # whose time is that of their contents
_KINDS = {"Matrix products": " dot(", "Kernels with a tanh": " tanh(", "Copies": " copy("}
# A GPU's trace names the libraries' own kernels, which the program's text does not hold.
_GPU_KINDS = {"Matrix products": "gemm|gemv|nvjet|cutlass|splitK", "Copies": "Memcpy|Memset"}
_OTHER = "Other small kernels"
# Words in the names of the plane, and of the lines, that hold a platform's kernels.
_PLACES = {"cpu": ("", ""), "gpu": ("GPU", "Stream"), "tpu": ("TPU", "XLA Ops")}


def kernel_kinds(program: str) -> dict[str, str]:
    """The kind of each instruction in the text of a compiled `program`."""
    bodies, kinds = dict(_COMPUTATION.findall(program)), {}
    for name, text in _INSTRUCTION.findall(program):
        if not _CONTAINER.search(text):
            fused = "".join(bodies[each] for each in re.findall(r"calls=%([\w.-]+)", text))
            found = (kind for kind, mark in _KINDS.items() if mark in text + fused)
            kinds[name] = next(found, _OTHER)
    return kinds


class Kernel(NamedTuple):
    """Its calls and its time in one update on one device."""

    name: str
    kind: str
    calls: float
    seconds: float


def _events(trace: Any, platform: str, program: str) -> Iterator[tuple[str, str, float]]:
    """The name, kind and nanoseconds of each kernel that ran. Each platform files them its way."""
    kinds = kernel_kinds(program)
    plane_mark, line_mark = _PLACES[platform]
    lines = [line for plane in trace.planes if plane_mark in plane.name for line in plane.lines]
    for event in (event for line in lines if line_mark in line.name for event in line.events):
        name = event.name.removeprefix("%").partition(" = ")[0]  # a TPU gives the instruction
        if platform == "gpu":
            found = (kind for kind, marks in _GPU_KINDS.items() if re.search(marks, name))
            yield name, next(found, _OTHER), event.duration_ns
        elif name in kinds:
            yield name, kinds[name], event.duration_ns


def kernels_in(trace: Any, platform: str, program: str, updates: int) -> list[Kernel]:
    """Those of a `trace` of so many `updates`, counted over all devices."""
    calls, spent = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for name, kind, nanoseconds in _events(trace, platform, program):
        calls[name, kind] += 1
        spent[name, kind] += int(nanoseconds)
    if not calls:
        raise RuntimeError("The profiler saw no kernel. On a GPU it needs CUPTI, and permission.")
    return [Kernel(*key, calls[key] / updates, spent[key] / updates / 1e9) for key in calls]


def traced(trainer: Trainer, state: Any) -> list[Kernel]:
    """The kernels of one chunk from `state`, which is used up."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            trainer.advance(state)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    updates = trainer.chunk_updates * len(trainer.devices)
    return kernels_in(trace, trainer.devices[0].platform, trainer.compiled.as_text() or "", updates)


def largest(kernels: list[Kernel]) -> list[tuple[str, float, float]]:
    """The name, calls and seconds of all together, and then of each, the longest first."""
    total = "all", sum(each.calls for each in kernels), sum(each.seconds for each in kernels)
    ranked = sorted(kernels, key=lambda each: each.seconds, reverse=True)
    return [total, *((each.name, each.calls, each.seconds) for each in ranked)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("task", nargs="?", help="at 4,096 environments (default: the reference)")
    task = parser.parse_args().task
    workload = {"task": task, "envs": ACCELERATOR_ENVS} if task else REFERENCE
    trainer = Trainer(config_for({**workload, "devices": 1}))
    state = trainer.init()
    trainer.compile()
    state, _ = trainer.advance(state)
    started = time.perf_counter()
    state, _ = trainer.advance(state)
    seconds, updates = time.perf_counter() - started, trainer.chunk_updates
    by_kind = defaultdict(list)
    for kernel in traced(trainer, state):
        by_kind[kernel.kind].append(kernel)
    totals = [(kind, *largest(each)[0][1:]) for kind, each in sorted(by_kind.items())]
    rows = [[kind, f"{calls:,.0f}", f"{1e3 * spent:.2f} ms"] for kind, calls, spent in totals]
    print(markdown(["Kind", "Kernels an update", "Their time"], rows))
    device = trainer.devices[0].device_kind
    print(f"\nUntraced, an update takes {1e3 * seconds / updates:.2f} ms on one {device}.")


if __name__ == "__main__":
    main()

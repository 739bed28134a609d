"""Where an update spends its time on one device, by kind of kernel."""

import argparse
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import jax

from rwojax.algorithms.config import resolve
from rwojax.algorithms.sizes import ACCELERATOR_ENVS
from rwojax.algorithms.trainer import Trainer
from rwojax.experiments.bench import REFERENCE
from rwojax.reporting.tables import markdown

_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%(\S+) = (.*)$", re.MULTILINE)
_COMPUTATION = re.compile(r"^%(\S+) \(.*\{\n((?:.+\n)*?)\}$", re.MULTILINE)
_CONTAINER = re.compile(r" (while|conditional|call)\(")  # whose time is that of their contents
_KINDS = {"Matrix products": " dot(", "Kernels with a tanh": " tanh(", "Copies": " copy("}
# A GPU's trace names the libraries' own kernels, which the program's text does not hold.
_GPU_KINDS = {"Matrix products": "gemm|gemv|nvjet|cutlass|splitK", "Copies": "Memcpy|Memset"}
_OTHER = "Other small kernels"


def kernel_kinds(program: str) -> dict[str, str]:
    """The kind of each instruction in the text of a compiled `program`."""
    bodies, kinds = dict(_COMPUTATION.findall(program)), {}
    for name, text in _INSTRUCTION.findall(program):
        if not _CONTAINER.search(text):
            fused = "".join(bodies[each] for each in re.findall(r"calls=%([\w.-]+)", text))
            found = (kind for kind, mark in _KINDS.items() if mark in text + fused)
            kinds[name] = next(found, _OTHER)
    return kinds


def _on_cpu(trace: jax.profiler.ProfileData, program: str) -> Iterator[tuple[str, float]]:
    """Each kernel's kind and nanoseconds."""
    kinds = kernel_kinds(program)
    for event in (event for plane in trace.planes for line in plane.lines for event in line.events):
        if kind := kinds.get(event.name):
            yield kind, event.duration_ns


def _on_gpu(trace: jax.profiler.ProfileData) -> Iterator[tuple[str, float]]:
    lines = [line for plane in trace.planes if "GPU" in plane.name for line in plane.lines]
    for event in (event for line in lines if "Stream" in line.name for event in line.events):
        found = (kind for kind, marks in _GPU_KINDS.items() if re.search(marks, event.name))
        yield next(found, _OTHER), event.duration_ns


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument("task", nargs="?", help="at 4,096 environments (default: the reference)")
    task = parser.parse_args().task
    workload = {"task": task, "envs": ACCELERATOR_ENVS} if task else REFERENCE
    trainer = Trainer(resolve({**workload, "devices": 1}))
    state = trainer.init()
    trainer.compile()
    state, _ = trainer.advance(state)
    started = time.perf_counter()
    state, _ = trainer.advance(state)
    seconds, updates = time.perf_counter() - started, trainer.chunk_updates
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            trainer.advance(state)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    calls, spent = Counter[str](), Counter[str]()
    on_gpu = trainer.devices[0].platform == "gpu"
    for kind, duration in _on_gpu(trace) if on_gpu else _on_cpu(trace, trainer.program):
        calls[kind] += 1
        spent[kind] += int(duration)
    rows = [
        [kind, f"{calls[kind] // updates:,}", f"{total / updates / 1e6:.2f} ms"]
        for kind, total in spent.most_common()
    ]
    print(markdown(["Kind", "Kernels an update", "Their time"], rows))
    device = trainer.devices[0].device_kind
    print(f"\nUntraced, an update takes {1e3 * seconds / updates:.2f} ms on one {device}.")


if __name__ == "__main__":
    main()

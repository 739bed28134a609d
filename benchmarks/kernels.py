"""Where an update of the reference workload spends its time on one CPU device, by kind of kernel.

python -m benchmarks.kernels
"""

import re
import tempfile
from collections import Counter
from pathlib import Path

import jax

from rwojax.algorithms.config import resolve
from rwojax.algorithms.trainer import Trainer
from rwojax.experiments.bench import REFERENCE
from rwojax.reporting.tables import markdown

_INSTRUCTION = re.compile(r"^\s*(?:ROOT )?%(\S+) = (.*)$", re.MULTILINE)
_COMPUTATION = re.compile(r"^%(\S+) \(.*\{\n((?:.+\n)*?)\}$", re.MULTILINE)
_CONTAINER = re.compile(r" (while|conditional|call)\(")  # whose time is that of their contents
_KINDS = {"Matrix products": " dot(", "Kernels with a tanh": " tanh(", "Copies": " copy("}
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


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    trainer = Trainer(resolve({**REFERENCE, "devices": 1}))
    state = trainer.init()
    trainer.compile()
    state, _ = trainer.advance(state)
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            trainer.advance(state)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    kinds, calls, time = kernel_kinds(trainer.program), Counter[str](), Counter[str]()
    for event in (event for plane in trace.planes for line in plane.lines for event in line.events):
        if kind := kinds.get(event.name):
            calls[kind] += 1
            time[kind] += int(event.duration_ns)
    rows = [
        [kind, f"{calls[kind] // trainer.chunk_updates:,}", f"{spent / time.total():.0%}"]
        for kind, spent in time.most_common()
    ]
    print(markdown(["Kind", "Kernels an update", "Share of their time"], rows))


if __name__ == "__main__":
    main()

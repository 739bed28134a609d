"""One invocation of the suite: its sizes, and the new processes in which it measures."""

import contextlib
import dataclasses
import functools
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.figures import Measurement
from rwojax.reporting.progress import say
from rwojax.training.planning import config_for

ROOT = Path(__file__).resolve().parent.parent
TIME_LIMIT = 1200  # seconds for any one process


def failure(status: int, errors: str) -> Measurement:
    """The measurement of a process that ended with `status`, having printed `errors`."""
    if status == -signal.SIGKILL:
        return {"failed": "killed, probably for lack of memory"}
    if any(sign in errors for sign in ("RESOURCE_EXHAUSTED", "MemoryError", "bad_alloc")):
        return {"failed": "out of memory"}
    say(errors[-3000:])
    lines = errors.strip().splitlines()
    named = [line for line in lines if "Error" in line.partition(":")[0]]
    return {"failed": (named or lines or [f"exit status {status}"])[-1][:200]}


def peer_config(workload: Mapping[str, Any]) -> dict[str, Any]:
    """Every setting of a `workload`, of which a peer reads the sizes.

    Other features would be measured, which would start JAX here and take the workers' accelerator.
    """
    return dataclasses.asdict(config_for({**workload, "features": "raw"}))


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    """Confine this thread, so that a process it starts is confined before it counts its cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})  # the first core tends to serve the interrupts
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@dataclasses.dataclass
class Session:
    scratch: Path
    quick: bool
    peer_environments: Mapping[str, Path]
    # By task: the cache that a first `rwo train` filled, and the rows that it logged.
    first_runs: dict[str, tuple[Path, Measurement]] = dataclasses.field(default_factory=dict)
    deadline: float = math.inf  # on the monotonic clock, past which no process runs

    @property
    def seconds_left(self) -> float:
        """For the next process."""
        return max(min(self.deadline - time.monotonic(), TIME_LIMIT), 0)

    @property
    def rounds(self) -> int:
        return 2 if self.quick else 5

    @functools.cached_property
    def hardware(self) -> Measurement:
        return self.measure("hardware")

    @property
    def on_cpu(self) -> bool:
        return self.hardware["platform"] == "cpu"

    @property
    def workload(self) -> dict[str, Any]:
        reference = tomllib.loads((ROOT / "benchmarks/reference.toml").read_text())
        return reference | {"steps": reference["steps"] // 8} if self.quick else reference

    @functools.cached_property
    def reference(self) -> Measurement:
        """rwojax on the reference workload, which two sections quote."""
        return self.measure("rwojax_ppo", workload=self.workload, rounds=None)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def variables(self, cache: Path) -> dict[str, str]:
        """A child's environment variables. It finds nothing compiled but what `cache` holds."""
        variables = os.environ | {"XDG_CACHE_HOME": str(cache), "MUJOCO_GL": "disable"}
        variables.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # for peers, as for rwojax
        variables.pop("JAX_COMPILATION_CACHE_DIR", None)  # it would override rwojax's own cache
        variables.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would parse all of JAX
        return variables

    def measure(
        self,
        worker: str,
        *,
        peer: str = "",
        variables: Mapping[str, str] | None = None,
        one_core: bool = False,
        xla_flags: str = "",
        **arguments: Any,
    ) -> Measurement:
        """Run a module of `workers` with an empty cache, in our environment or in a `peer`'s."""
        python = peers.python_of(self.peer_environments[peer]) if peer else Path(sys.executable)
        if not python.exists():
            return {"skipped": f"run `python -m benchmarks --setup {peer}`"}
        if one_core and not hasattr(os, "sched_setaffinity"):
            return {"skipped": "this system cannot pin a process to a core"}
        say(f"  {worker}{' on one core' * one_core} ...")
        allowed = self.seconds_left
        settings = {**self.variables(self.new_folder()), **(variables or {})}
        if xla_flags:
            settings["XLA_FLAGS"] = f"{settings.get('XLA_FLAGS', '')} {xla_flags}"
        try:
            with _on_one_core() if one_core else contextlib.nullcontext():
                done = subprocess.run(
                    [python, "-m", f"benchmarks.workers.{worker}", json.dumps(arguments)],
                    cwd=ROOT,
                    env=settings,
                    capture_output=True,
                    text=True,
                    timeout=allowed,
                )
        except subprocess.TimeoutExpired:
            return {"failed": f"not done in {allowed:.0f} s"}
        if done.returncode:
            return failure(done.returncode, done.stderr)
        return json.loads(done.stdout.splitlines()[-1])

"""The host loop of every kind of run: metrics, progress, checkpoints and clean stops."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from rwojax.core.errors import DivergedError, Stopped
from rwojax.reporting.progress import Progress
from rwojax.runs.metrics_log import MetricsLog
from rwojax.runtime import distributed


class Job(Protocol):
    """Work that proceeds in chunks of a few seconds, and can be saved between them."""

    step: int  # how many are done
    steps: int

    def advance(self) -> dict[str, float]:
        """Do one chunk, and return its metrics."""

    def validate(self, before: int) -> dict[str, float]:
        """The results of whole episodes, if any have fallen due since step `before`."""

    def save(self) -> None:
        """Write a checkpoint, and the product so far."""


@contextlib.contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Yield a list that receives the first Ctrl-C or SIGTERM. A second one acts as usual."""
    received: list[int] = []
    previous: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(number: int, frame: Any) -> None:
        received.append(number)
        restore()

    if threading.current_thread() is threading.main_thread():
        previous |= {each: signal.signal(each, note) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()


def run_to_end(job: Job, folder: Path, checkpoint_seconds: float, shown: bool) -> None:
    """Advance `job` until its steps are done."""
    saved_step, stop = job.step, 0
    latest: dict[str, float] = {}
    started = saved_at = time.monotonic()
    with (
        contextlib.closing(MetricsLog(folder, job.step))
        if distributed.is_writer()
        else contextlib.nullcontext() as log,
        _deferred_stop() as received,
        Progress(job.steps, "steps", job.step, shown) as progress,
    ):
        while job.step < job.steps and not stop:
            before, chunk_started = job.step, time.monotonic()
            row = job.advance()
            chunk_seconds = time.monotonic() - chunk_started
            if not all(map(math.isfinite, row.values())):
                kept = f"The checkpoint of step {saved_step:,} is kept. " if saved_step else ""
                raise DivergedError(
                    f"Training produced a NaN or an infinity between steps {before:,} and "
                    f"{job.step:,}. {kept}Try a lower learning_rate."
                )
            row |= job.validate(before)
            row["steps_per_second"] = (job.step - before) / chunk_seconds
            if log:
                row["seconds"] = log.seconds_before + time.monotonic() - started
                log.append(job.step, row)
            latest |= row
            progress.update(job.step, latest.get("validation_return", latest.get("train_return")))

            overdue = time.monotonic() + chunk_seconds - saved_at >= checkpoint_seconds
            # A signal may reach one process alone, and their clocks differ.
            stop, save = distributed.largest(max(received, default=0), overdue)
            if stop or save or job.step == job.steps:
                job.save()
                saved_step, saved_at = job.step, time.monotonic()
    # A signal may also have come during the last save.
    if stop := stop or distributed.largest(max(received, default=0))[0]:
        raise Stopped(job.step, folder, stop)

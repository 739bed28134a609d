"""Any run from start to end: its checks, its folder, resuming, the host loop and the curve."""

import contextlib
import dataclasses
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rwojax.core.errors import DivergedError, InputError, Stopped
from rwojax.policies.policy_file import RUN_FILE
from rwojax.reporting import machine
from rwojax.reporting.plots import save_learning_curve
from rwojax.reporting.progress import Progress
from rwojax.runs import checkpoint, run_folder
from rwojax.runs.metrics_log import MetricsLog, read_rows
from rwojax.runs.run import Run
from rwojax.runtime import distributed
from rwojax.runtime.devices import prepare_jax


def execute(run: Run, place: str | os.PathLike | None, resume: bool, shown: bool) -> Path:
    """Check all that can be checked, and only then touch the folder and learn. Returns it."""
    out = None if place is None else Path(place)
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to resume.")
    if distributed.several() and out is None:
        raise InputError("Several processes need --out, to name a folder that they share.")
    prepare_jax()
    run.shown = shown and distributed.is_writer()
    with contextlib.ExitStack() as stack:
        with distributed.together():
            stored = run_folder.stored_record(out, resume, run.kind) if out else None
            run.plan(stored, out, stack)
        distributed.require_same(
            (run.config, run.metadata, resume, stored is None),
            "The processes differ in their settings, or in what they find in --out. "
            "Give them all the same command, and a folder that they share.",
        )
        launch: dict[str, Any] = {
            "command": run.command,
            "versions": machine.versions(),
            "hardware": machine.hardware(run.devices),
        }
        run.record = stored or {**run.metadata, **launch, "config": dataclasses.asdict(run.config)}
        run.folder = out or run_folder.new_folder(run.stem)
        _claim(run, stored is None, stack)
        run.start(stack)
        if resume:
            why = "" if run.step else ": there is no checkpoint yet"
            run.log(f"Resuming from step {run.step}{why}")
        if run.step < run.config.steps:
            if stored and distributed.is_writer():
                launch |= {"step": run.step}
                run.record = run_folder.note_resume(run.folder, run.record, run.config, launch)
            run.prepare(stack)
            _run_to_end(run)
        else:  # a kill may have come between the last checkpoint and the products
            run.save_products()
        with distributed.together():
            for name, title in run.titles.items() if distributed.is_writer() else ():
                part = run.folder / name
                save_learning_curve(read_rows(part), title, part / run_folder.CURVE_FILE)
    run.log(f"Done, after {run.step:,} steps. {run.folder} holds {run.products}.")
    return run.folder


def _claim(run: Run, is_new: bool, stack: contextlib.ExitStack) -> None:
    """Lock the run's folder, give a new run its record, and find the step to go on from."""
    with distributed.together():
        if distributed.is_writer():
            stack.enter_context(run_folder.claimed(run.folder))
            if is_new:
                run_folder.write_record(run.folder, run.record)
    distributed.require_same(
        (run.folder / RUN_FILE).exists(),
        f"Not every process can see {run.folder}. Choose an --out that they share.",
    )
    with distributed.together():
        run.step = max(checkpoint.saved_steps(run.folder / checkpoint.FOLDER), default=0)
        for name in run.titles:
            run_folder.check_resumable(run.folder / name, run.step, run.config.steps)


def _run_to_end(run: Run) -> None:
    """The host loop: metrics, progress, checkpoints and clean stops."""
    folder, steps, saved_step, stop = run.folder, run.config.steps, run.step, 0
    latest: dict[str, float] = {}
    started = saved_at = time.monotonic()
    with (
        contextlib.closing(MetricsLog(folder, run.step))
        if distributed.is_writer()
        else contextlib.nullcontext() as log,
        _deferred_stop() as received,
        Progress(steps, "steps", run.step, run.shown) as progress,
    ):
        while run.step < steps and not stop:
            before, chunk_started = run.step, time.monotonic()
            row = run.advance()
            chunk_seconds = time.monotonic() - chunk_started
            if not all(map(math.isfinite, row.values())):
                kept = f"The checkpoint of step {saved_step:,} is kept. " if saved_step else ""
                raise DivergedError(
                    f"Training produced a NaN or an infinity between steps {before:,} and "
                    f"{run.step:,}. {kept}Try a lower learning_rate."
                )
            row |= run.validate(before)
            row["steps_per_second"] = (run.step - before) / chunk_seconds
            if log:
                row["seconds"] = log.seconds_before + time.monotonic() - started
                log.append(run.step, row)
            latest |= row
            progress.update(run.step, latest.get("validation_return", latest.get("train_return")))

            overdue = time.monotonic() + chunk_seconds - saved_at >= run.config.checkpoint_seconds
            # A signal may reach one process alone, and their clocks differ.
            stop, save = distributed.largest(max(received, default=0), overdue)
            if stop or save or run.step == steps:
                run.save()
                saved_step, saved_at = run.step, time.monotonic()
    # A signal may also have come during the last save.
    if stop := stop or distributed.largest(max(received, default=0))[0]:
        raise Stopped(run.step, folder, stop)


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

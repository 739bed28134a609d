"""Any run from start to end: its checks, its folder, resuming, learning and the curve."""

import contextlib
import dataclasses
import functools
import os
import shlex
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rwojax.core import stops
from rwojax.core.errors import DiskError, InputError
from rwojax.core.jax_rules import usual_rules
from rwojax.policies.policy_file import RUN_FILE
from rwojax.reporting import machine
from rwojax.reporting.plots import save_learning_curve
from rwojax.reporting.streams import forgiving_output
from rwojax.runs import checkpoint, run_folder
from rwojax.runs.host_loop import run_to_end
from rwojax.runs.metrics_log import read_rows
from rwojax.runs.run import Run
from rwojax.runtime import distributed, memory
from rwojax.runtime.devices import prepare_jax


@stops.raising()
@usual_rules()
def execute(
    run: Run,
    place: str | os.PathLike | None,
    resume: bool,
    shown: bool,
    callback: Callable[[dict], object] | None = None,
) -> Path:
    """Carry out `run`, and return its folder. Every check comes before the folder is touched."""
    out = None if place is None else Path(place)
    if resume and out is None:
        raise InputError("--resume needs --out, to say which run to resume.")
    if distributed.several() and out is None:
        raise InputError("Several processes need --out, to name a folder that they share.")
    prepare_jax()
    run.shown = shown and distributed.is_writer()
    with contextlib.ExitStack() as stack:
        unread = stack.enter_context(forgiving_output())
        with distributed.together():
            stored = run_folder.stored_record(out, resume, run.kind) if out else None
            if out and stored is None and distributed.is_writer():
                run_folder.require_writable(out)
            run.plan(stored, out, stack)
        distributed.require_same(
            (run.config, run.metadata, resume, stored is None),
            "The processes differ in their settings, or in what they find in --out. "
            "Give them all the same command, and a folder that they share.",
        )
        launch: dict[str, Any] = {
            "command": run.command,
            "versions": machine.versions(),
            "commit": machine.commit(),
            "hardware": machine.hardware(run.devices),
        }
        run.record = stored or {**run.metadata, **launch, "config": dataclasses.asdict(run.config)}
        run.folder = out or stack.enter_context(run_folder.new_folder(run.stem))
        _claim(run, stored, resume, stack)
        stack.enter_context(_way_on_noted(run, DiskError, ChildProcessError))
        stack.enter_context(memory.shortage_reported())
        with distributed.together():
            _read_newest_whole_checkpoint(run)
        distributed.require_same(run.step, "Not every process can read the same checkpoint.")
        run.start(stack)
        if resume:
            why = "" if run.step else ": there is no checkpoint yet"
            run.log(f"Resuming from step {run.step}{why}")
        if run.step < run.config.steps:
            run.prepare(stack)
            resumption = launch | {"step": run.step} if stored else None
            begin = functools.partial(_begin, run, run.step, resumption, stack)
            with run.announcement(), _way_on_noted(run, InputError):
                run_to_end(run, begin, unread, callback)
        else:  # a kill may have come between the last checkpoint and the products
            with distributed.together():
                run.save_products()
        with _way_on_noted(run, InputError):
            run.finish()
        with distributed.together():
            for name, title in run.titles.items() if distributed.is_writer() else ():
                part = run.folder / name
                save_learning_curve(read_rows(part), title, part / run_folder.CURVE_FILE)
    run.log(f"Done, after {run.steps_taken()}. {run.folder} holds {run.products}.")
    return run.folder


def _claim(run: Run, stored: Mapping | None, resume: bool, stack: contextlib.ExitStack) -> None:
    """Lock the run's folder, and give a new run its record."""
    with distributed.together():
        if distributed.is_writer():
            stack.enter_context(run_folder.claimed(run.folder))
            # The plan was made without the lock, so check again. Compare as text, since NaN != NaN.
            if repr(run_folder.stored_record(run.folder, resume, run.kind)) != repr(stored):
                raise InputError(
                    f"Another process has just trained in {run.folder}. "
                    "Repeat the command, or choose another --out."
                )
            if stored is None:
                stack.enter_context(run_folder.recorded(run.folder, run.record))
    distributed.require_same(
        (run.folder / RUN_FILE).exists(),
        f"Not every process can see {run.folder}. Choose an --out that they share.",
    )


def _read_newest_whole_checkpoint(run: Run) -> None:
    """Read the newest undamaged checkpoint, and set `run.step`, which is 0 if none was saved."""
    steps = checkpoint.saved_steps(run.folder / checkpoint.FOLDER)[::-1] or [0]
    for name in run.titles:
        run_folder.check_resumable(run.folder / name, steps[0], run.config.steps)
    damage: list[InputError] = []
    for step in steps:
        run.step = step
        try:
            run.read_checkpoint()
        except InputError as error:
            damage.append(error)
            continue
        if damage and distributed.is_writer():
            warnings.warn(f"{damage[0]} Going back to that of step {run.step}.", stacklevel=2)
        return
    raise InputError(
        f"{damage[0]} No earlier checkpoint is whole. Restore a backup, or choose another --out."
    ) from damage[0]


def _begin(run: Run, step: int, resumption: Mapping | None, stack: contextlib.ExitStack) -> None:
    """Prepare the folder's checkpoints, record and logs for a run that continues from `step`."""
    with distributed.together():
        if distributed.is_writer():
            checkpoint.set_aside_after(run.folder / checkpoint.FOLDER, step)
            if resumption:
                run.record = run_folder.note_resume(run.folder, run.record, run.config, resumption)
            run.open_logs(step, stack)


@contextlib.contextmanager
def _way_on_noted(run: Run, *failures: type[Exception]) -> Iterator[None]:
    """Add a note to any of `failures`: which checkpoint is kept, and how to resume."""
    try:
        yield
    except failures as error:
        steps = checkpoint.saved_steps(run.folder / checkpoint.FOLDER)
        if isinstance(error, InputError) and not steps:
            raise
        kept = f"The checkpoint of step {steps[-1]} is kept. " if steps else ""
        flags = f"--out {shlex.quote(str(run.folder))} --resume"
        # This replaces the note of any inner run, such as an expert's.
        first = "Make room, then" if isinstance(error, DiskError) else "To go on,"
        error.__notes__ = [f"{kept}{first} repeat the command with {flags}"]
        raise

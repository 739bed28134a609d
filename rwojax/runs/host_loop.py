"""What the host does between chunks: metrics, progress, checkpoints and clean stops."""

import math
import signal
import time
from collections.abc import Callable

from rwojax.core import stops
from rwojax.core.errors import DivergedError, InputError, Stopped
from rwojax.reporting.progress import Progress
from rwojax.runs.run import Run
from rwojax.runtime import distributed

_SIGPIPE = 13  # Windows has neither this nor SIGHUP


def run_to_end(
    run: Run,
    begin: Callable[[], None],
    unread: Callable[[], bool],
    callback: Callable[[dict], object] | None = None,
) -> None:
    """Advance `run` chunk by chunk until it ends or is stopped, and save checkpoints.

    `begin` makes the first changes to the folder, once a chunk has shown that the run works.
    `unread` tells whether the output's terminal or pipe has closed, which stops the run as a signal
    does. An error in the user's `callback` also stops the run, and is raised once the run is saved.
    """
    steps, first, saved_step, stop = run.config.steps, run.step, run.step, 0
    latest: dict[str, float] = {}
    failure: BaseException | None = None
    started = saved_at = time.monotonic()
    progress = Progress(steps, "steps", first, run.shown, run.label)
    with stops.deferred() as received, progress:
        while run.step < steps and not stop:
            before, chunk_started = run.step, time.monotonic()
            try:
                row = run.advance()
            except (stops.Interrupted, InputError, ChildProcessError) as error:
                # A user's environment failed or was interrupted. The last whole chunk is valid.
                if run.step == before > saved_step:
                    run.save()
                if isinstance(error, stops.Interrupted):
                    raise Stopped(before, run.folder, error.signal_number) from None
                raise
            chunk_seconds = time.monotonic() - chunk_started
            if not all(map(math.isfinite, row.values())):
                kept = f"The checkpoint of step {saved_step:,} is kept. " if saved_step else ""
                raise DivergedError(
                    f"Training produced a NaN or an infinity between steps {before:,} and "
                    f"{run.step:,}. {kept}Try a lower learning_rate. If the task is your own, "
                    "also see whether its reward or observation can be NaN or infinite."
                )
            try:
                row |= run.validate(before)
            except stops.Interrupted:
                pass  # the run stops below
            except (InputError, ChildProcessError) as error:
                failure = error
                received.append(signal.SIGINT)
            row["steps_per_second"] = (run.step - before) / chunk_seconds
            if before == first:
                begin()
            written = run.write_row(row, time.monotonic() - started)
            if callback and written:
                try:
                    callback(written)
                except BaseException as error:  # the user's code fails in any way, or exits
                    failure = error
                    saved = f"{run.folder} is saved at step {run.step}"
                    error.add_note(f"The callback failed, and {saved}.")
                    received.append(signal.SIGINT)
            latest |= row
            progress.update(run.step, latest.get("validation_return", latest.get("train_return")))

            if unread() and run.step < steps:
                received.append(_SIGPIPE)
            overdue = time.monotonic() + chunk_seconds - saved_at >= run.config.checkpoint_seconds
            # The processes must agree: a signal may reach only one, and their clocks differ.
            stop, save = distributed.largest(next(iter(received), 0), overdue)
            if stop or save or run.step == steps:
                run.save()
                saved_step, saved_at = run.step, time.monotonic()
    if failure:
        raise failure
    # A signal may also have come during the last save.
    if stop := stop or distributed.largest(next(iter(received), 0))[0]:
        raise Stopped(run.step, run.folder, stop)

"""What the host does between chunks: metrics, progress, checkpoints and clean stops."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from rwojax.core.errors import DivergedError, Stopped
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
    """`begin` makes the first changes to the folder, once a chunk has shown that the run works.

    `unread` tells whether the terminal or pipe has gone, which stops the run as a signal does.
    So does an error in the user's `callback`, which is raised once the run is saved.
    """
    steps, first, saved_step, stop = run.config.steps, run.step, run.step, 0
    latest: dict[str, float] = {}
    failure: Exception | None = None
    started = saved_at = time.monotonic()
    with _deferred_stop() as received, Progress(steps, "steps", first, run.shown) as progress:
        while run.step < steps and not stop:
            before, chunk_started = run.step, time.monotonic()
            row = run.advance()
            chunk_seconds = time.monotonic() - chunk_started
            if not all(map(math.isfinite, row.values())):
                kept = f"The checkpoint of step {saved_step:,} is kept. " if saved_step else ""
                raise DivergedError(
                    f"Training produced a NaN or an infinity between steps {before:,} and "
                    f"{run.step:,}. {kept}Try a lower learning_rate. If the task is your own, "
                    "also see whether its reward or observation can be NaN or infinite."
                )
            row |= run.validate(before)
            row["steps_per_second"] = (run.step - before) / chunk_seconds
            if before == first:
                begin()
            written = run.write_row(row, time.monotonic() - started)
            if callback and written:
                try:
                    callback(written)
                except Exception as error:  # the user's code fails in any way
                    failure = error
                    received.append(signal.SIGINT)
            latest |= row
            progress.update(run.step, latest.get("validation_return", latest.get("train_return")))

            if unread() and run.step < steps:
                received.append(_SIGPIPE)
            overdue = time.monotonic() + chunk_seconds - saved_at >= run.config.checkpoint_seconds
            # A signal may reach one process alone, and their clocks differ.
            stop, save = distributed.largest(next(iter(received), 0), overdue)
            if stop or save or run.step == steps:
                run.save()
                saved_step, saved_at = run.step, time.monotonic()
    if failure:
        failure.add_note(f"The callback failed, and {run.folder} is saved at step {run.step}.")
        raise failure
    # A signal may also have come during the last save.
    if stop := stop or distributed.largest(next(iter(received), 0))[0]:
        raise Stopped(run.step, run.folder, stop)


@contextlib.contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Yield a list that receives the signals. A second Ctrl-C or SIGTERM acts as usual.

    A second SIGHUP does not, since closing a terminal sends two.
    """
    received: list[int] = []
    previous: dict[int, Any] = {}
    repeatable = signal.SIGINT, signal.SIGTERM

    def restore(*numbers: int) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL if previous[number] is None else previous[number])

    def note(number: int, frame: Any) -> None:
        received.append(number)
        if number in repeatable:
            restore(*repeatable)

    if threading.current_thread() is threading.main_thread():
        previous |= {each: signal.getsignal(each) for each in repeatable}
        # `nohup` has SIGHUP ignored, and it stays so.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            previous[signal.SIGHUP] = signal.getsignal(signal.SIGHUP)
    try:
        for number in previous:
            signal.signal(number, note)
        yield received
    finally:
        restore(*previous)

"""`tune`: finding an instrument's best setting within a budget of readings."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rwojax.core import arguments, stops
from rwojax.core.errors import InputError
from rwojax.core.settings import checked_number
from rwojax.tuner.bar import Bar
from rwojax.tuner.log import Log
from rwojax.tuner.result import Result
from rwojax.tuner.session import Session
from rwojax.tuner.tuner import Tuner, as_reading

MAX_BUDGET = 1_000_000  # a `Tuner` keeps no history, and so has no limit


@stops.raising()
def tune(
    measure: Callable,
    bounds: Any,
    start: Any = None,
    budget: int = 100,
    *,
    max_step: Any = None,
    minimise: bool = False,
    seed: int = 0,
    log: str | os.PathLike | None = None,
    resume: bool = False,
    progress: bool = True,
    policy: Any = None,
) -> Result:
    """Find the setting at which `measure` reads highest. The last reading is taken there.

    Args:
        measure: Sets the knobs to an array [A], and returns a reading. None or NaN is passed over.
        bounds, start, max_step, minimise, seed, policy: As for `Tuner`.
        budget: The most calls of `measure`, with those in a resumed log.
        log: A new CSV file, which gains each reading as it comes.
        resume: Whether to go on from that file.
        progress: Whether to show a bar on stderr.

    Raises:
        Whatever `measure` raises, or Ctrl-C. The error's `result` then holds the history so far.
    """
    arguments.require("a function", Callable, measure=measure)
    arguments.paths(log=log)
    arguments.flags(resume=resume, progress=progress)
    tuner = Tuner(bounds, start, max_step, seed, minimise=minimise, policy=policy)
    session = Session(tuner, checked_number("budget", budget, int, 1, MAX_BUDGET))
    if resume and log is None:
        raise InputError("To resume, name the log to go on from.")
    with contextlib.ExitStack() as stack:
        record = None
        if log is not None:
            record = stack.enter_context(contextlib.closing(Log(Path(log), tuner, resume)))
            for number, setting, reading in record.earlier() if resume else ():
                try:
                    session.tell(setting, reading)
                except InputError as error:
                    raise InputError(f"Line {number} of {log}: {error}") from error
        bar = stack.enter_context(contextlib.closing(Bar(session.budget, progress)))
        try:
            while session.left:
                setting = session.ask()
                reading = as_reading(measure(setting.copy()))
                with stops.undisturbed():  # a reading that was taken is never lost
                    session.tell(setting, reading)
                    if record:
                        record.add(setting, reading)
                bar.update(tuner.count, reading)
        except BaseException as error:
            vars(error)["result"] = session.result()
            kept = "this error's `result`" if log is None else log
            if tuner.count:
                error.add_note(f"(The {tuner.count:,} readings so far are in {kept}.)")
            raise
    return session.result()

"""`tune`: finding an instrument's best setting within a budget of readings."""

import contextlib
import os
import warnings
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

MAX_BUDGET = 1_000_000  # limits the history; a bare `Tuner` keeps none, so has no limit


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
    """Find the setting of an instrument's A knobs at which `measure` reads highest.

    The last reading is taken at the tuner's estimate of the best setting, so the instrument is
    usually left there. Tuning needs no simulator and no training. The command `rwo tune` does the
    same.

    After Ctrl-C or an error in `measure`, no more readings are taken. The exception is raised
    again, and its `result` attribute holds a `Result` with the history so far.

    Args:
        measure: A function that sets the knobs to an array [A], and returns the meter's reading. A
            reading that is None, NaN or infinite is skipped, but counts towards the budget.
        bounds: A pair `(low, high)` for each knob, for up to 32 knobs. The tuner never asks for a
            setting outside the bounds.
        start: The first setting [A], which should be where the knobs are now. The default is the
            middle of the bounds.
        budget: The number of readings, from 1 to 1,000,000. Readings in a resumed log count towards
            the budget.
        max_step: The most that a knob may change between two consecutive settings. Give one number
            for all knobs, or a number for each knob. None sets no limit.
        minimise: Whether lower readings are better.
        seed: The seed of the tuner's random probes. The same seed and the same readings give the
            same settings.
        log: A CSV file to which each reading is appended as soon as it is taken. The file must be
            new, unless `resume` is true.
        resume: Whether to continue from the readings in `log`. `bounds`, `start`, `max_step`,
            `minimise` and `seed` must be the same as in the logged run.
        progress: Whether to show a progress bar on stderr.
        policy: A policy to use in place of the shipped tuner, or its path. `rwo train TASK --init
            tuner` trains such a policy.

    Returns:
        A `Result`, with the best setting `x`, the `reading` there, and the whole history.

    Raises:
        InputError: If an argument or the log is invalid, or `measure` returns something other than
            one real number or None.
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
    result = session.result()
    if len(result.readings) > 1 and (result.readings == result.readings[0]).all():
        warnings.warn("Every reading was the same, so the result means nothing.", stacklevel=3)
    return result

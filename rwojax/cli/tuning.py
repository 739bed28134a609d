"""`rwo tune`."""

import datetime
import functools
import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rwojax.cli import output
from rwojax.cli.options import AsJson
from rwojax.core import user_code
from rwojax.core.errors import InputError
from rwojax.core.json_text import json_text
from rwojax.reporting.progress import say


def _numbers(flag: str, text: str, example: str, separator: str = ",") -> list[float]:
    try:
        return [float(part) for part in text.split(separator)]
    except ValueError as error:
        raise InputError(f"Write {flag} as {example}, and not {text!r}.") from error


def _bounds(texts: list[str]) -> list[list[float]]:
    example = "low..high for each knob, such as 0..5,-1..1"
    ranges = [each for text in texts for each in text.split(",")]
    for text in ranges:
        if text.count("..") != 1 or "..." in text:
            raise InputError(f"Write --bounds as {example}, and not {','.join(texts)!r}.")
    return [_numbers("--bounds", text, example, "..") for text in ranges]


def _measure(name: str, setting: Any) -> Any:
    """Call the user's function `name` at `setting`, and return its reading.

    Importing the function may open the instrument, so the import waits until all input is checked.
    """
    measure = user_code.admit("function", name)
    with user_code.blamed(name):
        return measure(setting)


def tune(
    function: Annotated[
        str,
        Argument(
            metavar="MODULE:FUNCTION",
            help="Your Python function, such as rig:measure for `measure` in rig.py. It takes an "
            "array of knob values, sets the knobs, and returns the meter's reading.",
        ),
    ],
    bounds: Annotated[
        list[str],
        Option(
            metavar="LOW..HIGH,...",
            help="The range of each knob, such as 0..5,-1..1 for two knobs.",
        ),
    ],
    start: Annotated[
        str | None,
        Option(
            metavar="X,...",
            help="The first value of each knob, which should be where the knob is now. [default: "
            "the middle of the bounds]",
        ),
    ] = None,
    budget: Annotated[
        int,
        Option(
            help="The number of readings to take. Readings in a resumed log count towards the "
            "budget."
        ),
    ] = 100,
    max_step: Annotated[
        str | None,
        Option(
            metavar="X,...",
            help="The most that a knob may change between two readings. Give one number for all "
            "knobs, or a number for each knob.",
        ),
    ] = None,
    minimise: Annotated[
        bool,
        Option(
            "--minimise", "--minimize", help="Look for the lowest reading, and not the highest."
        ),
    ] = False,
    seed: Annotated[int, Option(help="The seed of the tuner's random probes.")] = 0,
    log: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv",
            help="The CSV file to which each reading is appended. [default: a new "
            "tune-DATE-TIME.csv]",
        ),
    ] = None,
    resume: Annotated[
        bool,
        Option(
            "--resume",
            help="Continue from the readings in --log. The bounds, start, max step, --minimise, "
            "seed and policy must be the same as in the logged run.",
        ),
    ] = False,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE.png",
            help="Plot the readings and the settings in this new .png, .pdf or .svg file.",
        ),
    ] = None,
    policy: Annotated[
        str | None,
        Option(
            help="A run folder or policy file to use in place of the shipped tuner, as `rwo "
            "train TASK --init tuner` makes."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the best setting of an instrument's knobs.

    The shipped tuner calls your function once for each reading, and looks for the highest reading.
    It needs no simulator and no training.
    """
    from rwojax.api.tune import tune
    from rwojax.tuner.result import check_picture

    steps = None if max_step is None else _numbers("--max-step", max_step, "0.1 or 0.1,2")
    given: dict[str, Any] = {
        "bounds": _bounds(bounds),
        "start": None if start is None else _numbers("--start", start, "1.5,0"),
        "max_step": steps[0] if steps and len(steps) == 1 else steps,
        "seed": seed,
        "policy": policy,
    }
    if plot:
        check_picture(plot)
    if not (log or resume):
        log = Path(f"tune-{datetime.datetime.now():%Y%m%d-%H%M%S}.csv")
        say(f"To go on after a stop, repeat this command with --log {log} --resume")
    with output.stdout_kept_clean():
        measure = functools.partial(_measure, function)
        result = tune(measure, budget=budget, minimise=minimise, log=log, resume=resume, **given)
    if math.isnan(result.reading):
        raise InputError(f"{function} gave no reading that is a finite number. See {log}.")
    if as_json:
        print(json_text({**result.to_dict(), "log": str(log)}))
    else:
        print(f"The best setting is {','.join(f'{each:.10g}' for each in result.x)}")
        print(f"It read {result.reading:.6g}. {log} has all {len(result.readings):,} readings.")
    if plot:
        result.plot(plot)

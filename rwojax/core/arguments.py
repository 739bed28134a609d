"""Checks of the public functions' own arguments. Their `**settings` have a schema."""

import numbers
import os
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from rwojax.core.errors import InputError


def require(wanted: str, kinds: Any, **arguments: Any) -> None:
    """Refuse any argument that is not an instance of `kinds`. `wanted` says `kinds` in words."""
    for name, value in arguments.items():
        if not isinstance(value, kinds):
            raise InputError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")
        if isinstance(value, str | os.PathLike) and "\0" in str(value):
            raise InputError(f"{name} must hold no null character, unlike {value!r}.")


def paths(**arguments: Any) -> None:
    require("text or a path or None", str | os.PathLike | None, **arguments)


def flags(**arguments: Any) -> None:
    """Require booleans. A string is refused, because "no" would count as true."""
    require("True or False", numbers.Integral | np.bool_ | None, **arguments)


def functions(**arguments: Any) -> None:
    require("a function, or module:function", (str, Callable, type(None)), **arguments)


def of_a_run(out: Any, resume: Any, config: Any, progress: Any, callback: Any) -> None:
    paths(out=out, config=config)
    flags(resume=resume, progress=progress)
    require("a function or None", (Callable, type(None)), callback=callback)

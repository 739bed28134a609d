"""Holding the arguments of the public functions to their annotations."""

import collections.abc
import functools
import inspect
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from rwojax.core.errors import InputError

Function = TypeVar("Function", bound=Callable)

_WORDS: dict[Any, str] = {
    bool: "True or False",
    int: "a whole number",
    str: "text",
    os.PathLike: "a path",
    Callable: "a function",
    Mapping: "a dict",
    list: "a list",
    tuple: "a tuple",
    collections.abc.Sequence: "a list",
    types.NoneType: "None",
}


def checked_arguments(function: Function) -> Function:
    """Make `function` refuse an argument of the wrong type. Its `**settings` have a schema."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        for name, value in signature.bind(*arguments, **options).arguments.items():
            _check(name, value, signature.parameters[name].annotation)
        return function(*arguments, **options)

    return typing.cast(Function, checked)


def _check(name: str, value: Any, annotation: Any) -> None:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    kinds = parts if origin in (types.UnionType, typing.Union) else (annotation,)
    if not any(_fits(value, kind) for kind in kinds):
        wanted = " or ".join(dict.fromkeys(map(_word_for, kinds)))
        raise InputError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")
    if isinstance(value, str | os.PathLike) and "\0" in os.fspath(value):
        raise InputError(f"{name} must hold no null character, unlike {value!r}.")
    for kind in kinds:
        if typing.get_origin(kind) is collections.abc.Sequence and isinstance(value, list | tuple):
            for each in value:
                _check(f"Each of {name}", each, typing.get_args(kind)[0])


def _word_for(kind: Any) -> str:
    kind = typing.get_origin(kind) or kind
    if kind.__name__ == "Steppable":
        return "an object with reset and step"
    return _WORDS.get(kind, "a loaded policy")


def _fits(value: Any, kind: Any) -> bool:
    if kind is Any:
        return True
    if kind is bool:  # but not text, since "no" is true
        return value is None or isinstance(value, numbers.Integral | np.bool_)
    if kind is int:  # 1e6 and "1e6" are whole too, as `checked_number` finds
        return isinstance(value, numbers.Real | str) and not isinstance(value, bool)
    if kind is os.PathLike:
        return isinstance(value, os.PathLike) and isinstance(os.fspath(value), str)
    if typing.get_origin(kind) is collections.abc.Sequence:  # one item may stand for its list
        several = isinstance(value, Iterable) and not isinstance(value, bytes)
        return several or isinstance(value, typing.get_args(kind)[0])
    return isinstance(value, typing.get_origin(kind) or kind)

"""The user's own functions, which settings refer to as `module:function`.

Only `admit` imports, and it is given only what the user named in this process. A name that was read
from a run or a policy file goes to `admitted`, which merely looks it up.
"""

import contextlib
import functools
import importlib
import inspect
import re
import sys
import sysconfig
import traceback
import types
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rwojax.core.errors import InputError

REGISTRIES = ("gymnax", "brax")

_NAME = re.compile(r"\w[\w.]*:[\w.<>]+")

# By role ("task", "features" or "expert") as well as by name.
_ADMITTED: dict[tuple[str, str], Callable] = {}


def is_registered(text: str) -> bool:
    """Whether `text` is `gymnax:ID` or `brax:NAME`."""
    return text.startswith(tuple(f"{registry}:" for registry in REGISTRIES))


def names_function(text: str) -> bool:
    """Whether `text` has the form `module:function`."""
    return bool(_NAME.fullmatch(text)) and not is_registered(text)


def name_of(function: Callable) -> str:
    """`module:function`. Partials, lambdas and closures also get a digest that tells them apart."""
    bound: list[Any] = []
    while isinstance(function, functools.partial):
        bound += [function.args, function.keywords]
        function = function.func
    named = function if hasattr(function, "__qualname__") else type(function)
    if isinstance(function, types.FunctionType) and "<" in function.__qualname__:
        code, (captured, *_) = function.__code__, inspect.getclosurevars(function)
        plain = [each for each in captured.values() if isinstance(each, int | float | str | tuple)]
        bound += [code.co_code, code.co_consts, code.co_names, function.__defaults__, plain]
    # Addresses and source positions would differ in the process that resumes the run.
    digest = zlib.crc32(re.sub(r" at 0x[^>]*", "", repr(bound)).encode())
    return f"{named.__module__}:{named.__qualname__}" + (f".<{digest:08x}>" if bound else "")


def with_names(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with a name in place of each function, by which this process can find it again."""
    functions = {role: value for role, value in values.items() if callable(value)}
    _ADMITTED.update({(role, name_of(each)): each for role, each in functions.items()})
    return {**values, **{role: name_of(each) for role, each in functions.items()}}


def admit(role: str, function: str | Callable) -> Callable:
    """The `function` that the user gave for `role`, imported if it is given by name."""
    if callable(function):
        return function
    if (role, function) not in _ADMITTED:
        _ADMITTED[role, function] = _imported(role, function)
    return _ADMITTED[role, function]


def admitted(role: str, name: str) -> Callable | None:
    """The function called `name`, if the user has given it to this process."""
    return _ADMITTED.get((role, name))


def search_current_folder() -> None:
    """Let imports find the user's modules as under `python`. A console script leaves them out."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()


def _imported(role: str, name: str) -> Callable:
    module_name, _, function_name = name.partition(":")
    if not names_function(name) or module_name.endswith(".py"):
        raise InputError(
            f"Write the {role} as module:function, not {name!r}. "
            "For `make` in the file tasks/arm.py, that is tasks.arm:make."
        )
    search_current_folder()
    with blamed(f"Importing the {role} {name}"):
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            raise InputError(
                f"The {role} {name} needs a module {module_name!r}, which is neither in the "
                "current folder nor on the Python path."
            ) from error
    found: Any = module
    for part in function_name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        where = getattr(module, "__file__", None) or module_name
        raise InputError(f"There is no function {function_name!r} for the {role} in {where}.")
    return found


@contextlib.contextmanager
def blamed(doing: str) -> Iterator[None]:
    """Report a failure of the user's code as bad input, with the line of theirs that failed."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the user's code fails in any way
        libraries = (
            "<",
            str(Path(__file__).parents[1]),
            *map(sysconfig.get_path, ("stdlib", "purelib")),
        )
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(libraries)]
        where = f" at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{doing} failed{where}: {type(error).__name__}: {cause}") from error

"""The user's own functions, which settings refer to as `module:function`.

Only `admit` and `imported` import code, and they receive only names that the user gave in this
process. A name that was read from a run or a policy file goes to `admitted`, which only looks the
name up.
"""

import contextlib
import functools
import importlib
import inspect
import os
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
from rwojax.core.migrations import is_name_in_2_of

REGISTRIES = ("gymnax", "brax", "playground", "gymnasium")
GYMNASIUM = "gymnasium:"

_NAME = re.compile(r"\w[\w.]*:[\w.<>]+")

# The functions that the user has given, keyed by role ("task", "features" or "expert") and name.
_ADMITTED: dict[tuple[str, str], Callable] = {}
# Maps each working directory of ours to the directory that the user's code changed to.
_THEIR_FOLDERS: dict[Path, Path | None] = {}


def is_registered(text: str) -> bool:
    """Whether `text` is a name in one of the `REGISTRIES`, such as `gymnax:ID`."""
    return text.startswith(tuple(f"{registry}:" for registry in REGISTRIES))


def registrar_of(text: str) -> str:
    """The module in `gymnasium:module:Name-v0`, and "" for any other `text`."""
    return text.removeprefix(GYMNASIUM).rpartition(":")[0] if text.startswith(GYMNASIUM) else ""


def needs_no_import(text: str) -> bool:
    """Whether `text` can be looked up in its registry without running any more of a user's code."""
    return is_registered(text) and (not registrar_of(text) or registrar_of(text) in sys.modules)


def names_function(text: str) -> bool:
    """Whether `text` has the form `module:function`."""
    return bool(_NAME.fullmatch(text)) and not is_registered(text)


def name_of(function: Callable) -> str:
    """Return `function`'s name as `module:function`.

    A partial, a lambda or a closure also gets a digest, to tell it from others. The digest covers
    the names and values that the function uses, so it is the same in another process.
    """
    bound: list[Any] = []
    while isinstance(function, functools.partial):
        bound += [function.args, function.keywords]
        function = function.func
    named, mark = function if hasattr(function, "__qualname__") else type(function), ""
    if isinstance(function, types.FunctionType) and "<" in function.__qualname__:
        captured, mark = inspect.getclosurevars(function).nonlocals.values(), "uses_"
        plain = [each for each in captured if isinstance(each, int | float | str | tuple)]
        bound += [
            function.__code__.co_names,
            function.__code__.co_consts,
            function.__defaults__,
            plain,
        ]
    digest = zlib.crc32(re.sub(r" at 0x[^>]*", "", repr(bound)).encode())  # less any address
    module = re.sub(r"[^\w.]", "_", str(named.__module__))  # runpy's is "<run_path>"
    return f"{module}:{named.__qualname__}" + (f".<{mark}{digest:08x}>" if bound else "")


def with_names(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with each function replaced by its name, and register it for `admitted`."""
    named = dict(values)
    for role, function in values.items():
        if callable(function):
            name = name_of(function)
            # Two lambdas may use the same names and values, and yet differ.
            while ".<uses_" in name and _differ(admitted(role, name) or function, function):
                name = f"{name[:-1]}_>"
            _ADMITTED[role, name], named[role] = function, name
    return named


def _differ(*functions: Any) -> bool:
    return len({each.__code__.co_code for each in functions if hasattr(each, "__code__")}) > 1


def as_stored(values: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values`, with each lambda or closure renamed as in a run's `stored` config."""
    renamed = dict(values)
    for (role, name), function in list(_ADMITTED.items()):
        if values.get(role) == name and is_name_in_2_of(str(stored.get(role)), name):
            _ADMITTED[role, stored[role]], renamed[role] = function, stored[role]
    return renamed


def admit(role: str, function: str | Callable) -> Callable:
    """Return the `function` that the user gave for `role`. A name is imported and registered."""
    if callable(function):
        return function
    if (role, function) not in _ADMITTED:
        if not callable(found := imported(role, function)):
            raise InputError(f"The {role} {function} must be a function, not {found!r:.60}.")
        _ADMITTED[role, function] = found
    return _ADMITTED[role, function]


def admitted(role: str, name: str) -> Callable | None:
    """Return the function called `name` if the user has given it to this process, or else None."""
    for (its_role, known), function in reversed(_ADMITTED.items()):
        # Features may match loosely, since a policy file checks the values that they give.
        if its_role == role and (
            known == name or (role == "features" and is_name_in_2_of(name, known))
        ):
            return function
    return None


def search_current_folder() -> None:
    """Add the current folder to `sys.path`, which `python` does and a console script does not."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()


def imported(role: str, name: str) -> Any:
    """Import and return the object `module:name`. The name must come from the user, not a file."""
    module_name, _, function_name = name.partition(":")
    if not names_function(name) or module_name.endswith(".py"):
        raise InputError(
            f"Write the {role} as module:function, not {name!r}. "
            "For `make` in the file tasks/arm.py, that is tasks.arm:make."
        )
    search_current_folder()
    with blamed(f"Importing the {role} {name}"), full_precision():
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
    if found is None:
        where = getattr(module, "__file__", None) or module_name
        raise InputError(f"There is no function {function_name!r} for the {role} in {where}.")
    return found


def full_precision() -> contextlib.AbstractContextManager:
    """Return a context in which matrix products have full precision, for making an environment.

    A constructor may compute constants such as a transfer matrix, which a GPU would multiply in
    TF32. This function does not import JAX, because a host target does not need JAX.
    """
    jax = sys.modules.get("jax")
    return jax.default_matmul_precision("highest") if jax else contextlib.nullcontext()


@contextlib.contextmanager
def _in_their_folder() -> Iterator[None]:
    """Give the user's code its own working directory, and restore ours afterwards.

    A simulator may change to its model's folder. The simulator stays in that folder on later calls,
    and our relative paths are not affected.
    """
    ours = Path.cwd()
    if theirs := _THEIR_FOLDERS.pop(ours, None):
        with contextlib.suppress(OSError):  # it may have been a temporary one
            os.chdir(theirs)
    try:
        yield
    finally:
        try:
            theirs = Path.cwd()
        except FileNotFoundError:  # it has deleted the folder that it was in
            theirs = None
        if theirs != ours:
            _THEIR_FOLDERS[ours] = theirs
            os.chdir(ours)


@contextlib.contextmanager
def blamed(doing: str) -> Iterator[None]:
    """Turn an error in the user's code into an `InputError` that names the line that failed."""
    try:
        with _in_their_folder():
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # the user's code fails in any way
        libraries = (
            "<",
            str(Path(__file__).parents[1]),
            *map(sysconfig.get_path, ("stdlib", "purelib")),
        )
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(libraries)]
        where = f" at {theirs[-1].filename}, line {theirs[-1].lineno}" if theirs else ""
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, SystemExit):
            cause = f"it called sys.exit({cause})"
        raise InputError(f"{doing} failed{where}: {type(error).__name__}: {cause}") from error

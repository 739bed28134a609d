"""Checked settings: dataclass fields with limits, filled from text, TOML or Python values."""

import dataclasses
import math
import numbers
import os
import re
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rwojax.core.calls import literal
from rwojax.core.errors import InputError, unknown
from rwojax.core.ranges import Range, ends_of
from rwojax.core.user_code import names_function

MAX_FILE_BYTES = 1 << 20
# The usual spellings in Brax, CleanRL and SB3, with ours.
ALIASES = {
    "num_envs": "envs",
    "rollout_length": "window",
    "num_epochs": "epochs",
    "num_minibatches": "minibatches",
    "gamma": "discount",
    "optimizer": "optimiser",
}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def number(default: float, low: float = 0, high: float = 1e6) -> Any:
    """A numeric field that lies in [`low`, `high`]."""
    return dataclasses.field(default=default, metadata={"low": low, "high": high})


def choice(*choices: str, or_own: bool = False) -> Any:
    """A text field that is one of `choices`, by default the first, or perhaps `module:function`."""
    return dataclasses.field(default=choices[0], metadata={"choices": choices, "or_own": or_own})


def checked_number(name: str, value: Any, kind: Any, low: float, high: float) -> Any:
    """`value` as `kind` (int or float). Text such as `1e6` and `1_000` is read as a number."""
    parsed = math.nan
    if isinstance(value, str | numbers.Real) and not isinstance(value, bool):
        try:  # noqa: SIM105
            parsed = float(value)
        except (ValueError, OverflowError):
            pass
    if not low <= parsed <= high or (kind is int and not parsed.is_integer()):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{name} must be {wanted} from {low:,} to {high:,.10g}, not {value!r}.")
    return kind(parsed)


def _number_or_range(name: str, value: Any, kind: Any, low: float, high: float) -> Any:
    if (ends := ends_of(value)) is None:
        try:
            return checked_number(name, value, kind, low, high)
        except InputError as error:
            raise InputError(f"{error} A range is written low..high.") from None
    if len(ends) != 2:
        raise InputError(f"{name} must be a number, or a range with two ends, not {value!r}.")
    first, last = (checked_number(name, end, kind, low, high) for end in ends)
    if first > last:
        raise InputError(f"The range for {name} is reversed. Write it {Range(last, first)}")
    return first if first == last else Range(first, last)


def _checked_parameters(name: str, values: Any) -> dict[str, Any]:
    if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
        raise InputError(
            f"{name} must be parameters by name, as in {name}={{'gain': (0.5, 2)}} or "
            f"--set {name}.gain=0.5..2, and not {values!r:.60}."
        )
    return {key: _parameter(f"{name}.{key}", values[key]) for key in sorted(values)}


def _parameter(name: str, value: Any) -> Any:
    """A number, a flag or text, or a range. That is of whole numbers if it is written so."""
    if getattr(value, "ndim", None) == 0:  # a number of NumPy's or JAX's
        value = value.item()
    ends = ends_of(value)
    if isinstance(value, str):
        ends = [literal(end.strip()) for end in ends or ()]
        if not (".." in value and ends and all(type(end) in (int, float) for end in ends)):
            return value
    elif value is None or isinstance(value, int):
        return value
    whole = bool(ends) and all(isinstance(end, numbers.Integral) for end in ends or ())
    return _number_or_range(name, ends or value, int if whole else float, -1e30, 1e30)


def _checked(field: dataclasses.Field, value: Any) -> Any:
    if Range in (kinds := typing.get_args(field.type)):
        return _number_or_range(field.name, value, kinds[0], **field.metadata)
    if field.type is dict:
        return _checked_parameters(field.name, value)
    if field.type is bool:
        if (flag := _BOOLEANS.get(str(value).lower())) is None:
            raise InputError(f"{field.name} must be true or false, not {value!r}.")
        return flag
    if field.type is str:
        if not isinstance(value, str | Path):
            raise InputError(f"{field.name} must be text, not {value!r}.")
        is_own = field.metadata.get("or_own") and names_function(str(value))
        if not is_own and value not in field.metadata.get("choices", [value]):
            raise unknown(field.name, str(value), field.metadata["choices"])
        return str(value)
    return checked_number(field.name, value, field.type, **field.metadata)


def respelled(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` under our own names. Two spellings of one setting are refused."""
    for alias, name in ALIASES.items():
        if alias in values and name in values:
            raise InputError(f"{alias} and {name} are one setting. Give only one of them.")
    return gathered({ALIASES.get(key, key): value for key, value in values.items()})


def gathered(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values`, with each `env.NAME` among the parameters in `env`. Text may spell a number."""
    rest = {key: value for key, value in values.items() if not key.startswith("env.")}
    if dotted := {key[4:]: values[key] for key in values.keys() - rest.keys()}:
        rest["env"] = _checked_parameters("env", rest.get("env", {})) | {
            key: literal(value) if isinstance(value, str) else value
            for key, value in dotted.items()
        }
    return rest


def layered(config: str | os.PathLike | None, *later: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in the TOML file `config`, if any, overridden by each of `later` in turn."""
    layers = [read_toml(Path(config)) if config else {}, *later]
    values: dict[str, Any] = {}
    for layer in map(respelled, layers):
        if all(isinstance(each.get("env"), Mapping) for each in (values, layer)):
            layer["env"] = {**values["env"], **layer["env"]}
        values |= layer
    return values


def checked(schema: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` converted to the types of the dataclass `schema`, within its limits."""
    fields = {field.name: field for field in dataclasses.fields(schema)}
    for key in (values := respelled(values)):
        if key not in fields:
            raise unknown("setting", key, fields)
    return {key: _checked(fields[key], value) for key, value in values.items()}


def _spelled(value: Any) -> str:
    """As `env.NAME` reads it: text that would spell something else is quoted."""
    return repr(value) if isinstance(value, str) and literal(value) != value else str(value)


def as_flags(given: Mapping[str, Any], flags: Mapping[str, str]) -> list[str]:
    """The words of a command that sets `given`. `flags` are the settings that have their own."""
    dotted = {f"env.{key}": _spelled(value) for key, value in given.get("env", {}).items()}
    return [
        word
        for key, value in ({key: given[key] for key in given if key != "env"} | dotted).items()
        for word in ((flags[key], str(value)) if key in flags else ("--set", f"{key}={value}"))
    ]


def read_toml(path: Path) -> dict[str, Any]:
    """The `key = value` pairs of a config file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The config file {path} is larger than the limit of 1 MiB.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read the config file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"The config file {path} is not UTF-8. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"The config file {path} is not valid TOML at {_failing_line(text, error)!r}: {error}. "
            'Write one setting a line, as in `steps = 1e6` or `recipe = "ppo"`.'
        ) from error


def _failing_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """tomllib's message gives a line's number, or says "end of document", but never its key."""
    place = re.search(r"at line (\d+), column \d+\)$", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    return line.strip()[:80]

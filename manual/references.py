"""Write the references of the settings and the commands from the code.

python -m manual.references
"""

import dataclasses
import functools
import inspect
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import griffe
import typer

from rwojax.cli.app import app
from rwojax.config.schema import Config
from rwojax.core.conditions import Conditions
from rwojax.core.ranges import Range
from rwojax.core.settings import ALIASES
from rwojax.evaluation.targets import TargetSettings
from rwojax.reporting.tables import markdown
from rwojax.students.config import BaselineConfig, DistillConfig, EstimateConfig
from rwojax.tasks.registry import TASKS, get_task

ROOT = Path(__file__).parents[1]
_PAPER_TASKS = ("pointmass", "cartpole", "car")
_NOTICE = "<!-- Written by `python -m manual.references`. Edit the code, and run that again. -->"

Overrides = Mapping[str, Mapping[str, Any]]  # the defaults that each task or target has instead


@functools.cache
def _package() -> Any:
    return griffe.load("rwojax", search_paths=[ROOT], allow_inspection=False)


def meaning(schema: type, name: str) -> str:
    """The docstring under the field `name`, in the nearest class that has one."""
    # The classes of a task's own settings are merged into one, and so are not among the bases.
    owns = [task.training_settings for task in TASKS.values()]
    owns += [task.evaluation_settings for task in TASKS.values()]
    for owner in (*schema.__mro__, *owns):
        if owner.__module__.startswith("rwojax.") and name in inspect.get_annotations(owner):
            path = f"{owner.__module__.removeprefix('rwojax.')}.{owner.__name__}.{name}"
            if docstring := _package()[path].docstring:
                return " ".join(docstring.value.split())
    raise LookupError(f"The setting {name} of {schema.__name__} needs a docstring.")


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f"`{value}`" if value else "none"
    if value is dataclasses.MISSING:
        return "none"
    return f"{value:,.10g}"


def _allowed(field: dataclasses.Field) -> str:
    limits = field.metadata
    if "low" in limits:
        kinds = typing.get_args(field.type) or [field.type]
        span = f"{_value(limits['low'])} to {_value(limits['high'])}"
        return span + ", whole" * (int in kinds) + ", or a range" * (Range in kinds)
    if "choices" in limits:
        names = [*filter(None, limits["choices"]), *["module:function"] * limits["or_own"]]
        return ", ".join(map(_value, names))
    return {bool: "true, false", str: "text", dict: "names with values"}[field.type]  # type: ignore[index]


def _default(field: dataclasses.Field, overrides: Overrides) -> str:
    others = [
        f"{name}: {_value(values[field.name])}"
        for name, values in overrides.items()
        if values.get(field.name, field.default) != field.default
    ]
    return "; ".join([_value(field.default), *others])


def _table(schema: Any, without: Any = None, overrides: Overrides | None = None) -> str:
    """The settings of `schema`, less those of `without` that no task or target changes."""
    overrides = overrides or {}
    shown = {field.name for field in dataclasses.fields(without)} if without else set()
    shown -= {key for values in overrides.values() for key in values}
    rows = [
        [
            f"`{field.name}`",
            meaning(schema, field.name),
            _default(field, overrides),
            _allowed(field),
        ]
        for field in dataclasses.fields(schema)
        if field.name not in shown
    ]
    return markdown(["Setting", "Meaning", "Default", "Allowed"], rows)


def settings_page() -> str:
    recipes = {name: get_task(name).presets["ppo"].settings for name in _PAPER_TASKS}
    car = get_task("car")
    students = {"car": car.distill_defaults, "robots": car.targets["stretch"].distill_defaults}
    aliases = ", ".join(f"`{alias}` for `{name}`" for alias, name in ALIASES.items())
    page = Path(__file__).with_name("settings.md").read_text(encoding="utf-8")
    return f"{_NOTICE}\n\n" + page.format(
        aliases=aliases,
        conditions=_table(Conditions),
        training=_table(Config, Conditions, recipes),
        targets=_table(TargetSettings, Conditions),
        distilling=_table(DistillConfig, TargetSettings, students),
        estimating=_table(EstimateConfig, TargetSettings, {"car": car.estimate_defaults}),
        pixels=_table(BaselineConfig, TargetSettings),
    )


def _parameter_row(parameter: Any) -> list[str]:
    """Its spelling and its help."""
    if parameter.param_type_name == "argument":
        spelling = parameter.metavar or parameter.name.upper()
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
        spelling = ", ".join([*parameter.opts, *parameter.secondary_opts]) + value
    if not parameter.help:
        raise LookupError(f"{spelling} needs a help text.")
    has_default = parameter.default not in (None, False, "") or type(parameter.default) is int
    default = f" The default is `{parameter.default}`." if has_default else ""
    return [f"`{spelling}`", parameter.help.replace("\\[", "[") + default]


def commands_page() -> str:
    commands: Any = typer.main.get_command(app)
    parts = [_NOTICE, "# Commands", "```sh\nrwo list\n```"]
    parts.append("Each command also takes `--help`.")
    parts.append("Progress goes to stderr, and results go to stdout. Bad input exits with 2.")
    for name, command in commands.commands.items():
        rows = [_parameter_row(each) for each in command.params if not each.hidden]
        parts += [f"## rwo {name}", command.help.replace("\b\n", "")]
        parts += [markdown(["Argument or option", "Meaning"], rows)] if rows else []
    return "\n\n".join(parts) + "\n"


PAGES = {ROOT / "docs/settings.md": settings_page, ROOT / "docs/commands.md": commands_page}

if __name__ == "__main__":
    for path, write in PAGES.items():
        path.write_text(write(), encoding="utf-8")

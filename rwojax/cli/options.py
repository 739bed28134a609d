"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rwojax.core.errors import InputError
from rwojax.core.settings import layered
from rwojax.core.user_code import names_function

Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any other setting; see docs/configuration.md."),
]
ConfigFile = Annotated[Path | None, Option(metavar="FILE.toml", help="Settings from a file.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="[default: new, under runs/]")]
Resume = Annotated[bool, Option("--resume", help="Go on with the run in --out.")]
Seed = Annotated[str | None, Option(metavar="N", help="[default: 0]")]
Steps = Annotated[str | None, Option(metavar="N", help="Rounded up to whole updates.")]
Features = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your own reward features.")
]
Memory = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your own memory, a Flax RNN cell.")
]
Network = Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="Your own network.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def assigned(assignments: list[str] | None) -> dict[str, str]:
    """The keys and values of `--set`, as they are spelled."""
    values = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        values[key.strip()] = value.strip()
    return values


def gather(config: Path | None, assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Settings from a file, overridden by `--set`, overridden by the flags that were given."""
    given = {key: each for key, each in flags.items() if each is not None}
    return layered(config, assigned(assignments), given)


def own_parts(
    assignments: list[str] | None, **flags: str | None
) -> tuple[dict[str, Any], list[str]]:
    """The user's code that a policy needs again, from `flags` or `--set`, and the rest."""
    rest = []
    for assignment in assignments or []:
        key, _, value = map(str.strip, assignment.partition("="))
        if key in flags and names_function(value):
            flags[key] = flags[key] or value
        else:
            rest.append(assignment)
    return flags, rest

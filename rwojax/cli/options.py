"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rwojax.core.errors import InputError
from rwojax.core.settings import layered
from rwojax.core.user_code import names_function

Assignments = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set any other setting. Repeat --set for more settings. docs/settings.md lists them.",
    ),
]
ConfigFile = Annotated[
    Path | None,
    Option(
        metavar="FILE.toml",
        help="Read settings from this TOML file. --set and the other options override the file.",
    ),
]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="The run folder to write. [default: a new folder under runs/]"),
]
Resume = Annotated[
    bool, Option("--resume", help="Continue the run in --out from its last checkpoint.")
]
Seed = Annotated[str | None, Option(metavar="N", help="The random seed. [default: 0]")]
Steps = Annotated[
    str | None,
    Option(
        metavar="N",
        help="The number of environment steps to train for, rounded up to whole updates.",
    ),
]
Features = Annotated[
    str | None,
    Option(
        metavar="MODULE:FUNCTION",
        help="Your own function that turns past rewards and actions into the policy's "
        "inputs. A policy that was trained with it needs it again.",
    ),
]
Memory = Annotated[
    str | None,
    Option(
        metavar="MODULE:FUNCTION",
        help="Your own recurrent memory, as a Flax RNN cell. A policy that was trained with "
        "it needs it again.",
    ),
]
Network = Annotated[
    str | None,
    Option(
        metavar="MODULE:FUNCTION",
        help="Your own network, as a rwojax.rl.Network. A policy that was trained with it "
        "needs it again.",
    ),
]
AsJson = Annotated[
    bool, Option("--json", help="Print the result as one JSON object, and nothing else on stdout.")
]


def assigned(assignments: list[str] | None) -> dict[str, str]:
    """Return the keys and values of `--set`, as unparsed text."""
    values = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        values[key.strip()] = value.strip()
    return values


def gather(config: Path | None, assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Return the merged settings. Flags override `--set`, and `--set` overrides the file."""
    given = {key: each for key, each in flags.items() if each is not None}
    return layered(config, assigned(assignments), given)


def own_parts(
    assignments: list[str] | None, **flags: str | None
) -> tuple[dict[str, Any], list[str]]:
    """Separate the user's features, memory and network from the other `--set` assignments.

    Returns each part's `module:function` name, from `flags` or from `--set`, and the remaining
    assignments.
    """
    rest = []
    for assignment in assignments or []:
        key, _, value = map(str.strip, assignment.partition("="))
        if key in flags and names_function(value):
            flags[key] = flags[key] or value
        else:
            rest.append(assignment)
    return flags, rest

"""The commands for bringing a task and taking a policy away."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rwojax.cli.options import AsJson
from rwojax.reporting.progress import say

Features = Annotated[
    str | None, Option(metavar="MODULE:FUNCTION", help="Your own reward features.")
]


def check(
    task: Annotated[str, Argument(help="gymnax:ID, brax:NAME, module:function or a built-in.")],
    features: Features = None,
    seed: int = 0,
    as_json: AsJson = False,
) -> None:
    """Test a task's interface, and measure how much its reward tells about its state."""
    from rwojax.api.check import check
    from rwojax.cli.output import stdout_kept_clean

    say(f"Playing {task} at random, and fitting a predictor of its state ...")
    with stdout_kept_clean():
        report = check(task, features=features, seed=seed)
    print(json.dumps(report.to_dict()) if as_json else report)


def export(
    policy: Annotated[str, Argument(help="A name from `rwo list`, run folder or policy file.")],
    out: Annotated[Path, Option(metavar="FILE.npz|FILE.onnx", help="The file to write.")],
    features: Features = None,
) -> None:
    """Write a policy as a policy file, or as one step in ONNX."""
    from rwojax.api.export import export

    say(f"Wrote {export(policy, out, features=features)}")


COMMANDS: dict[str, Callable] = {"check": check, "export": export}

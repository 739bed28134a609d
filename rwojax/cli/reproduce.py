"""`rwo reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from rwojax.core.errors import Stopped
from rwojax.reporting.progress import say


def reproduce(
    experiments: Annotated[list[str] | None, Argument(help="[default: all]")] = None,
    quick: Annotated[bool, Option("--quick", help="A smoke run, with no real results.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: runs/reproduce]")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list them, with their cost.")] = False,
) -> None:
    """Rerun the paper's tables and figures, and ours. It resumes where it was stopped."""
    from rwojax.experiments.runner import reproduce

    try:
        for table in reproduce(experiments or (), out, quick, dry_run):
            print(table, flush=True)
    except Stopped as stop:
        say(f"Saved {stop.folder.name} at step {stop.step}. To go on, repeat the command.")
        raise Exit(128 + stop.signal_number) from stop

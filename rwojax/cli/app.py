"""The `rwo` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import functools
import gc
import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer

from rwojax.cli import tools, training, transfer, tuning
from rwojax.core.errors import DivergedError, InputError, Stopped
from rwojax.core.stops import Interrupted
from rwojax.reporting.progress import say
from rwojax.reporting.streams import standard_streams

app = typer.Typer(
    help="Train policies that see only their rewards and actions, and run them anywhere.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _reporting_stops(command: Callable) -> Callable:
    """Wrap `command` to report a stop. Typer would exit silently on any `KeyboardInterrupt`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        # A simulator that parses the command line as it is imported must not find our flags.
        argv, sys.argv = sys.argv, sys.argv[:1]
        try:
            command(**arguments)
            sys.stdout.flush()  # a result that cannot be delivered is a failure
        except Stopped as stop:
            say(str(stop))
            raise typer.Exit(128 + stop.signal_number) from stop
        except Interrupted as stop:
            raise typer.Exit(128 + stop.signal_number) from stop
        except SystemExit as error:  # from the user's code, since ours never calls `sys.exit`
            raise InputError(
                f"Your code called sys.exit({error}) before there was a result."
            ) from error
        finally:
            sys.argv = argv

    return run


_COMMANDS: dict[str, Callable] = {
    "tune": tuning.tune,
    "train": training.train,
    "config": training.config,
    "eval": transfer.evaluate,
    "compare": transfer.compare,
    "distill": transfer.distill,
    "estimate": transfer.estimate,
    "check": tools.check,
    "export": tools.export,
    "reproduce": training.reproduce,
    "bench": training.bench,
    "scene": tools.scene,
    "list": tools.list_names,
    "doctor": tools.doctor,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_reporting_stops(_command))


def _show_warning(message: Warning | str, *where: Any, **details: Any) -> None:
    say(f"Warning: {message}")


def _show_unraisable(report: Any) -> None:
    """Report an unraisable exception, unless it is "Event loop is closed".

    When one array of a checkpoint fails, TensorStore's other callbacks arrive after Orbax has
    closed its event loop. Those errors add nothing.
    """
    if str(report.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(report)


def main() -> None:
    # Collect garbage rarely. Imports and tracing make millions of long-lived objects, and each
    # collection visits them.
    gc.set_threshold(100_000)
    warnings.showwarning, sys.unraisablehook = _show_warning, _show_unraisable
    with standard_streams():
        try:
            app(prog_name="rwo")
        except (InputError, DivergedError, OSError) as error:
            say(" ".join([f"Error: {error}", *getattr(error, "__notes__", ())]))
            sys.exit(2 if isinstance(error, InputError) else 1)

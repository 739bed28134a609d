"""Measure rwojax against its peers, print the tables, and write them as JSON with plots."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks import h100, peers, record, report
from benchmarks.figures import absence, has_failure
from benchmarks.sections import SECTIONS
from benchmarks.session import ROOT, Session
from rwojax.core.errors import InputError
from rwojax.reporting.progress import say

_INSTALLABLE = (*peers.NAMES, h100.NAME)


def _holds(folder: Path, name: str) -> bool:
    return h100.is_installed(folder) if name == h100.NAME else peers.python_of(folder).exists()


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    add("--quick", action="store_true", help="smoke sizes, which only show that the suite runs")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="default: benchmarks/results, or runs/benchmarks-quick",
    )
    add("--setup", nargs="+", choices=_INSTALLABLE, help="install these, and measure nothing")
    for name in _INSTALLABLE:
        add(f"--{name}", type=Path, metavar="VENV", help=f"its environment (default: .venv-{name})")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}. Choose from {', '.join(SECTIONS)}.")
    options.environments = {}
    for name in _INSTALLABLE:
        given = getattr(options, name)
        if given and not options.setup and not _holds(given, name):
            parser.error(f"{given} does not hold {name}. Add --setup {name} to install it there.")
        options.environments[name] = given or ROOT / f".venv-{name}"
    return options


def _run(session: Session, names: Sequence[str], folder: Path) -> int:
    if reason := absence(session.hardware):
        raise InputError(f"Starting JAX {reason}. Try `rwo doctor`.")
    path = folder / f"{session.hardware['platform']}.json"
    folder.mkdir(parents=True, exist_ok=True)
    record.check_alike(path, session.hardware, session.quick)
    for name in names:
        record.store(
            path, name, record.entry(name, session, partial(SECTIONS[name].measure, session))
        )
    results = record.read(path)
    print(report.text(results))
    report.save_plots(results, path)
    say(f"Wrote {path}, and its plots beside it.")
    return int(any(has_failure(results[name]) for name in names))


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if a measurement failed, and 2 for bad input."""
    options = _parse(arguments)
    names = [name for name in SECTIONS if name in (options.sections or SECTIONS)]
    usual = ROOT / ("runs/benchmarks-quick" if options.quick else "benchmarks/results")
    try:
        if options.setup:
            for name in options.setup:
                install = h100.install if name == h100.NAME else partial(peers.install, name)
                install(options.environments[name])
            return 0
        with tempfile.TemporaryDirectory(prefix="rwojax-benchmarks-") as scratch:
            session = Session(Path(scratch), options.quick, options.environments)
            return _run(session, names, options.out or usual)
    except (InputError, OSError, subprocess.CalledProcessError) as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        say("Stopped. The sections that had finished are kept.")
        return 130


if __name__ == "__main__":
    sys.exit(main())

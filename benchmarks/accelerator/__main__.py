"""Measure rwojax on this machine's GPU or TPU. With neither, rehearse that on the CPU."""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks import record
from benchmarks.accelerator import tables
from benchmarks.accelerator.parts import PARTS, Parts
from benchmarks.accelerator.tables import RECORD
from benchmarks.figures import absence, has_failure
from benchmarks.session import ROOT, Session
from rwojax.core.errors import InputError
from rwojax.reporting.progress import say

_REHEARSAL = ROOT / "runs/accelerator-rehearsal"
_MINUTES = 7.5  # which leaves time to end within 8


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerator", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: those not done)")
    add("--out", type=Path, metavar="DIR", help="default: benchmarks/results")
    add("--minutes", type=float, default=_MINUTES, help="stop after so long (default: %(default)s)")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    if not options.minutes > 0:
        parser.error("--minutes must be above 0.")
    return options


def _run(session: Session, names: Sequence[str], out: Path | None) -> int:
    if reason := absence(session.hardware):
        raise InputError(f"Starting JAX {reason}. Try `rwo doctor`.")
    session.quick = session.on_cpu
    if session.on_cpu:
        say("JAX sees no GPU or TPU, so this is a rehearsal. If you have one, try `rwo doctor`.")
    path = (out or (_REHEARSAL if session.on_cpu else RECORD.parent)) / RECORD.name
    path.parent.mkdir(parents=True, exist_ok=True)
    record.check_alike(path, session.hardware, session.quick)
    done = record.finished(path)
    wanted = names or [name for name in PARTS if name not in done]
    for name in wanted:
        if session.seconds_left > 0:
            part = partial(PARTS[name], Parts(session))
            record.store(path, name, record.entry(name, session, part))
    print(tables.text(record.read(path)))
    say(f"Wrote {path}.")
    results = record.read(path)
    if left := [name for name in wanted if name not in results or has_failure(results[name])]:
        say(f"These parts failed or had no time: {', '.join(left)}. Repeat the command for them.")
    return int(bool(left))


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 1 if a part failed or had no time, and 2 for bad input."""
    options = _parse(arguments)
    deadline = time.monotonic() + 60 * options.minutes
    try:
        with tempfile.TemporaryDirectory(prefix="rwojax-benchmarks-") as scratch:
            session = Session(Path(scratch), False, {}, deadline=deadline)
            return _run(session, options.parts, options.out)
    except (InputError, OSError) as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        say("Stopped. The parts that had finished are kept.")
        return 130


if __name__ == "__main__":
    sys.exit(main())

"""Fill the tables of `docs/performance.md` from the records: `python -m benchmarks.publish`."""

import sys

from benchmarks import record, report
from benchmarks.accelerator import tables
from benchmarks.pages import filled
from benchmarks.sections import SECTIONS
from benchmarks.session import ROOT
from rwojax.core.errors import InputError

PAGE = ROOT / "docs/performance.md"
RECORD = ROOT / "benchmarks/results/cpu.json"


def published(page_text: str, results: record.Record) -> str:
    """The page with every table filled from `results`, which must be whole and of real sizes."""
    if missing := [name for name in SECTIONS if name not in results]:
        raise InputError(f"Results are missing. Run: python -m benchmarks {' '.join(missing)}")
    if any(entry["quick"] for entry in results.values()):
        raise InputError("Results of --quick are not for publishing. Measure without it.")
    return filled(page_text, report.tables(results))


def with_accelerator(page_text: str, results: record.Record) -> str:
    """The page with the tables of `make accelerator-report`, or with none if it was never run."""
    if any(entry["quick"] for entry in results.values()):
        raise InputError("A rehearsal on a CPU is not for publishing.")
    return filled(page_text, {"accelerator": tables.text(results)})


def main() -> int:
    try:
        results = record.read(RECORD)
        page = published(PAGE.read_text(encoding="utf-8"), results)
        PAGE.write_text(with_accelerator(page, record.read(tables.RECORD)), encoding="utf-8")
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    report.save_plots(results, RECORD)
    return 0


if __name__ == "__main__":
    sys.exit(main())

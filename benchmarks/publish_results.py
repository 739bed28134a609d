"""Copy finished experiments from a `rwo reproduce` folder into the docs, and refill their tables.

python -m benchmarks.publish_results runs/reproduce
"""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks import ares
from benchmarks.pages import blocks, filled
from benchmarks.tuner import tables as tuner
from rwojax.experiments.results import summary, table
from rwojax.reporting.tables import markdown

README = Path(__file__).parents[1] / "README.md"
PAGE = README.parent / "docs/results.md"
PUBLISHED = PAGE.with_suffix("")


def tables() -> dict[str, str]:
    """The table of each published experiment, and of the benchmarks of ARES and of the tuner."""
    paths = sorted(PUBLISHED.glob("*.json"))
    found = {path.stem: table(json.loads(path.read_bytes())) for path in paths}
    found |= tuner.tables(json.loads(tuner.RESULTS.read_bytes()))
    return found | {"ares": ares.table(json.loads(ares.RESULTS.read_bytes()))}


def headline() -> dict[str, str]:
    """The README's table: the main columns of `fig-4`, with only their means and intervals."""
    columns = {
        "Our `paper` recipe": "The paper's method here",
        "Our default": "Our default",
        "State-based": "Seeing the state",
        "Idle": "Doing nothing",
    }
    rows = []
    for task, row in json.loads((PUBLISHED / "fig-4.json").read_bytes())["table"].items():
        quoted = row["The paper (share of state-based)"].split()[0]
        cells = ("{:.1f} ± {:.1f}".format(*summary(row[column])) for column in columns)
        rows.append([task, quoted, *cells])
    return {"headline": markdown(["Task", "The paper reports", *columns.values()], rows)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, page = parser.parse_args().folder, PAGE.read_text(encoding="utf-8")
    finished = [folder / f"{name}.json" for name in blocks(page)]
    finished = [path for path in finished if path.with_suffix(".png").exists()]
    if not finished:
        parser.error(f"{folder} holds no finished experiment that {PAGE.name} has a block for")
    if any(json.loads(path.read_bytes())["quick"] for path in finished):
        parser.error(f"{folder} holds a smoke run")
    PUBLISHED.mkdir(exist_ok=True)
    for path in finished:
        shutil.copy(path, PUBLISHED)
        shutil.copy(path.with_suffix(".png"), PUBLISHED)
    page, readme = filled(page, tables()), filled(README.read_text(encoding="utf-8"), headline())
    PAGE.write_text(page, encoding="utf-8")
    README.write_text(readme, encoding="utf-8")


if __name__ == "__main__":
    main()

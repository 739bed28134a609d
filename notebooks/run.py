"""Run notebooks, each in an empty folder. `make notebooks` runs them all at small sizes.

python notebooks/run.py --write notebooks/quick_start.ipynb    # full size; keeps the outputs
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def run(path: Path, write: bool) -> None:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(notebook, record_timing=False).execute(cwd=folder)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    if not any("image/png" in output.get("data", {}) for output in outputs):
        raise SystemExit(f"{path} drew no picture.")
    if write:
        for cell in notebook.cells:
            if cell.cell_type == "code":  # progress lines tell only of the machine that ran it
                cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
        nbformat.write(notebook, path)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run notebooks, each in an empty folder.")
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true", help="run at full size, and keep outputs")
    arguments = parser.parse_args()
    os.environ["RWO_SMALL"] = "" if arguments.write else "1"
    for path in arguments.paths:
        started = time.monotonic()
        run(path, arguments.write)
        print(f"{path} ran in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()

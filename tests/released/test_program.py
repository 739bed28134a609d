"""A program that follows the released docs still runs."""

import runpy
from pathlib import Path


def test_a_program_for_the_released_interface_runs_to_its_end(rwo):
    program = runpy.run_path(str(Path(__file__).with_name("program.py")))
    assert program["main"](rwo)[-1] == "commands"

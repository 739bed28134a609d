"""What release ef6e6c9 stored: it gives the same actions, and its runs end as they would have."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import rwojax

RELEASE = Path(__file__).parents[1] / "fixtures/release-ef6e6c9"
ENDS = json.loads((RELEASE / "ends.json").read_text())


@pytest.fixture
def made(toy):
    """The names in the script that made the fixtures."""
    return runpy.run_path(str(RELEASE / "make.py"))


@pytest.mark.parametrize("name", ENDS["actions"])
def test_a_product_gives_the_actions_that_it_gave(name, made):
    found = made["PROBES"][name]()["actions"]
    np.testing.assert_allclose(found, ENDS["actions"][name], atol=1e-4)


@pytest.mark.parametrize("name", ENDS["biases"])
def test_an_unfinished_run_ends_as_that_release_ended_it(name, made, tmp_path):
    function, arguments, again, _ = made["RUNS"][name]
    folder = shutil.copytree(RELEASE / name, tmp_path / "run")
    getattr(rwojax, function)(*arguments, out=folder, resume=True, progress=False, **again)
    record = json.loads((folder / "run.json").read_text())
    assert [launch["step"] for launch in record["resumes"]] == [128]

    began, ended = made["biases"](RELEASE / name), made["biases"](folder)
    assert ended.keys() == ENDS["biases"][name].keys()
    for path, expected in ENDS["biases"][name].items():
        learned = np.abs(np.subtract(expected, began[path])).max()
        # The pixel baseline now draws other noise. Every other run differs only by rounding.
        allowed = learned * (3 if name == "baseline" else 0.02)
        assert learned > 0 and ended[path] != began[path]
        np.testing.assert_allclose(ended[path], expected, atol=allowed, rtol=0)

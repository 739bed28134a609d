import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def rigs_on_the_path():
    sys.path.insert(0, folder := str(Path(__file__).parent))
    yield
    sys.path.remove(folder)


@pytest.fixture
def rigs(monkeypatch, tmp_path):
    """The stand-in instruments, with an empty log of their calls."""
    import rigs

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIG_LOG", str(tmp_path / "calls.log"))
    (tmp_path / "calls.log").touch()
    return rigs

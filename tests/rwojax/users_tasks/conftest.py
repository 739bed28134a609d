import sys
from pathlib import Path

import pytest

from rwojax.core import user_code


@pytest.fixture(autouse=True)
def fresh_process(monkeypatch):
    """Start each test like a process that has been given no code, with `rails` on its path."""
    monkeypatch.setattr(user_code, "_ADMITTED", {})
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parent)])


@pytest.fixture
def rails():
    import rails

    return rails

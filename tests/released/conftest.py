import importlib
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    """The user's module that the stored runs name, importable as it was for them."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fixtures/release-79f34cb")
    return importlib.import_module("toy")

import importlib
from pathlib import Path

import pytest


@pytest.fixture(scope="module", autouse=True)
def dots():
    """The stand-in targets, importable here and in workers, with an empty log."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).with_name("stand_ins"))
        module = importlib.import_module("dots")
        module.LOG.clear()
        yield module


@pytest.fixture(scope="session")
def small():
    sizes = {"encoder_size": 32, "memory_size": 16, "hidden_size": 32}
    return {"envs": 8, "window": 5, "workers": 1, **sizes}

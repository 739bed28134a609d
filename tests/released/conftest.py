import importlib
from pathlib import Path

import jax
import pytest


@pytest.fixture(autouse=True)
def quick_compiling(monkeypatch):
    """These runs take a few tiny steps, and XLA's fusion emitters would double their time."""
    usual = jax.stages.Lowered.compile

    def compile_(lowered, compiler_options=None, **rest):
        options = {**(compiler_options or {}), "xla_cpu_use_fusion_emitters": False}
        return usual(lowered, options, **rest)

    monkeypatch.setattr(jax.stages.Lowered, "compile", compile_)


@pytest.fixture(autouse=True)
def toy(monkeypatch):
    """The user's module that the stored runs name, importable as it was for them."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fixtures/release-79f34cb")
    return importlib.import_module("toy")

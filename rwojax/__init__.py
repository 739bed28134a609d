"""Reward as Observation: policies that see only their past rewards and actions.

The names below are the public interface. They load on first use, so that `load_policy` never
imports JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rwojax.errors import DivergedError, InputError
    from rwojax.exporting.export import export
    from rwojax.own.checking import check
    from rwojax.pixels.commands import distill, estimate
    from rwojax.pixels.viewer_file import load_student
    from rwojax.policy_file import load_policy
    from rwojax.training.pure import make_trainer
    from rwojax.training.runner import train
    from rwojax.transfer.evaluate import evaluate

__all__ = [
    "DivergedError",
    "InputError",
    "check",
    "distill",
    "estimate",
    "evaluate",
    "export",
    "load_policy",
    "load_student",
    "make_trainer",
    "train",
]

_HOMES = {
    "DivergedError": "rwojax.errors",
    "InputError": "rwojax.errors",
    "check": "rwojax.own.checking",
    "export": "rwojax.exporting.export",
    "distill": "rwojax.pixels.commands",
    "estimate": "rwojax.pixels.commands",
    "load_student": "rwojax.pixels.viewer_file",
    "evaluate": "rwojax.transfer.evaluate",
    "load_policy": "rwojax.policy_file",
    "make_trainer": "rwojax.training.pure",
    "train": "rwojax.training.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rwojax' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

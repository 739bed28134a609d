"""Reward as Observation: policies that see only their past rewards and actions.

The names below are the public interface. Each name is imported on first use, so that a program that
calls only `tune` or `load_policy` never imports JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rwojax.api.check import check
    from rwojax.api.compare import compare
    from rwojax.api.distill import distill, estimate
    from rwojax.api.evaluate import evaluate
    from rwojax.api.export import export
    from rwojax.api.generator import TunerGenerator as TunerGenerator
    from rwojax.api.load_policy import load_policy
    from rwojax.api.make_trainer import make_trainer
    from rwojax.api.reward_only import reward_only
    from rwojax.api.scipy_method import scipy_method
    from rwojax.api.train import train
    from rwojax.api.tune import tune
    from rwojax.core.errors import DivergedError, InputError
    from rwojax.policies.vision_file import load_student
    from rwojax.tuner.tuner import Tuner

__all__ = [
    "DivergedError",
    "InputError",
    "Tuner",
    "check",
    "compare",
    "distill",
    "estimate",
    "evaluate",
    "export",
    "load_policy",
    "load_student",
    "make_trainer",
    "reward_only",
    "scipy_method",
    "train",
    "tune",
]

_HOMES = {name: f"rwojax.api.{name}" for name in __all__} | {
    "DivergedError": "rwojax.core.errors",
    "InputError": "rwojax.core.errors",
    "Tuner": "rwojax.tuner.tuner",
    # `TunerGenerator` needs the `gest` extra, so it is not in `__all__` for `import *`.
    "TunerGenerator": "rwojax.api.generator",
    "estimate": "rwojax.api.distill",
    "load_student": "rwojax.policies.vision_file",
}


def __getattr__(name: str) -> Any:
    if name == "rl":
        return importlib.import_module("rwojax.rl")
    if name not in _HOMES:
        raise AttributeError(f"module 'rwojax' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

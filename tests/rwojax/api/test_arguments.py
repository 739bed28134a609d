import dataclasses
import inspect
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rwojax
from rwojax.config.schema import Config

CALLS = {
    "train": {"task": "pointmass"},
    "make_trainer": {"task": "pointmass"},
    "check": {"task": "pointmass"},
    "evaluate": {"policy": "pointmass"},
    "compare": {"policies": ["pointmass"]},
    "distill": {"policy": "pointmass", "target": "pixels"},
    "estimate": {"task": "pointmass", "target": "pixels"},
    "export": {"policy": "pointmass", "out": "copy.npz"},
    "load_policy": {"source": "pointmass"},
    "reward_only": {"env": gymnasium.make("Pendulum-v1")},
    "load_student": {"source": "nothing"},
    "tune": {"measure": sum, "bounds": [(0, 1)]},
}
ALWAYS_WRONG = [object(), b"text", [1j], 1j]


@pytest.fixture(autouse=True)
def leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rwojax.runs.run_folder.claimed", lambda _: pytest.fail("It was accepted."))
    yield
    assert not list(tmp_path.iterdir())


def test_every_public_function_is_tried():
    """But for the one that SciPy calls."""
    assert {*CALLS, "scipy_method"} == {name for name in rwojax.__all__ if name.islower()}


@pytest.mark.parametrize("function", CALLS)
def test_an_argument_of_the_wrong_type_is_named(function):
    call = getattr(rwojax, function)
    for name in set(inspect.signature(call).parameters) - {
        "settings",
        "sensor",
        "memory",
        "network",
    }:
        for wrong in ALWAYS_WRONG:
            with pytest.raises(rwojax.InputError, match=rf"\b{name} must be"):
                call(**CALLS[function] | {name: wrong})


def test_so_is_a_setting():
    for field in dataclasses.fields(Config):
        for wrong in [*ALWAYS_WRONG, None, {}, np.ones(3)]:
            if field.name == "init" and wrong is None:  # which is to train from scratch
                continue
            if field.name == "env" and isinstance(wrong, dict):  # which is its right type
                continue
            with pytest.raises(rwojax.InputError, match=rf"^{field.name} must be"):
                rwojax.train(**{"task": "pointmass", field.name: wrong})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"out": 3}, "out must be text or a path or None, not 3"),
        ({"out": "a\0b"}, "out must hold no null"),
        ({"config": {"steps": 1}}, "config must be text or a path"),
        ({"resume": "no", "out": "run"}, "resume must be True or False, not 'no'"),
        ({"seeds": [1, 2]}, "seeds must be a whole number"),
        ({"sweep": {"dither": np.array(0.1)}}, "dither needs a list"),
        ({"sweep": {"dither": b"\1\2"}}, "dither needs a list"),
        ({"target": 3}, "target must be text"),
        ({"learning_rate": lambda step: 0.1}, "learning_rate must be a number"),
    ],
)
def test_likely_mistakes(given, message):
    with pytest.raises(rwojax.InputError, match=message):
        rwojax.train("pointmass", **given)


def test_a_trainer_starts_only_from_a_key():
    trainer = rwojax.make_trainer("pointmass-1d")
    for wrong in (0, "0", None, object()):
        with pytest.raises(rwojax.InputError, match="init takes one key"):
            trainer.init(wrong)


def test_loose_types_that_have_one_meaning_still_pass():
    loose = {"resume": np.True_, "progress": 0, "seeds": "2", "sweep": {"dither": np.ones(1)}}
    with pytest.raises(rwojax.InputError, match="--resume needs --out"):
        rwojax.train("pointmass", **loose)
    for drivers in (iter(["pointmass"]), rwojax.load_policy("pointmass"), "pointmass"):
        with pytest.raises(rwojax.InputError, match="Cannot read the config"):
            rwojax.estimate("pointmass", "pixels", drivers=drivers, samples=1e3, config=Path("no"))

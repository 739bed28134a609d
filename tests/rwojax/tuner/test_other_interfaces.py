"""The tuner within SciPy, as a `gest-api` generator, and as a baseline."""

import os
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gest_api.vocs import VOCS
from scipy.optimize import Bounds, minimize

import rwojax
from rwojax import InputError, TunerGenerator, scipy_method

IN_XOPT = """
from xopt import VOCS, Evaluator, Xopt
from rwojax import TunerGenerator

vocs = VOCS(variables={"a": [-2, 2], "b": [0, 9]}, objectives={"f": "MINIMIZE"}, constants={"c": 4})
evaluator = Evaluator(function=lambda p: {"f": (p["a"] - 1) ** 2 + (p["b"] - p["c"]) ** 2})
xopt = Xopt(generator=TunerGenerator(vocs, max_step=0.5), evaluator=evaluator)
xopt.random_evaluate(2, seed=0)
for _ in range(60):
    xopt.step()
assert len(xopt.data) == 62 and xopt.data[["a", "b"]][1:].diff().abs().max().max() <= 0.5
print(xopt.generator.best["a"], xopt.generator.best["b"])
"""


def distance(x, centre):
    return np.sum((x - centre) ** 2)


@pytest.mark.parametrize("bounds", [[(-2, 2)] * 2, Bounds(-2, 2)])
def test_scipy_minimises_with_it(bounds):
    seen = []
    given = {"bounds": bounds, "callback": seen.append, "options": {"maxfev": 50}}
    result = minimize(distance, [1, 1], args=(-0.5,), method=scipy_method, **given)
    assert result.success and result.nfev == len(seen) == 50
    assert result.fun == distance(result.x, -0.5) < 1e-3


def test_scipy_s_callback_can_stop_it():
    def stop(intermediate_result):
        if intermediate_result.fun < 1:
            raise StopIteration

    result = minimize(distance, [2], (0,), scipy_method, bounds=[(-3, 3)], callback=stop)
    assert not result.success and result.readings[-1] < 1 <= result.readings[:-1].min()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"bounds": None}, "bounds must be"),
        ({"options": {"maxfevs": 5}}, "Did you mean 'maxfev'"),
        ({"constraints": {"type": "ineq", "fun": sum}}, "no other constraints"),
    ],
)
def test_scipy_s_unusable_arguments_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        minimize(sum, [0], method=scipy_method, **{"bounds": [(-1, 1)], **given})


def problem(**changes):
    usual = {"variables": {"a": [-2, 2], "b": [0, 9]}, "objectives": {"f": "MAXIMIZE"}}
    return VOCS(**usual | {"constants": {"c": 4}} | changes)


def test_the_generator_suggests_and_ingests_named_points():
    generator = TunerGenerator(problem(), start={"b": 8, "a": 0}, max_step={"b": 0.5})
    assert generator.suggest(None) == [{"a": 0, "b": 8, "c": 4}]
    for step in range(70):
        (point,) = generator.suggest(1)
        failed = step == 9  # as Xopt reports an error
        generator.ingest([point | ({} if failed else {"f": -distance(point["a"], point["b"] - 3)})])
    assert generator.best["a"] == pytest.approx(generator.best["b"] - 3, abs=0.05)
    before = generator.suggest(1)
    with pytest.raises(ValueError, match="a value for a, b"):
        generator.ingest([before[0] | {"f": 1}, {"a": 0, "f": 1}])
    assert generator.suggest(1) == before
    with pytest.raises(ValueError, match="one point at a time"):
        generator.suggest(2)


@pytest.mark.parametrize(
    "changes",
    [
        {"objectives": {"f": "MAXIMIZE", "g": "MINIMIZE"}},
        {"objectives": {"f": "EXPLORE"}},
        {"constraints": {"g": ["LESS_THAN", 0]}},
        {"variables": {"a": {1, 2, 3}}},
    ],
)
def test_the_generator_refuses_what_it_cannot_tune(changes):
    vocs = problem(**changes)
    with pytest.raises(ValueError, match="The tuner"):
        TunerGenerator(vocs)


@pytest.mark.skipif("RWO_XOPT_PYTHON" not in os.environ, reason="RWO_XOPT_PYTHON is not set")
def test_the_real_xopt_runs_the_generator():
    environment = os.environ | {"PYTHONPATH": str(Path(rwojax.__file__).parents[1])}
    command = [os.environ["RWO_XOPT_PYTHON"], "-c", IN_XOPT]
    printed = subprocess.check_output(command, env=environment, text=True)
    np.testing.assert_allclose(list(map(float, printed.split())), [1, 4], atol=0.05)


class Voltages(gym.Env):
    """Its actions are settings, unless they `add_up`."""

    action_space, observation_space = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Box(-99, 99, (2,))

    def __init__(self, add_up):
        self.add_up = add_up

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal, self.setting = self.np_random.uniform(0.4, 0.8, 2), np.zeros(2, np.float32)
        return self.setting, {}

    def step(self, action):
        self.setting = self.add_up * self.setting + action
        return self.setting, np.exp(-2 * distance(self.setting, self.goal)), False, False, {}


@pytest.mark.parametrize("add_up", [0, 1])
def test_as_a_baseline_it_finds_out_whether_actions_add_up(tmp_path, monkeypatch, add_up):
    name = f"Voltages{add_up}-v0"
    gym.register(name, lambda: Voltages(add_up), max_episode_steps=40)
    found = rwojax.evaluate(f"gymnasium:{name}:tuner", episodes=4, progress=False)
    assert found.tuned == {"actions_add_up": add_up} and found.mean_return > 32


def test_as_a_baseline_it_couples_the_fibre():
    assert rwojax.evaluate("fibre:tuner(actions_add_up=1)", episodes=30).mean_return > 90

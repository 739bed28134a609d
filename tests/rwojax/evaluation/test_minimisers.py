"""SciPy's methods as controllers."""

import gc
import threading

import numpy as np
import pytest
from scipy.optimize import minimize

import rwojax
from rwojax.core.conversation import Conversation
from rwojax.evaluation import tuning
from rwojax.evaluation.minimisers import NelderMead

GOAL = np.array([0.43, -0.29])
each_method = pytest.mark.parametrize("name", ["nelder-mead", "cobyqa"])


def loss(point):
    return float(np.float32(np.sum([1, 3] * (point - GOAL) ** 2)))


def places(agent, steps, adds_up=True):
    visited, action = [np.zeros(2)], agent.reset()
    for _ in range(steps):
        visited.append(adds_up * visited[-1] + action)
        action = agent.step(-loss(visited[-1]))
    return np.array(visited[1:])


@each_method
def test_it_reads_at_the_points_that_scipy_asks_for_while_another_search_waits(name):
    controller = rwojax.load_policy(f"pointmass:{name}(probe=0.2, actions_add_up=1)")
    waiting = controller.agent()
    waiting.reset()
    asked, simplex = [], [[0, 0], [0.2, 0], [0, 0.2]]
    options = {"initial_tr_radius": 0.2} if name == "cobyqa" else {"initial_simplex": simplex}
    minimize(lambda x: asked.append(x.copy()) or loss(x), [0, 0], method=name, options=options)
    np.testing.assert_allclose(places(controller.agent(), 7), asked[:7], atol=1e-4)


@each_method
def test_it_finds_the_best_setting_and_goes_on_once_it_has_converged(name):
    controller = rwojax.load_policy(f"pointmass:{name}(probe=0.5, actions_add_up=0, restart=0.05)")
    late = places(controller.agent(), 120, adds_up=False)[-30:]
    assert np.abs(np.median(late, axis=0) - GOAL).max() < 0.02 and np.ptp(late) > 0


def test_it_waits_until_it_has_reached_a_far_point():
    agent = rwojax.load_policy("pointmass:nelder-mead(probe=2.5, actions_add_up=1)").agent()
    np.testing.assert_allclose(places(agent, 4), [[0, 0], [1, 0], [2, 0], [2.5, 0]], atol=1e-5)


def test_it_is_tuned_traced_and_scored_on_a_jax_task(monkeypatch, tmp_path):
    monkeypatch.setattr(NelderMead, "most_steps", 1)
    monkeypatch.setattr(NelderMead, "rounds", 3)
    monkeypatch.setattr(tuning, "HORIZON", 40)
    found = rwojax.evaluate("pointmass:nelder-mead", episodes=4, trace=tmp_path / "first.npz")
    assert found.tuned["actions_add_up"] == 1 and found.mean_return > 60  # idle earns 24
    assert np.load(tmp_path / "first.npz")["reward"].sum() == pytest.approx(found.returns[0], 0.05)


def test_a_search_ends_with_its_conversation_and_its_error_reaches_the_caller():
    gc.collect()
    before = set(threading.enumerate())
    talk = Conversation(lambda objective: [objective(1 / objective(0)) for _ in range(9)])
    (thread,) = set(threading.enumerate()) - before
    talk.tell(4)
    assert talk.point == 0.25
    del talk
    thread.join(30)
    assert not thread.is_alive()
    with pytest.raises(ZeroDivisionError):
        Conversation(lambda objective: 1 / objective(0)).tell(0)

"""What is measured of a user's task, and the network and the algorithm that follow."""

import functools
import json

import numpy as np
import onnxruntime
import pytest

import rwojax
from rwojax.config.resolve import Machine, resolve
from rwojax.core.seeds import agent_generator
from rwojax.profiling import measuring
from rwojax.runs.metrics_log import read_rows

SMALL = {"envs": 16, "window": 15, "devices": 1, "validation_episodes": 0, "progress": False}


@functools.cache
def measured(name):
    return measuring.measured(*measuring.opened(f"knobs:{name}"))


def resolved(name, **given):
    return resolve({"task": f"knobs:{name}", **given}, measured(name), Machine(), None)


@pytest.mark.parametrize(
    ("name", "reason"),
    [("nan", "NaN"), ("zero", "all zero"), ("wrong", "wrong"), ("loop", "cannot differentiate")],
)
def test_gradients_of_no_use_leave_the_policy_and_its_expert_to_ppo(name, reason):
    for observe in ("reward", "state"):
        run = resolved(name, observe=observe)
        assert run.config.algorithm == "ppo"
        assert run.method.startswith("algorithm=ppo, since") and reason in run.method


def test_gradients_train_a_stable_task_and_the_experts_of_the_others():
    assert resolved("forces").config.algorithm == "analytic"
    assert "the task's gradients predict what moves earn" in resolved("forces").method
    for name in ("unstable", "make"):
        assert resolved(name).config.algorithm == "ppo"
        assert resolved(name, observe="state").config.algorithm == "analytic"


def test_a_setting_overrides_the_choice():
    for given in ({"recipe": "ppo"}, {"algorithm": "ppo"}, {"discount": 0.9}):
        for observe in ("reward", "state"):
            run = resolved("forces", observe=observe, **given)
            assert (run.config.algorithm, run.config.minibatches, run.unused) == ("ppo", 8, {})
    assert resolved("wrong", algorithm="analytic").config.recipe == "analytic"
    with pytest.raises(rwojax.InputError, match="cannot differentiate"):
        resolved("loop", recipe="analytic")


@pytest.mark.parametrize(
    "given",
    [
        {"algorithm": "imitation"},
        {"ppo_weight": 0},
        {"imitation_share": 0.3},
        {"guidance_weight": 2},
        {"expert_steps": 1000},
    ],
)
def test_a_setting_that_needs_guidance_gets_it_and_keeps_it_while_nothing_else_teaches(given):
    config = resolved("forces", **given).config
    assert (
        config.algorithm != "analytic" and config.guidance_weight >= 1 > config.guidance_final > 0
    )
    assert config.learns_unguided == bool(given.keys() & {"guidance_weight", "expert_steps"})


def test_the_network_is_shared_only_where_moves_add_up():
    assert resolved("make").config.network == "shared"
    assert [resolved(name).config.network for name in ("forces", "settings")] == ["dense"] * 2
    for given in (
        {"network": "dense"},
        {"memory": "gru"},
        {"reward_delay": 2},
        {"features": "raw"},
    ):
        assert resolved("make", **given).config.network == "dense"
    with pytest.raises(rwojax.InputError, match="network=shared reads features=differences"):
        resolved("make", network="shared", features="generic")


def test_a_narrow_peak_is_measured_and_first_explored_with_small_moves():
    assert measured("forces").profile.move_scale == 1
    wide, narrow = (measured(name).profile for name in ("make", "narrow"))
    assert 30 < wide.move_scale / narrow.move_scale < 300
    assert narrow.reward_centre > 0.15  # full-size moves would earn nothing
    for network in ("shared", "dense"):
        assert resolved("narrow", network=network).config.learned_noise < 0.02
    assert resolved("narrow", learned_noise=0.3).config.learned_noise == 0.3


@pytest.mark.parametrize("recipe", ["ppo", "analytic"])
def test_the_shared_network_learns_by_either_algorithm(recipe, tmp_path):
    given = {"recipe": recipe, "guidance_weight": 0, "steps": 40_000, "memory_size": 8}
    given |= {"minibatches": 1} if recipe == "ppo" else {}
    out, rates = tmp_path / "run", {"learning_rate": [1e-9, 1e-3 if recipe == "ppo" else 5e-3]}
    still, policy = rwojax.train("knobs:make", out=out, sweep=rates, **given, **SMALL)
    assert "network=shared, since" in json.loads((out / "run.json").read_text())["method"]
    before, after = (
        np.mean([row["reward"] for row in read_rows(each.path.parent)[-5:]])
        for each in (still, policy)
    )
    assert 1 - after < 0.85 * (1 - before)
    if recipe == "analytic":
        return

    rwojax.export(policy, tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    inputs = {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()}
    agent, noise = policy.agent(3), agent_generator(3)
    expected, offset = agent.reset(), np.float32([0.5, -0.4, 0.2])
    for _ in range(10):
        inputs["noise"] = noise.standard_normal(3, np.float32)
        action, inputs["memory"] = session.run(["action", "next_memory"], inputs)
        np.testing.assert_allclose(action, expected, atol=2e-3)
        offset += 0.3 * expected
        inputs["reward"][0], inputs["last_action"] = np.exp(-offset @ offset), expected
        expected = agent.step(inputs["reward"][0])

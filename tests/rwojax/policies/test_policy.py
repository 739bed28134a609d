import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rwojax
from rwojax.policies.policy_file import read_policy, save_policy, shipped_policies

REWARD_POLICIES = [name for name in shipped_policies() if not name.endswith("-state")]


@pytest.mark.parametrize(
    "source",
    ["car", Path(__file__).parents[2] / "fixtures/policies-v2/generic.npz"],
    ids=["built-in", "own"],
)
def test_loading_and_running_a_policy_imports_no_jax(python, source):
    script = f"""
import sys, rwojax
agent = rwojax.load_policy({str(source)!r}).agent(seed=0)
agent.reset(), agent.step(0.5)
print([name for name in ("jax", "flax", "gymnax", "scipy", "gymnasium") if name in sys.modules])
"""
    assert python(script) == "[]"


@pytest.mark.parametrize("name", REWARD_POLICIES)
@given(rewards=st.lists(st.floats(-1e6, 1e6) | st.sampled_from([0.0, 1.0]), max_size=6))
def test_actions_stay_inside_the_bounds_whatever_the_rewards(name, rewards):
    policy = rwojax.load_policy(name)
    agent, (low, high) = policy.agent(check_units=False), policy.task.action_bounds
    for action in [agent.reset(), *map(agent.step, rewards)]:
        assert action.dtype == np.float32 and np.all((low <= action) & (action <= high))


@pytest.mark.parametrize(
    "bad",
    [
        {"reward": float("nan")},
        {"reward": float("inf")},
        {"reward": None},
        {"reward": [0.1, 0.2]},
        {"reward": 0.5, "executed": [0.0, 1.0]},
        {"reward": 0.5, "executed": [0.0, np.nan, 0.0]},
    ],
)
def test_bad_input_is_refused_and_the_agent_keeps_its_state(bad):
    agent, twin = (rwojax.load_policy("car").agent(seed=1) for _ in range(2))
    agent.reset(), twin.reset()
    with pytest.raises(ValueError, match="finite"):
        agent.step(**bad)
    np.testing.assert_array_equal(agent.step(0.6), twin.step(0.6))


def test_the_agent_remembers_the_action_that_was_executed():
    def second_action(executed):
        agent = rwojax.load_policy("car").agent()
        own = agent.reset()
        return agent.step(0.6, executed=executed(own))

    plain = second_action(lambda own: None)
    np.testing.assert_array_equal(second_action(lambda own: own), plain)
    assert not np.allclose(second_action(lambda own: [1, 0, 0.5]), plain)
    np.testing.assert_array_equal(*(second_action(lambda _, s=s: [s, 0, 0]) for s in (1, 9)))


def test_a_reset_forgets_the_last_episode():
    def after(reward):
        agent = rwojax.load_policy("cartpole").agent()
        agent.reset(), agent.step(reward), agent.step(reward)
        return [agent.reset(), agent.step(0.99)]

    np.testing.assert_array_equal(after(0.2), after(0.999))
    with pytest.raises(RuntimeError, match="reset"):
        rwojax.load_policy("cartpole").agent().step(1.0)


def test_a_saved_policy_reads_back_the_same(tmp_path):
    policy = rwojax.load_policy("car")
    save_policy(policy, tmp_path / "mine.npz")
    again = rwojax.load_policy(tmp_path / "mine.npz")
    assert again.provenance == policy.provenance
    np.testing.assert_equal(dict(again.weights), dict(policy.weights))


@given(cut=st.floats(0, 0.999), flip=st.booleans())
def test_a_damaged_file_is_refused_or_reads_true(tmp_path_factory, cut, flip):
    original = shipped_policies()["pointmass"]
    data, path = bytearray(original.read_bytes()), tmp_path_factory.getbasetemp() / "damaged.npz"
    data[int(cut * len(data))] ^= 0xFF
    path.write_bytes(data if flip else data[: int(cut * len(data))])
    try:
        weights = read_policy(path).weights
    except rwojax.InputError as error:
        assert str(path) in str(error)
    else:  # the byte was one that zip files ignore
        np.testing.assert_equal(weights, read_policy(original).weights)


def test_newer_misshapen_and_pickled_files_are_refused(tmp_path):
    path, policy = tmp_path / "policy.npz", rwojax.load_policy("car")
    np.savez(path, header=json.dumps({"format": "rwojax-policy", "version": 99}).encode())
    with pytest.raises(rwojax.InputError, match="newer"):
        read_policy(path)
    np.savez(path, header=np.array({"a": "pickle"}, object))
    with pytest.raises(rwojax.InputError, match="not a policy file"):
        read_policy(path)
    save_policy(dataclasses.replace(policy, features="from-the-future"), path)
    with pytest.raises(rwojax.InputError, match="Upgrade"):
        read_policy(path)
    save_policy(dataclasses.replace(policy, features="raw"), path)
    with pytest.raises(rwojax.InputError, match="damaged"):
        read_policy(path)

import jax
import numpy as np
import onnxruntime
import pytest

import rwojax
from rwojax.networks.actor import Actor, actor_weights
from rwojax.networks.actor_critic import ActorCritic, Architecture
from rwojax.networks.memories.registry import MEMORIES

INPUTS = np.random.default_rng(0).standard_normal((20, 2, 3), np.float32)


def params_of(memory):
    sizes = {"encoder_size": 0, "memory_size": 5, "hidden_size": 4}
    return Architecture(move_size=1, memory=memory, **sizes).init_once(0, INPUTS)


def stepped(params, inputs):
    actor = Actor(np, actor_weights(params))
    memory, outputs = actor.initial_memory((2,)), []
    for row in inputs:
        memory, hidden = actor.step(memory, row)
        outputs.append(hidden)
    return np.array(outputs)


@pytest.mark.parametrize("memory", MEMORIES)
def test_training_unrolls_what_numpy_steps_and_an_ending_clears_it(memory):
    params, done = params_of(memory), np.zeros((20, 2), bool)
    done[7] = True
    first = ActorCritic(params).initial_memory((2,))
    unrolled = jax.jit(lambda params: ActorCritic(params).unroll(first, INPUTS, done))(params)
    apart = np.concatenate([stepped(params, INPUTS[:8]), stepped(params, INPUTS[8:])])
    np.testing.assert_allclose(unrolled, apart, atol=1e-5)
    assert not np.allclose(apart[8], stepped(params, INPUTS)[8], atol=1e-3)


@pytest.mark.parametrize("memory", sorted(MEMORIES.keys() - {"lstm"}))
def test_it_trains_saves_runs_in_numpy_and_exports(memory, tmp_path):
    given = {
        "recipe": "analytic",
        "steps": 1e5,
        "memory_size": 16,
        "devices": 1,
        "validation_episodes": 0,
    }
    rwojax.train("pointmass-1d", memory=memory, out=tmp_path / "run", **given)
    policy = rwojax.load_policy(tmp_path / "run")
    assert any(name.startswith(memory) for name in policy.weights)

    session = onnxruntime.InferenceSession(rwojax.export(policy, tmp_path / "policy.onnx"))
    fed = {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()}
    agent, offset = policy.agent(), 1.5  # it ends with no noise
    action = agent.reset()
    for _ in range(20):
        exported, fed["memory"] = session.run(["action", "next_memory"], fed)
        np.testing.assert_allclose(exported, action, atol=1e-3)
        offset += action[0]
        fed |= {"reward": np.float32([np.exp(-abs(offset))]), "last_action": action}
        action = agent.step(fed["reward"])
    assert abs(offset) < 0.1

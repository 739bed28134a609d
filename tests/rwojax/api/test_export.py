import dataclasses
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
import pytest

import rwojax
from rwojax.core.history import History
from rwojax.core.seeds import agent_generator
from rwojax.evaluation.targets import open_target
from rwojax.policies.onnx_graph import to_onnx

FIXTURES = Path(__file__).parents[2] / "fixtures"
STEPS = 200


def session_of(policy, folder):
    session = onnxruntime.InferenceSession(rwojax.export(policy, folder / "policy.onnx"))
    return session, {each.name: np.zeros(each.shape, np.float32) for each in session.get_inputs()}


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("pointmass", "pixels"),
        ("cartpole", "pixels"),
        ("car", "pixels"),
        ("car-robust", "pixels"),
        ("cartpole-robust", "pixels"),
        (FIXTURES / "policies-v3/kalman.npz", "pixels"),
        (FIXTURES / "policies-v3/repeat.npz", "pixels"),
        (FIXTURES / "policies-v1/cartpole-lock-in.npz", "pixels"),
        (FIXTURES / "policies-v1/raw.npz", "pixels"),
        (FIXTURES / "policies-v2/generic.npz", "Pendulum-v1"),
    ],
    ids=lambda value: Path(value).stem,
)
def test_onnx_numpy_and_jax_agree_over_a_replayed_episode(tmp_path, source, target):
    """Each keeps its own memory. Now and then another action is executed than the agent's."""
    policy = rwojax.load_policy(source)
    task, (session, feed) = policy.task, session_of(policy, tmp_path)
    env, agent, rng = open_target(target, task, {}, "reward"), policy.agent(3), agent_generator(3)
    act = jax.jit(functools.partial(policy.act, jnp))
    memory, history = policy.initial_memory(np), History.initial(np, task.move_size)
    feed["reward"] += 7  # the first step must ignore these two
    feed["last_action"] += 1
    env.reset(seed=3)
    action = agent.reset()
    for step in range(STEPS):
        noise = rng.standard_normal(task.move_size, np.float32)
        exported, feed["memory"] = session.run(["action", "next_memory"], feed | {"noise": noise})
        memory, move = act(memory, history, noise)
        three = np.stack([action, exported, task.to_action(np, np.asarray(move))])
        assert np.ptp(three, axis=0).max() < 1e-4
        executed = action / 2 if step % 10 == 5 else action
        _, reward, terminated, truncated, _ = env.step(executed)
        if terminated or truncated:
            break
        feed |= {"reward": np.float32([reward]), "last_action": executed}
        history = history.extended(np.float32(reward), task.to_move(np, executed))
        action = agent.step(reward, executed)
    assert step > 50


@pytest.mark.parametrize("source", ["car-state", FIXTURES / "policies-v2/state.npz"])
def test_a_state_based_policy_exports_too(tmp_path, source):
    policy = rwojax.load_policy(source)
    session, feed = session_of(policy, tmp_path)
    seen = np.random.default_rng(0).normal(size=feed["observation"].shape).astype(np.float32)
    (action,) = session.run(None, {"observation": seen})
    np.testing.assert_allclose(action, policy.agent().reset(seen), atol=1e-5)


def test_the_operations_that_own_features_may_use_are_translated():
    def function(given):
        x = given["x"]
        names = ("log1p", "expm1", "sqrt", "square", "arcsinh", "arctan", "sign", "floor", "round")
        parts = [getattr(jnp, name)(x) for name in names]
        parts += [x**-2, x**0, x**1.5, x % 0.3, jax.nn.sigmoid(x), jax.nn.relu(x - 1), x[::2]]
        parts += [
            jnp.outer(x, x[:2]).T.max(axis=0),
            jnp.where((x >= 1) | (x != x), x[-1], x.mean()),
        ]
        return {"y": jnp.concatenate([*parts, jax.lax.rsqrt(x), x[::-1], x @ jnp.ones((3, 2))])}

    given = {"x": np.float32([0.2, 1.0, 2.6])}
    session = onnxruntime.InferenceSession(to_onnx(function, given, "test").SerializeToString())
    np.testing.assert_allclose(session.run(None, given)[0], jax.jit(function)(given)["y"], 1e-5)


def test_an_operation_that_cannot_be_translated_is_named_and_nothing_is_written(tmp_path):
    policy = rwojax.load_policy(FIXTURES / "policies-v1/raw.npz")
    raw = policy.task.feature_map("raw").inputs
    task = policy.task.replace(custom_features=lambda xp, history: xp.sort(raw(xp, history)))
    with pytest.raises(rwojax.InputError, match="'sort'"):
        rwojax.export(dataclasses.replace(policy, task=task), tmp_path / "policy.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_a_policy_file_and_overwrites_nothing(rwo):
    assert rwo("export", "car", "--out", "new/car.npz").returncode == 0
    np.testing.assert_equal(*(rwojax.load_policy(each).weights for each in ("car", "new/car.npz")))
    for policy, out, message in [
        ("cartpole", "new/car.npz", "already exists"),
        ("car", "car.pt", ".npz or .onnx"),
        ("car:random", "random.npz", "baseline"),
        ("car", "new/car.npz/under.npz", "Cannot write"),
    ]:
        done = rwo("export", policy, "--out", out)
        assert done.returncode == 2 and message in done.stderr

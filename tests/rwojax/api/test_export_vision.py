"""Students and estimators under ONNX Runtime, against NumPy."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest

import rwojax
from rwojax.networks.actor import actor_weights
from rwojax.networks.actor_critic import Architecture
from rwojax.networks.vision import VisionInput
from rwojax.policies.observation_spec import ObservationSpec, Part
from rwojax.policies.vision_file import load_estimator, save_model
from rwojax.policies.vision_model import Estimator, ModelStream, Student
from rwojax.tasks.registry import get_task

RELEASE = Path(__file__).parents[2] / "fixtures/release-79f34cb"
TOLERANCE = 1e-4


def session_of(source, folder):
    session = onnxruntime.InferenceSession(rwojax.export(source, folder / "model.onnx"))
    (memory,) = (each for each in session.get_inputs() if each.name == "memory")
    return session, np.zeros(memory.shape, np.float32)


def test_the_shipped_student_drives_a_whole_episode_as_in_numpy(tmp_path):
    (session, memory), agent = session_of("car-3d", tmp_path), rwojax.load_student("car-3d").agent()
    env, steps, done = gym.make("rwojax_bridges:Car3D-v0"), 0, False
    try:
        observation, _ = env.reset(seed=7)
    except RuntimeError as error:
        pytest.skip(str(error))
    while not done:
        feed = {"observation": observation, "memory": memory}
        action, memory = session.run(["action", "next_memory"], feed)
        expected = agent.step(observation) if steps else agent.reset(observation)
        np.testing.assert_allclose(action, expected, atol=TOLERANCE)
        observation, _, terminated, truncated, _ = env.step(action)
        steps, done = steps + 1, terminated or truncated
    env.close()
    assert steps == 1000


def untrained(kind, task, parts, outputs):
    spec, task = ObservationSpec(parts), get_task(task)
    picture, vector = (each[None] for each in spec.initial())
    seen = VisionInput(picture, picture, vector, vector, np.zeros((1, task.move_size), np.float32))
    sizes = Architecture(move_size=outputs, encoder_size=8, memory_size=4, hidden_size=4)
    weights = actor_weights(sizes.init_once(0, seen))
    return kind(task, spec, "pixels", {}, weights | {"mean.kernel": 300 * weights["mean.kernel"]})


def random_value(part, rng):
    if part.holds_bytes:
        return rng.integers(256, size=part.shape, dtype=np.uint8)
    value = rng.uniform(-0.2, 1.2, part.shape).astype(np.float32)
    if part.bounds and rng.random() < 0.5:
        value.flat[-600:-597] = np.nan, np.inf, -np.inf
    return value


@pytest.mark.parametrize(
    "parts",
    [
        (Part("", (3,), None),),
        (Part("", (2, 3, 150, 70), (0.0, 255.0)),),  # a stack, channels first, to shrink and crop
        (
            Part("depth", (32, 32), (0.0, 1e30), ((0.1,), (0.9,))),
            Part("memory", (2, 2), None),
            Part("rgb", (32, 32, 3), (0.0, 1.0)),
        ),
    ],
    ids=["vector", "stack", "dict"],
)
def test_the_graph_prepares_any_observation_as_numpy_does(tmp_path, parts):
    student, rng = untrained(Student, "car", parts, 2), np.random.default_rng(0)
    (session, memory), agent, actions = session_of(student, tmp_path), student.agent(), []
    for step in range(6):
        values = {part.key: random_value(part, rng) for part in parts}
        feed = {f"observation.{key}".rstrip("."): value for key, value in values.items()}
        action, memory = session.run(["action", "next_memory"], feed | {"memory": memory})
        actions.append((agent.step if step else agent.reset)(values.get("", values)))
        np.testing.assert_allclose(action, actions[-1], atol=TOLERANCE)
    assert np.ptp(actions, axis=0).max() > 100 * TOLERANCE


def test_a_reward_estimator_multiplies_the_known_factor_back_in(tmp_path):
    part, rng = Part("", (16, 16), (0.0, 255.0)), np.random.default_rng(0)
    save_model(untrained(Estimator, "cartpole", (part,), 1), tmp_path / "reward-estimator.npz")
    session, memory = session_of(tmp_path, tmp_path)
    stream = ModelStream(load_estimator(tmp_path, "reward"))
    for step, push in enumerate(np.float32([[0.7], [1.0], [-0.5]])):
        feed = {"observation": random_value(part, rng), "last_action": push, "memory": memory}
        reward, memory = session.run(["reward", "next_memory"], feed)
        push *= step > 0
        expected = stream.predict(feed["observation"], push) * (1 - push**2 / 5)
        np.testing.assert_allclose(reward, expected, atol=1e-6)


def test_of_two_estimators_one_must_be_named(tmp_path):
    with pytest.raises(rwojax.InputError, match="two estimators"):
        rwojax.export(RELEASE / "estimate", tmp_path / "both.onnx")
    session, _ = session_of(RELEASE / "estimate/state-estimator.npz", tmp_path)
    assert {each.name: each.shape for each in session.get_outputs()}["state"] == [2]


def test_a_student_exports_to_a_file_that_loads(tmp_path):
    copy = rwojax.load_student(rwojax.export(RELEASE / "distill", tmp_path / "student.npz"))
    np.testing.assert_equal(copy.weights, rwojax.load_student(RELEASE / "distill").weights)

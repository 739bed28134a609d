import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax.networks.vision import VisionInput
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.policies.vision_model import Student
from rwojax.students.config import DistillConfig, replay_ratio_for
from rwojax.students.mirroring import Mirror
from rwojax.students.replay import ReplayBuffer
from rwojax.students.supervised import SupervisedLearner, rare_chances
from rwojax.tasks.registry import get_task

CAR = get_task("car")


def spec_of(*shape):
    return ObservationSpec.of(gym.spaces.Box(0, 255, shape, np.uint8))


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 4))
def test_a_tiled_picture_is_flipped_as_the_picture_itself(down, across, channels):
    spec = spec_of(16 * down, 16 * across, channels)
    picture = np.random.default_rng(0).integers(256, size=spec.parts[0].shape, dtype=np.uint8)
    flipped = Mirror.of(CAR, "car-3d", spec).picture(spec.read(picture)[0][None])
    np.testing.assert_array_equal(flipped[0], spec.read(picture[:, ::-1])[0])


@pytest.mark.parametrize(
    ("task", "target", "shape"),
    [
        (CAR, "box2d", (16, 16)),
        (CAR, "mine:Road-v0", (16, 16)),
        (CAR, "car-3d", (5,)),
        (CAR.replace(mirror_signs=()), "car-3d", (16, 16)),
    ],
)
def test_there_are_no_mirror_images_unless_both_declare_the_symmetry(task, target, shape):
    assert Mirror.of(task, target, spec_of(*shape)) is None


def test_a_student_that_saw_only_one_side_steers_right_on_the_other(tmp_path):
    sizes = {"encoder_size": 8, "memory_size": 4, "hidden_size": 8, "batch_windows": 4}
    config = DistillConfig(envs=2, window=2, replay_ratio=40, learning_rate=1e-2, **sizes)
    spec, picture = spec_of(16, 16), np.zeros((16, 16), np.uint8)
    picture[:, :5] = 200
    tiles, vector = spec.read(picture)

    def repeated(array, *shape):
        return np.broadcast_to(array, shape + np.shape(array)).copy()

    replay, move = ReplayBuffer(1, 2, tmp_path), np.zeros(2, np.float32)
    windows = {"picture": repeated(tiles, 2, 3), "vector": repeated(vector, 2, 3)}
    windows |= {"move": repeated(move, 2, 2), "first": repeated(True, 2, 2)}
    replay.add(windows | {"label": repeated(np.float32([0.5, 0.3]), 2, 2)})
    seen = VisionInput(*(each[None] for each in (tiles, tiles, vector, vector, move)))
    model, mirror = Student(CAR, spec, "car-3d", {}, {}), Mirror.of(CAR, "car-3d", spec)
    learner = SupervisedLearner(config, model, "label", 2, replay, seen, mirror)
    rng = np.random.default_rng(0)
    for progress in np.linspace(0.1, 0.95, 8):
        learner.train(rng, progress)
    actions = [learner.model.agent().reset(each) for each in (picture, picture[:, ::-1])]
    np.testing.assert_allclose(actions, [[0.5, 0.3, 0], [-0.5, 0.3, 0]], atol=0.05)


def test_a_share_of_the_draws_goes_to_unusual_windows():
    labels = np.float32([[1, 1], [np.nan, 1], [0, 2], [5, 5]])[..., None]
    np.testing.assert_allclose(rare_chances(labels, 0.6), [0.1, 0.1, 0.1, 0.7], atol=1e-6)


def test_a_smaller_budget_reuses_its_data_more():
    assert [replay_ratio_for(steps) for steps in (100, 10_000, 20_000, 10**6)] == [60, 40, 20, 12]


def test_the_cars_signs_are_those_of_a_mirrored_track():
    signs, rng = Mirror.of(CAR, "car-3d", spec_of(16, 16)).signs, np.random.default_rng(0)
    envs = [
        gym.make("rwojax_bridges:Car3D-v0", observe="state", mirror=side) for side in (False, True)
    ]
    envs[0].reset(seed=0), envs[1].reset(seed=0)
    for move in rng.uniform([-0.1, 0.2], [0.3, 0.6], (40, 2)):
        state, reward, *_ = envs[0].step(CAR.to_action(np, move))
        mirrored, same, *_ = envs[1].step(CAR.to_action(np, move * signs["move"]))
        np.testing.assert_allclose([same, *mirrored], [reward, *state * signs["state"]], atol=1e-3)
    assert np.abs(state[signs["state"] < 0]).min() > 0.005

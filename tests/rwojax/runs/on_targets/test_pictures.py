"""What reaches the network from depth cameras and stacks of frames, against plain colour."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest

import rwojax
from rwojax.evaluation.picture_ranges import measured_spec
from rwojax.networks.vision import tiled
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.policies.vision_file import save_model
from rwojax.runs import target_run
from rwojax.tasks.registry import get_task

TASK = get_task("pointmass")


def seen(env):
    """The pixels [64 · 64, C] that a student is given, in an episode that was not measured."""
    picture = measured_spec(env, TASK).read(env.reset(seed=99)[0])[0]
    return picture.reshape(64 * 64, -1).astype(float)


def camera(look, low, high, dtype=np.float32):
    """A target that shows `look(blob)`."""
    import user_envs

    env = user_envs.Seek()
    env.look = lambda: look(env.blob()).astype(dtype)
    env.observation_space = gym.spaces.Box(low, high, look(np.zeros((64, 64))).shape, dtype)
    return env


def holed(depth, *marks):
    depth[0, : len(marks)] = marks
    return depth


CAMERAS = {
    "OpenDepth": lambda: gym.make("user_envs:OpenDepth-v0"),
    "MillimetreDepth": lambda: gym.make("user_envs:MillimetreDepth-v0"),
    "infinite bounds": lambda: camera(lambda blob: 3 - blob, -np.inf, np.inf, np.float64),
    "far plane": lambda: camera(lambda blob: holed(3 - blob, 1000), 0, 1000),
    "no return": lambda: camera(lambda blob: holed(3 - blob, np.inf, np.nan, -np.inf), 0, np.inf),
    "no reading": lambda: camera(lambda b: holed(1000 - 100 * b, 0, 65535), 0, 65535, np.uint16),
    "wrong bounds": lambda: camera(lambda blob: 3 - blob, 0, 1),
    "fractions as bytes": lambda: camera(lambda blob: blob, 0, 255),
    "frames first": lambda: camera(lambda blob: np.stack([3 - blob] * 4), 0, np.inf),
    "beside colour": lambda: camera(lambda b: np.dstack([255 * b] * 3 + [3 - b]), 0, 255),
}


@pytest.mark.parametrize("name", CAMERAS)
def test_depth_shows_what_colour_shows(name):
    control, depth = seen(gym.make("user_envs:Colour-v0"))[4:, 0], seen(CAMERAS[name]())[4:, -1]
    assert np.ptp(depth) > 150 and abs(np.corrcoef(control, depth)[0, 1]) > 0.999


def test_pixels_without_a_reading_go_to_the_ends_of_the_range():
    assert seen(CAMERAS["no return"]())[:3, 0].tolist() == [255, 0, 0]


def test_bounds_that_are_used_are_kept_and_cost_no_step(dots):
    env, before = gym.make("dots:DotDict-v0"), len(dots.LOG)
    assert measured_spec(env, TASK) == ObservationSpec.of(env.observation_space)
    assert len(dots.LOG) == before


def test_a_blank_picture_with_open_bounds_is_refused():
    with pytest.raises(rwojax.InputError, match="blank"):
        seen(camera(lambda blob: 0 * blob, 0, np.inf))


def test_a_picture_in_other_units_than_were_measured_gets_a_warning():
    env = CAMERAS["MillimetreDepth"]()
    with pytest.warns(UserWarning, match="looks blank"):
        measured_spec(env, TASK).read(env.reset(seed=0)[0] / 1000)


def test_a_stack_is_the_controls_frames_as_channels():
    stacked, control = gym.make("user_envs:StackedColour-v0"), gym.make("user_envs:Colour-v0")
    np.testing.assert_array_equal(seen(stacked), np.tile(seen(control), 4))


@pytest.mark.parametrize("side", [16, 32])
@pytest.mark.parametrize("order", ["khwc", "kchw", "hwkc"])
def test_frames_become_channels_in_any_layout(order, side):
    frames = np.random.default_rng(0).integers(256, size=(4, side, side, 3), dtype=np.uint8)
    given = np.einsum(f"khwc->{order}", frames)
    picture, vector = ObservationSpec.of(gym.spaces.Box(0, 255, given.shape, np.uint8)).read(given)
    np.testing.assert_array_equal(picture, tiled(np.concatenate(frames, axis=-1)))
    assert not vector.size


def test_a_student_refuses_pictures_in_other_units(tmp_path):
    student, grey = rwojax.load_student("car-3d"), np.full((64, 64, 3), 128, np.uint8)
    np.testing.assert_array_equal(student.agent().reset(grey * 1.0), student.agent().reset(grey))
    with pytest.raises(rwojax.InputError, match="Multiply them by 255"):
        student.agent().reset(grey / 255)
    floats = ObservationSpec.of(gym.spaces.Box(0, 1, grey.shape))
    save_model(dataclasses.replace(student, observation_spec=floats), tmp_path / "floats.npz")
    with pytest.raises(rwojax.InputError, match="would look white"):
        rwojax.load_student(tmp_path / "floats.npz").agent().reset(grey)
    with pytest.raises(rwojax.InputError, match=r"from 0 to 1, but .* from 0 to 255"):
        rwojax.evaluate(tmp_path / "floats.npz", "pixels")


def test_a_stored_student_reads_a_small_stack_as_the_vector_that_it_learned_from():
    stored = ObservationSpec.from_json([["", [4, 16, 16, 3], None]])
    stored.check_fits(gym.spaces.Box(0, 255, (4, 16, 16, 3), np.uint8), "target")
    assert stored.read(np.ones((4, 16, 16, 3), np.uint8))[1].size == 3072


def test_a_run_keeps_its_measured_range_in_its_student_and_on_resuming(
    small, tmp_path, monkeypatch
):
    target, options = "user_envs:OpenDepth-v0", {"out": tmp_path, "progress": False, **small}
    first = rwojax.distill("pointmass", target, steps=40, validation_episodes=0, **options)
    np.testing.assert_allclose(first.observation_spec.parts[0].measured, [[1.75], [3.25]], 0.01)
    assert np.ptp(first.weights["backdrop"]) > 20
    monkeypatch.setattr(target_run, "measured_spec", None)
    later = rwojax.distill("pointmass", target, steps=80, resume=True, **options)
    assert later.observation_spec == first.observation_spec
    assert rwojax.evaluate(later, target, episodes=1).per_episode["length"] == 100

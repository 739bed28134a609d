import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given
from hypothesis import strategies as st

from rwojax import InputError
from rwojax.networks.vision import tiled
from rwojax.policies.observation_spec import ObservationSpec
from rwojax.policies.pictures import MAX_SIDE


def picture_space(*shape):
    return Box(0, 255, shape, np.uint8)


@given(st.integers(16, 250), st.integers(32, 250), st.integers(1, 4), st.integers(0, 255))
def test_a_picture_of_any_size_is_bounded_and_keeps_its_levels(height, width, channels, level):
    height = max(height, 32) if width > MAX_SIDE else height
    observation_spec = ObservationSpec.of(picture_space(height, width, channels))
    picture, vector = observation_spec.read(np.full((height, width, channels), level, np.uint8))
    assert picture.dtype == np.uint8 and 0 < picture.size <= MAX_SIDE**2 * channels
    assert (picture == level).all() and not vector.size
    assert (
        ObservationSpec.from_json(json.loads(json.dumps(observation_spec.to_json())))
        == observation_spec
    )


def test_tiles_keep_neighbouring_pixels_together_at_every_layer():
    rows, columns = np.indices((32, 48))
    patches = tiled(np.stack([rows, columns], axis=-1))
    for side in (4, 8, 16):
        blocks = patches.reshape(-1, side * side, 2)
        assert (np.ptp(blocks, axis=1) == side - 1).all()


def test_channels_first_reads_like_channels_last():
    picture = np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)
    first = ObservationSpec.of(picture_space(3, 32, 48)).read(picture.transpose(2, 0, 1))[0]
    np.testing.assert_array_equal(
        first, ObservationSpec.of(picture_space(32, 48, 3)).read(picture)[0]
    )


def test_depth_becomes_a_channel_and_the_rest_a_vector():
    space = Dict(
        rgb=picture_space(16, 16, 3), depth=Box(0, 10, (16, 16)), joints=Box(-1, 1, (2, 3))
    )
    seen = {"rgb": np.zeros((16, 16, 3)), "depth": np.full((16, 16), 2.0), "joints": np.eye(2, 3)}
    picture, vector = ObservationSpec.of(space).read(seen)
    assert picture.reshape(-1, 4).tolist() == 256 * [[51, 0, 0, 0]]
    assert vector.tolist() == [1, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Discrete(3), "only a Box"),
        (Dict(a=picture_space(16, 16, 3), b=picture_space(32, 32, 3)), "one size"),
        (Box(0, 1, (5000,)), "limit"),
        (picture_space(64, 64, 17), "channels"),
        (picture_space(8, 64, 64, 3), "24 channels"),
        (picture_space(16, 256, 3), "16×256, which is too narrow"),
        (Dict(a=picture_space(3, 256, 16), b=Box(0, 1, (2,))), "256×16, which is too narrow"),
        (picture_space(8, 256, 3), "width of at least 16"),
    ],
)
def test_observations_that_cannot_be_read_are_refused(space, message):
    with pytest.raises(InputError, match=message):
        ObservationSpec.of(space)

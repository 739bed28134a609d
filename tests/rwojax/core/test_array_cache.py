import numpy as np
import pytest

from envs_jax.car.generator import training_bank
from rwojax.core import array_cache
from rwojax.tasks.registry import get_task


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(array_cache, "folder", tmp_path)
    return tmp_path


def test_arrays_are_made_once_for_their_ingredients_and_again_if_damaged(folder):
    made = []

    def fetch(size):
        return array_cache.kept(lambda: made.append(size) or [np.arange(size)] * 11, size)

    for size in (90, 90, 3):
        np.testing.assert_equal(fetch(size), [np.arange(size)] * 11)
    assert made == [90, 3]
    path = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    whole = path.read_bytes()
    for damaged in (b"", whole[:500], whole[:400] + b"?" + whole[401:]):
        path.write_bytes(damaged)
        np.testing.assert_equal(fetch(90), [np.arange(90)] * 11)
    assert made == [90, 3, 90, 90, 90]


def test_the_kept_tracks_are_the_generator_s(folder):
    for _ in range(2):
        tracks = get_task("car").make_env()[1].tracks
        np.testing.assert_equal(
            tuple(map(np.asarray, tracks)), tuple(training_bank(winding_share=0.0))
        )
    assert len(list(folder.iterdir())) == 1

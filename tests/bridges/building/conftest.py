import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

FIELDS = {
    "image": "map.pgm",
    "resolution": 0.1,
    "origin": [0.0, 0.0, 0.0],
    "negate": 0,
    "occupied_thresh": 0.65,
    "free_thresh": 0.196,
}


STAND_IN = Path(__file__).with_name("habitat_stand_in")


@pytest.fixture
def stand_in(monkeypatch):
    """RWO_STAND_IN_PYTHON runs the stand-in under another Python, such as 3.9 with NumPy."""
    monkeypatch.setenv("RWO_HABITAT_PYTHON", os.environ.get("RWO_STAND_IN_PYTHON", sys.executable))
    monkeypatch.setenv("PYTHONPATH", str(STAND_IN))
    return monkeypatch


@pytest.fixture(params=["stand-in", "real"])
def habitat(request):
    if request.param != "real":
        request.getfixturevalue("stand_in")
    elif not os.environ.get("RWO_HABITAT_PYTHON"):
        pytest.skip("RWO_HABITAT_PYTHON does not name a Python with the real Habitat-Sim")


@pytest.fixture(scope="session")
def write_map(tmp_path_factory):
    """Saves pixels and a YAML file in a new folder. A field set to None is left out."""

    def write(pixels, **changes):
        folder, fields = tmp_path_factory.mktemp("map"), FIELDS | changes
        if pixels is not None:
            Image.fromarray(pixels).save(folder / fields["image"])
        lines = [f"{key}: {value}\n" for key, value in fields.items() if value is not None]
        (folder / "map.yaml").write_text("".join(lines))
        return folder / "map.yaml"

    return write


@pytest.fixture(scope="session")
def corridor(write_map):
    """An L, 1.2 m wide: x from 2.5 to 7.5 at y -2.5 to -1.3, then up to y 2.5 at its east end."""
    pixels = np.zeros((60, 60), np.uint8)
    pixels[43:55, 5:55] = pixels[5:55, 43:55] = 254
    return write_map(pixels, origin=[2.0, -3.0, 0.0])


@pytest.fixture(scope="session")
def in_corridor():
    def inside(x, y):
        return (2.5 < x < 7.5 and -2.5 < y < -1.3) or (6.3 < x < 7.5 and -2.5 < y < 2.5)

    return inside


@pytest.fixture(scope="session")
def willow():
    if not os.environ.get("RWO_TEST_DATA"):
        pytest.skip("RWO_TEST_DATA does not name the folder that holds the Willow map")
    return Path(os.environ["RWO_TEST_DATA"], "maps", "willow-2010-02-18-0.10.yaml")


@pytest.fixture(scope="session")
def scenes():
    if not os.environ.get("RWO_TEST_DATA"):
        pytest.skip("RWO_TEST_DATA does not name the folder that holds the scenes")
    return Path(os.environ["RWO_TEST_DATA"], "scenes")


@pytest.fixture(scope="session")
def pursue():
    """Drives an episode by pure pursuit with noisy controls, and returns every step's info."""

    def drive(env, seed, aside=0.0):
        rng, infos, over = np.random.default_rng(seed), [env.reset(seed=seed)[1]], False
        while not over:
            state = infos[-1]["state"]
            ahead, right = state[11] + 1.64, state[17] + aside
            steer = np.arctan(6.5 * right / (ahead**2 + right**2)) + 0.15 * rng.normal()
            pedal = 0.1 * (25 - state[3]) + 0.15 * rng.normal()
            _, reward, over, truncated, info = env.step([steer, min(pedal, 0.6), min(-pedal, 0.5)])
            assert not truncated
            infos.append(info | {"reward": reward})
        return infos[1:]

    return drive

"""The tuner's benchmark: its instruments, and that its baselines are given a fair chance."""

import numpy as np
import pytest

from benchmarks.tuner import baselines
from benchmarks.tuner.instruments import INSTRUMENTS

pytest.importorskip("cocoex", reason="needs the instruments extra")


@pytest.mark.parametrize("name", ["Fibre's bench", "HCIPy's mirror", "Sphere (f1), noisy"])
def test_an_episode_depends_on_its_seed_alone_and_its_quality_foresees_the_reading(name):
    instrument = INSTRUMENTS[name]
    pair, alone = instrument.open(np.array([1, 2])), instrument.open(np.array([2]))
    settings = np.tile(instrument.start + 0.1, (2, 1))
    foreseen, readings = pair.quality(settings), pair.read(settings)
    assert readings[0] != readings[1] == pytest.approx(alone.read(settings[:1])[0])
    if "Sphere" not in name:
        np.testing.assert_allclose(readings, foreseen, atol=0.04)


@pytest.mark.parametrize("name", ["SPSA", "Nelder-Mead", "CMA-ES"])
def test_a_tuned_baseline_solves_the_sphere(name):
    baseline = baselines.BASELINES[name]._replace(rounds=((24 if name == "SPSA" else 3, 1),))
    cells = baselines.tuned_scores(baseline, INSTRUMENTS["Sphere (f1)"], np.array([1, 2]))
    assert np.mean(cells["found 400"]["scores"]) > 0.9 > np.mean(cells["held 25"]["scores"])

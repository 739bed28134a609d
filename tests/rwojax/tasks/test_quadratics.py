"""The filters' fit, and the step towards its peak."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax.core.history import History
from rwojax.networks.shared import Inputs
from rwojax.networks.trust_region import best_step, times
from rwojax.tasks.differences import FEATURE_MAP


def bowl(rng, axes, coupled=True):
    mixing = np.eye(axes) * rng.uniform(0.7, 1.5, axes) + coupled * rng.normal(0, 0.2, (axes, axes))
    return -mixing @ mixing.T


@pytest.mark.parametrize(("axes", "jump"), [(3, 0), (3, 50), (12, 0)])
def test_the_exact_filter_finds_a_quadratic_s_peak_also_after_a_jump_of_the_level(axes, jump):
    rng = np.random.default_rng(0)
    hessian, peak = bowl(rng, axes, coupled=axes < 10), rng.normal(0, 0.3, axes)
    summary, history, place = FEATURE_MAP.initial_summary(np, axes), History.initial(np, axes), 0
    for step in range(12 * axes):
        summary = FEATURE_MAP.step(np, summary, history)[0]
        move = np.float32(rng.normal(0, 0.3, axes) - place)
        place = place + move
        reading = (place - peak) @ hessian @ (place - peak) / 2 + jump * (step >= 11 * axes)
        history = history.extended(np.float32(reading), move)
    given_ = Inputs.of(np, FEATURE_MAP.step(np, summary, history)[1], axes)
    step = best_step(np, given_.slopes[0], given_.hessians[0], 100.0) * given_.reach * axes**0.5
    np.testing.assert_allclose(place + given_.to_anchor + step, peak, atol=0.05)


@given(st.integers(1, 5), st.integers(0, 999), st.floats(0.01, 100), st.booleans(), st.booleans())
def test_a_step_rises_and_stays_within_its_radius(axes, seed, radius, is_peak, is_diagonal):
    rng = np.random.default_rng(seed)
    hessian, slope = bowl(rng, axes) + (not is_peak) * np.eye(axes), rng.normal(size=axes)
    hessian = np.diag(hessian)[:, None] if is_diagonal else hessian
    step = best_step(np, slope, hessian, radius)
    assert np.linalg.norm(step) <= radius * (1 + 1e-6)
    assert (slope + times(np, hessian, step) / 2) @ step > 0

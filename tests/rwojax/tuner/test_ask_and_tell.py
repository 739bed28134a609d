"""`Tuner`: its promises for any readings, its saved state, and that it finds a peak."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rwojax
from rwojax import InputError, Tuner
from rwojax.tuner.knobs import Knobs

ANY_READING = st.one_of(st.floats(), st.none(), st.sampled_from([0.0, 1.0, 5e-324, 9.9e37]))
SQUARE = [(-1, 1), (0, 10)]


@st.composite
def instruments(draw):
    """Bounds, a start that may lie on them, and a largest step or None."""
    axes = draw(st.sampled_from([1, 2, 5, 11, 32]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    widths = 10 ** rng.uniform(-9, 9, axes)
    low = widths * rng.uniform(-100, 100, axes)
    high = low + widths
    start = np.clip(low + widths * rng.uniform(-0.5, 1.5, axes), low, high)
    max_step = widths * 10 ** rng.uniform(-4, 1, axes) if draw(st.booleans()) else None
    return np.stack([low, high], axis=1), start, max_step


def peak(x, centre=(0.3, 7.0)):
    return math.exp(-((x[0] - centre[0]) ** 2) - ((x[1] - centre[1]) / 4) ** 2)


def run(tuner, measure, count):
    asked = []
    for _ in range(count):
        asked.append(tuner.ask())
        tuner.tell(measure(asked[-1]))
    return np.array(asked)


def told(tuner, readings):
    coming = iter(readings)
    return run(tuner, lambda x: next(coming), len(readings))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60)
@given(instruments(), st.lists(ANY_READING, min_size=2, max_size=30), st.integers(1, 3))
def test_bounds_and_max_step_hold_for_any_readings(instrument, readings, repeats):
    bounds, start, max_step = instrument
    tuner = Tuner(bounds, start, max_step)
    asked = told(tuner, [each for each in readings for _ in range(repeats)])
    np.testing.assert_array_equal(asked[0], start)
    for settings_ in (asked, tuner.x):
        assert ((bounds[:, 0] <= settings_) & (settings_ <= bounds[:, 1])).all()
    assert max_step is None or (np.abs(np.diff(asked, axis=0)) <= max_step).all()


@settings(max_examples=20)
@given(instruments(), st.integers(0, 99))
def test_max_step_counts_from_the_setting_that_it_was_told(instrument, seed):
    (bounds, start, max_step), rng = instrument, np.random.default_rng(seed)
    tuner = Tuner(bounds, start, max_step)
    for _ in range(8):
        x = np.clip(rng.uniform(*bounds.T), *bounds.T)
        tuner.tell(rng.normal(), x)
        assert ((bounds[:, 0] <= tuner.ask()) & (tuner.ask() <= bounds[:, 1])).all()
        assert max_step is None or (np.abs(tuner.ask() - x) <= max_step).all()


@settings(max_examples=12)
@given(st.floats(-30, 30), st.floats(-100, 100), st.booleans(), st.integers(0, 99))
def test_the_readings_units_change_nothing(exponent, offset, minimise, seed):
    def asked(gain, offset, minimise):
        rng, tuner = np.random.default_rng(seed), Tuner(SQUARE, seed=seed, minimise=minimise)
        return run(tuner, lambda x: gain * (peak(x) + rng.normal(0, 0.02) + offset), 40)

    gain = 10**exponent * (-1 if minimise else 1)
    np.testing.assert_allclose(asked(gain, offset, minimise), asked(1, 0, False), atol=1e-4)


@settings(max_examples=12)
@given(st.floats(-9, 9), st.floats(-100, 100), st.sampled_from([None, 0.2]), st.integers(0, 99))
def test_the_knobs_units_change_nothing(exponent, shift, max_step, seed):
    def asked(scale, shift):
        rng, bounds = np.random.default_rng(seed), (np.array(SQUARE) + shift) * scale
        start, step = (np.array([0, 5]) + shift) * scale, max_step and max_step * scale
        tuner = Tuner(bounds, start, step, seed)
        return (
            run(tuner, lambda x: peak(x / scale - shift) + rng.normal(0, 0.02), 40) / scale - shift
        )

    np.testing.assert_allclose(asked(10**exponent, shift), asked(1, 0), atol=1e-4)


@settings(max_examples=15)
@given(instruments(), st.lists(ANY_READING, max_size=12), st.integers(0, 99))
def test_a_restored_tuner_goes_on_exactly(tmp_path_factory, instrument, readings, seed):
    tuner, path = Tuner(*instrument, seed, minimise=True), tmp_path_factory.mktemp("s") / "s.npz"
    rng = np.random.default_rng(seed)
    told(tuner, [*rng.normal(size=seed % 8), *readings])
    tuner.save(path)
    restored, later = Tuner.load(path), [1e9, *rng.normal(size=6)]
    np.testing.assert_array_equal(told(restored, later), told(tuner, later))
    np.testing.assert_array_equal(restored.x, tuner.x)


@given(instruments(), st.floats(-50, 50))
def test_folding_never_lengthens_a_step_and_can_be_undone(instrument, place):
    knobs = Knobs.checked(instrument[0], instrument[2])
    here = np.full(len(knobs.low), place)
    setting = knobs.setting_at(here)
    assert (np.abs(knobs.setting_at(here + 0.7) - setting) <= 0.7001 * knobs.move).all()
    np.testing.assert_allclose(knobs.place_of(setting, near=here), here, atol=1e-3)


def test_a_state_replaces_only_a_state_and_no_other_file_loads_as_one(tmp_path):
    tuner, notes = Tuner(SQUARE), tmp_path / "notes.npz"
    for _ in range(2):
        tuner.save(tmp_path / "state.npz")
    notes.write_text("mine")
    with pytest.raises(InputError, match="not a tuner's state"):
        tuner.save(notes)
    assert notes.read_text() == "mine"
    with pytest.raises(InputError, match="damaged"):
        Tuner.load(notes)
    with pytest.raises(InputError, match="for load_policy"):
        Tuner.load(rwojax.load_policy("tuner").path)


def test_its_state_does_not_grow(tmp_path):
    tuner, sizes = Tuner(SQUARE), set()
    for _ in range(2):
        run(tuner, peak, 20)
        tuner.save(tmp_path / "state.npz")
        sizes.add((tmp_path / "state.npz").stat().st_size // 100)
    assert len(sizes) == 1


@pytest.mark.parametrize("centre", [(0.3, 7.0), (1.5, 4.0), (-2, 12)], ids=["in", "edge", "corner"])
def test_it_finds_a_noisy_peak_also_at_a_bound(centre):
    rng, tuner = np.random.default_rng(0), Tuner(SQUARE)
    best = peak(np.clip(centre, *np.transpose(SQUARE)), centre)
    run(tuner, lambda x: peak(x, centre) / best + rng.normal(0, 0.02), 80)
    assert peak(tuner.x, centre) > 0.97 * best


def test_it_passes_over_missing_readings_and_a_meter_s_overload():
    rng, tuner = np.random.default_rng(0), Tuner(SQUARE)
    faults = {0: None, 1: None, 9: math.nan, 14: 9.9e37, 20: math.inf, 30: -9.9e37}
    faults |= dict.fromkeys(range(40, 60))
    run(tuner, lambda x: faults.get(tuner.count, peak(x) + rng.normal(0, 0.01)), 90)
    assert peak(tuner.x) > 0.98


def test_it_leaves_a_start_at_which_nothing_can_be_read():
    tuner = Tuner(SQUARE, start=[-0.1, 5])
    run(tuner, lambda x: peak(x) if x[0] > 0 else None, 120)
    assert peak(tuner.x) > 0.98


def test_it_learns_from_settings_that_it_did_not_ask_for():
    tuner = Tuner(SQUARE)
    for _ in range(60):
        coarse = np.round(tuner.ask() / [0.02, 0.1]) * [0.02, 0.1]
        tuner.tell(peak(coarse), coarse)
    assert peak(tuner.x) > 0.99


def test_it_holds_a_drifting_peak_and_finds_it_again_after_darkness():
    rng, tuner, centre, powers = np.random.default_rng(0), Tuner(SQUARE), np.array([0.3, 7]), []
    for step in range(900):
        centre += rng.normal(0, [0.004, 0.016])
        powers.append(peak(tuner.ask(), centre))
        tuner.tell(powers[-1] * (step not in range(300, 700)) + rng.normal(0, 0.01))
    assert min(np.mean(powers[50:300]), np.mean(powers[-100:])) > 0.95


@pytest.mark.parametrize(
    ("given_", "cause"),
    [
        ({"bounds": [(0, 1), (3, 2)]}, "axis 1 are reversed"),
        ({"bounds": [(1, 1)]}, "no room"),
        ({"bounds": [(0, 1)] * 33}, "33 axes, and the limit is 1 to 32"),
        ({"bounds": (0, 1)}, "a pair"),
        ({"bounds": [(0, 1), (0, None)]}, "finite numbers"),
        ({"bounds": [(0, 1), (0,)]}, "a pair"),
        ({"bounds": [(0, 0, 0, 0), (1, 1, 1, 1)]}, "a pair"),
        ({"bounds": [(1e15, 1e15 + 1)]}, "too small for a float"),
        ({"start": [0, 11]}, "start is outside the bounds on axis 1"),
        ({"start": [0]}, "start must be 2 finite numbers"),
        ({"max_step": 0}, "max_step must be above 0"),
        ({"max_step": [1, 2, 3]}, "max_step must be"),
        ({"seed": -1}, "seed"),
        ({"minimise": "no"}, "minimise"),
        ({"policy": "fibre"}, "network=shared"),
    ],
)
def test_bad_arguments_are_refused_by_name(given_, cause):
    with pytest.raises(InputError, match=cause):
        Tuner(**{"bounds": SQUARE, **given_})


def test_arguments_may_come_in_any_usual_container():
    plain = run(Tuner(SQUARE, [1, 5], [0.2, 10]), peak, 5)
    bounds, start = zip([-1, 0], [1, 10], strict=True), np.array([1 + 1e-8, 5], object)
    np.testing.assert_array_equal(run(Tuner(bounds, start, (0.2, None)), peak, 5), plain)
    assert Tuner([(0, 5)], np.array(2), np.array(0.2)).ask() == [2]


@pytest.mark.parametrize("bad", [("0.5",), ([1, 2],), (1j,), (0.5, [0, 99]), (0.5, [0])])
def test_a_bad_reading_or_setting_leaves_it_as_it_was(bad):
    tuner = Tuner(SQUARE)
    run(tuner, peak, 5)
    twin = copy.deepcopy(tuner)
    with pytest.raises(InputError):
        tuner.tell(*bad)
    np.testing.assert_array_equal(run(tuner, peak, 3), run(twin, peak, 3))

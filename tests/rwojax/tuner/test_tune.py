"""`tune` and `rwo tune`: the budget, the result, and what survives a stop."""

import dataclasses
import itertools
import json
import math
import signal
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from rwojax import InputError, load_policy
from rwojax import tune as loud_tune
from rwojax.cli.app import app

BOUNDS = [(-2, 2)] * 3


def tune(measure, bounds=BOUNDS, **options):
    return loud_tune(measure, bounds, progress=False, **options)


def bowl(x):
    return -np.sum((x - [0.5, -1, 0.2]) ** 2)


def failing_at(count, error):
    calls = itertools.count(1)

    def measure(x):
        if next(calls) == count:
            raise error
        return bowl(x)

    return measure


@settings(max_examples=40)
@given(
    st.lists(st.floats() | st.none(), min_size=1, max_size=6),
    st.integers(1, 25),
    st.sampled_from([None, 1e-3, 0.3]),
)
def test_the_budget_the_bounds_and_max_step_hold_for_any_readings(readings, budget, max_step):
    asked, coming = [], itertools.cycle(readings)
    result = tune(lambda x: asked.append(x) or next(coming), budget=budget, max_step=max_step)
    assert len(asked) == budget
    np.testing.assert_array_equal(result.settings, asked)
    assert np.abs([*asked, result.x]).max() <= 2
    assert np.abs(np.diff(asked, axis=0)).max(initial=0) <= (max_step or 4)


def test_with_noise_it_recommends_better_than_the_luckiest_reading_and_ends_there():
    gains = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        result = tune(lambda x, rng=rng: bowl(x) + rng.normal(0, 0.2), budget=80, seed=seed)
        np.testing.assert_array_equal(result.x, result.settings[-1])
        gains.append(bowl(result.x) - bowl(result.settings[result.readings.argmax()]))
    assert np.mean(gains) > 0


@pytest.mark.parametrize("budget", [8, 15, 50])
def test_without_noise_it_recommends_its_best_reading(budget):
    result = tune(lambda x: -bowl(x), budget=budget, minimise=True)
    assert result.reading == result.readings.min() == -bowl(result.x)
    assert budget < 50 or result.reading < 1e-3


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError("no meter")])
def test_a_stop_keeps_the_history_and_resuming_gives_the_unbroken_run(tmp_path, error):
    log = tmp_path / "log.csv"
    with pytest.raises(type(error)) as stop:
        tune(failing_at(12, error), budget=30, log=log)
    whole = tune(bowl, budget=30)
    np.testing.assert_array_equal(stop.value.result.readings, whole.readings[:11])
    resumed = tune(failing_at(20, AssertionError()), budget=30, log=log, resume=True)
    np.testing.assert_array_equal(resumed.settings, whole.settings)
    assert len(log.read_text().splitlines()) == 32


def test_sigterm_keeps_the_history():
    calls = itertools.count()
    with pytest.raises(KeyboardInterrupt) as stop:
        tune(lambda x: bowl(x) if next(calls) < 5 else signal.raise_signal(signal.SIGTERM))
    assert len(stop.value.result.readings) == 5


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: "\ufeff" + text.upper().replace("\n", "\r\n\r\n"), None),
        (lambda text: text.partition("\n")[2], None),
        (lambda text: text[:-3], "may have been cut short"),
        (lambda text: text.replace("seed=0", "seed=1"), "begun with seed 1, and this run has 0"),
        (lambda text: text.replace(",", ";"), "with commas"),
        (lambda text: "My run\n" + text, "header must be x0,x1,x2,reading"),
        (lambda text: text + "0.1,0.\n", "Line 8 .* must have 4 numbers"),
        (lambda text: text + "0,0,9,1\n", "Line 8 .* outside the bounds on axis 2"),
    ],
)
def test_an_edited_log_resumes_or_is_refused_untouched(tmp_path, edit, cause):
    log = tmp_path / "log.csv"
    with pytest.raises(ZeroDivisionError):
        tune(failing_at(6, ZeroDivisionError()), budget=12, log=log)
    log.write_bytes(edited := edit(log.read_text()).encode())
    if cause:
        with pytest.raises(InputError, match=cause):
            tune(failing_at(1, AssertionError()), budget=12, log=log, resume=True)
        assert log.read_bytes() == edited
        return
    for _ in range(2):
        resumed = tune(bowl, budget=12, log=log, resume=True)
        np.testing.assert_array_equal(resumed.settings, tune(bowl, budget=12).settings)


def test_a_log_resumes_only_with_the_policy_that_it_began_with(tmp_path):
    log, shipped = tmp_path / "log.csv", load_policy("tuner")
    other = dataclasses.replace(shipped, weights={k: v / 2 for k, v in shipped.weights.items()})
    tune(bowl, budget=5, log=log)
    with pytest.raises(InputError, match="begun with policy tuner"):
        tune(failing_at(1, AssertionError()), budget=9, log=log, resume=True, policy=other)
    assert len(tune(bowl, budget=9, log=log, resume=True, policy=shipped).readings) == 9


def test_a_log_is_never_overwritten_and_a_missing_one_is_not_resumed(tmp_path):
    (log := tmp_path / "log.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        tune(bowl, log=log)
    assert log.read_text() == "mine"
    with pytest.raises(InputError, match="no log"):
        tune(failing_at(1, AssertionError()), log=tmp_path / "typo.csv", resume=True)


def test_a_log_that_is_in_use_is_refused(tmp_path):
    def second_run(x):
        return tune(failing_at(1, AssertionError()), log=tmp_path / "log.csv", resume=True)

    with pytest.raises(InputError, match="still tuning"):
        tune(second_run, log=tmp_path / "log.csv")


def test_it_ends_at_a_readable_setting_if_the_peak_lies_where_nothing_can_be_read():
    result = tune(lambda x: bowl(x) if x[0] < 0.2 else None, budget=120)
    assert result.x[0] < 0.2 and result.reading > -0.3 and np.isnan(result.readings).mean() < 0.6


@pytest.mark.parametrize("faults", [{0: 9.9e37}, {20: 65535, 21: 65535, 22: 65535}, {59: 1e6}])
def test_a_meter_s_error_code_is_never_the_result(faults):
    calls, rng = itertools.count(), np.random.default_rng(0)
    result = tune(lambda x: faults.get(next(calls), bowl(x) + rng.normal(0, 0.01)), budget=60)
    assert bowl(result.x) > -0.05 and result.reading < 1


def test_it_shows_a_bar_and_plots_the_history(capsys, tmp_path):
    result = loud_tune(lambda x: math.nan if x[0] > 0.6 else bowl(x), BOUNDS, budget=10)
    assert "10/10" in capsys.readouterr().err
    above, below = result.plot(tmp_path / "plot.png").axes
    np.testing.assert_array_equal(above.lines[0].get_ydata(), result.readings)
    assert len(below.lines) == 3 and (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_it_imports_nothing_but_numpy(python):
    code = "import sys, rwojax; rwojax.tune(sum, [(0, 1)], budget=5); print(*sys.modules)"
    loaded = {name.split(".")[0] for name in python(code).split()}
    assert "numpy" in loaded and not loaded & {"jax", "scipy", "rich", "matplotlib", "gymnasium"}


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "tuned_rig.py").write_text(
        "def error(x):\n    print('moving')\n    return (x[0] + 1) ** 2 + (x[1] - 3) ** 2\n"
    )
    return lambda *more: CliRunner().invoke(app, ["tune", "tuned_rig:error", *more])


def test_the_command_logs_each_reading_and_goes_on_from_its_log(command, tmp_path):
    usual = "--bounds", "-2..2,0..5", "--minimise", "--max-step", "0.5", "--json"
    usual += "--start", "-2,1"
    first = json.loads(command(*usual, "--budget", "5").stdout)
    lines = (tmp_path / first["log"]).read_text().splitlines()
    assert lines[1:3] == ["x0,x1,reading", "-2.0,1.0,5.0"] and len(lines) == 7
    again = command(*usual, "--budget", "60", "--log", first["log"], "--resume", "--plot", "p.png")
    np.testing.assert_allclose(json.loads(again.stdout)["x"], [-1, 3], atol=0.03)
    assert (tmp_path / first["log"]).read_text().splitlines()[:7] == lines
    assert (tmp_path / "p.png").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--bounds", "0,1"], "low..high"),
        (["--bounds", "0...5"], "low..high"),
        (["--bounds", "2..1"], "reversed"),
        (["--bounds", "0..1", "--start", "a"], "--start"),
        (["--bounds", "0..1", "--budget", "0"], "budget"),
        (["--bounds", "0..1", "--resume"], "name the log"),
        (["--bounds", "0..1", "--plot", "p.txt"], "must end in .png"),
    ],
)
def test_the_command_refuses_bad_flags_before_any_reading(command, tmp_path, flags, cause):
    outcome = command(*flags)
    assert isinstance(outcome.exception, InputError) and cause in str(outcome.exception)
    assert "moving" not in outcome.output and not list(tmp_path.glob("*.csv"))


def test_a_meter_that_never_changes_gets_a_warning():
    with pytest.warns(UserWarning, match="Every reading was the same"):
        loud_tune(lambda x: 0.0, BOUNDS, budget=10, progress=False)

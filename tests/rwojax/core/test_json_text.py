import contextlib
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rwojax.core.json_text import json_text
from rwojax.evaluation.results import Evaluation
from rwojax.profiling.report import Report, Variable
from rwojax.runs.metrics_log import METRICS_FILE, MetricsLog, read_rows


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@given(st.lists(st.floats()), st.text() | st.just("NaN"))
def test_only_numbers_that_are_not_finite_change(numbers, text):
    expected = [each if math.isfinite(each) else None for each in numbers]
    assert strict(json_text({text: [text, numbers]})) == {text: [text, expected]}


ODD = {"return": np.ones(2), "distance": np.array([1, np.inf])}


@pytest.mark.parametrize(
    ("command", "function", "result"),
    [
        (["eval", "car"], "api.evaluate.evaluate", Evaluation("car", "source", 0, {}, ODD)),
        (["check", "car"], "api.check.check", Report("car", [], [Variable("x", 1, math.nan, 0)])),
        (["bench"], "experiments.bench.bench", {"steps_per_second": math.inf}),
    ],
)
def test_every_command_prints_null(rwo, monkeypatch, command, function, result):
    """The results are stand-ins."""
    monkeypatch.setattr(f"rwojax.{function}", lambda *_, **__: result)
    printed = rwo(*command, "--json").stdout
    assert strict(printed) and "null" in printed


def test_the_metrics_hold_null_and_are_read_without_it(tmp_path):
    with contextlib.closing(MetricsLog(tmp_path, 0)) as log:
        log.append(1, {"validation_return": math.nan})
    assert strict((tmp_path / METRICS_FILE).read_text()) == {"step": 1, "validation_return": None}
    assert read_rows(tmp_path) == [{"step": 1}]

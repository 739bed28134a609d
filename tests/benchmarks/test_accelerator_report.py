"""The report's bookkeeping, on made-up measurements and traces. Nothing here is timed."""

import json

import jax
import pytest

from benchmarks import kernels, publish, record
from benchmarks.accelerator import parts, tables
from benchmarks.accelerator.__main__ import main
from benchmarks.pages import blocks
from benchmarks.session import Session
from rwojax.core.errors import InputError
from rwojax.training.planning import config_for

CARD = {"platform": "gpu", "devices": ["Abacus"], "processor": "Fingers", "cores": 1}
ROWS = [{"seconds": 6, "steps_per_second": 9e6, "validation_return": 771}]


@pytest.fixture
def report(monkeypatch, tmp_path):
    """Run the command with stand-in workers. Returns its status, its record and the workers."""
    monkeypatch.setattr("rwojax.reporting.machine.commit", lambda: "abcdef0")
    monkeypatch.setattr(parts, "watch_training", lambda *_: {"rows": ROWS})

    def run(*arguments, on=CARD, broken=""):
        called = []

        def measure(self, name, workloads=(), **given):
            called.append(name)
            if name in ("hardware", broken):
                return on if name == "hardware" else {"failed": "on purpose"}
            if name == "speeds":
                assert all(config_for(each).updates >= 20 for each in workloads.values())
                profile = {"kernels": [["gemm", 3, 1e-5]]}
                return {each: {"rates": [3e7], "profile": profile} for each in workloads}
            return {"rates": [1e7], "reward_gap": 0.0, "weight_gap": 1e-6}

        monkeypatch.setattr(Session, "measure", measure)
        status = main([*arguments, "--out", str(tmp_path)])
        return status, record.read(tmp_path / tables.RECORD.name), called[1:]

    return run


def test_a_whole_report_meets_its_goals_and_fills_the_page(report):
    status, results, _ = report()
    page = publish.with_accelerator(publish.PAGE.read_text(encoding="utf-8"), results)
    text = blocks(page)["accelerator"]
    assert status == 0 and text.count("| met |") == 4 and "1 × Abacus" in text
    assert "| `gemm` | 3 | 10 µs |" in text and tables.UNMEASURED not in text


@pytest.mark.parametrize("broken", ["agreement", "speeds", "flax_ppo"])
def test_a_failure_loses_no_other_part_and_a_second_call_does_only_what_failed(report, broken):
    status, results, _ = report(broken=broken)
    assert status == 1 and results.keys() == parts.PARTS.keys()
    assert "failed: on purpose" in tables.text(results)
    status, again, called = report()
    assert status == 0 and broken in called and again["starts"] == results["starts"]


def test_it_stops_when_its_time_is_up(report, monkeypatch):
    left = iter([9, 0, 0, 0, 0, 0])
    monkeypatch.setattr(Session, "seconds_left", property(lambda _: next(left)))
    status, results, _ = report()
    assert status == 1 and list(results) == ["agreement"]
    assert "not measured yet" in tables.text(results)


def test_a_rehearsal_is_labelled_and_cannot_be_published(report):
    _, results, _ = report(on=CARD | {"platform": "cpu"})
    assert tables.REHEARSAL in tables.text(results) and "| met |" not in tables.text(results)
    with pytest.raises(InputError, match="rehearsal"):
        publish.with_accelerator("", results)


def test_the_page_shows_the_recorded_report_or_says_that_there_is_none():
    page = publish.PAGE.read_text(encoding="utf-8")
    assert page == publish.with_accelerator(page, record.read(tables.RECORD))


@pytest.mark.parametrize(
    ("platform", "plane", "line", "name"),
    [
        ("gpu", "/device:GPU:0", "Stream #13(Compute)", "dot.1"),
        ("tpu", "/device:TPU:0", "XLA Ops", "%dot.1 = f32[] dot(%a, %b)"),
    ],
)
def test_a_kernel_is_counted_once_from_its_device_s_own_line(platform, plane, line, name):
    events = "events { metadata_id: 1 duration_ps: 5000000 } " * 4
    lines = f'lines {{ name: "{line}" {events} }} lines {{ name: "Steps" {events} }}'
    names = f"event_metadata {{ key: 1 value {{ id: 1 name: {json.dumps(name)} }} }}"
    planes = (f'planes {{ name: "{each}" {lines} {names} }}' for each in (plane, "/host:CPU"))
    trace = jax.profiler.ProfileData.from_text_proto(" ".join(planes))
    found = kernels.kernels_in(trace, platform, "%dot.1 = f32[] dot(%a, %b)", updates=2)
    assert kernels.largest(found) == [("all", 2, 1e-5), ("dot.1", 2, 1e-5)]

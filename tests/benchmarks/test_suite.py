"""The suite's bookkeeping, on made-up measurements. Nothing here is timed."""

import json
import re
import signal

import pytest

from benchmarks import publish, record, report
from benchmarks.__main__ import main
from benchmarks.figures import fastest, has_failure, rounded, spread
from benchmarks.pages import blocks
from benchmarks.sections import SECTIONS, scaling
from benchmarks.session import Session, failure
from rwojax.core.errors import InputError

HARDWARE = {"platform": "cpu", "devices": ["cpu"], "processor": "Abacus", "cores": 1}


@pytest.fixture
def suite(monkeypatch, tmp_path):
    """Run the command with stand-in workers. Returns its exit status and its record."""

    def run(*arguments, worker=lambda **_: {"rates": [1e3], "peak_memory_mb": 9}, on=HARDWARE):
        def measure(self, name, **given):
            return on if name == "hardware" else worker(**given)

        monkeypatch.setattr(Session, "measure", measure)
        monkeypatch.setattr(report, "save_plots", lambda *_: None)
        return main([*arguments, "--out", str(tmp_path)]), record.read(tmp_path / "cpu.json")

    return run


def test_the_performance_page_shows_the_recorded_results():
    page = publish.PAGE.read_text(encoding="utf-8")
    expected = publish.published(page, record.read(publish.RECORD))
    assert blocks(page) == blocks(expected), "Run: python -m benchmarks.publish"


def test_the_recorded_results_are_whole_and_from_one_clean_commit():
    results = record.read(publish.RECORD)
    (commit,) = {entry["commit"] for entry in results.values()}
    assert re.fullmatch("[0-9a-f]{7,}", commit)
    assert not has_failure(results)


def test_a_peer_is_shown_at_its_best_median_or_not_at_all():
    settings = {"lucky once": {"rates": [1, 2, 99]}, "steady": {"rates": [3, 4, 12345]}}
    assert spread(fastest(settings)) == "4 (3 to 12,300)"
    assert spread(fastest(settings | {"third": {"failed": "why"}})) == "failed: why"
    assert [rounded(value) for value in (0.04567, 12_345_678)] == ["0.0457", "12,300,000"]


def test_the_scaling_check_takes_the_worst_tenfold_step():
    data = {
        "64": {"rates": [1000], "peak_memory_mb": 100},
        "640": {"rates": [2000], "peak_memory_mb": 900},
        "12800": {"rates": [1600], "peak_memory_mb": 9000},
        "65536": {"failed": "out of memory"},
    }
    time, memory = scaling.checks(data)
    assert (time.value, time.verdict) == (pytest.approx(12.5), "MISSED")
    assert (memory.value, memory.verdict) == (pytest.approx(9), "met")
    assert "up to 12,800" in time.claim


def test_running_out_of_memory_keeps_the_smaller_sizes(suite, capsys):
    def worker(workload, rounds):
        fits = workload["envs"] < 1000
        return {"rates": [1e3], "peak_memory_mb": 9} if fits else failure(-signal.SIGKILL, "")

    status, results = suite("scaling", worker=worker)
    assert status == 1
    outcomes = [next(iter(run)) for run in results["scaling"]["data"].values()]
    assert outcomes == ["rates", "rates", "failed", "skipped"]
    assert "lack of memory" in capsys.readouterr().out


def test_a_section_that_raises_does_not_lose_the_next(suite, monkeypatch):
    monkeypatch.setattr(SECTIONS["flops"], "measure", lambda session: 1 / 0)
    status, results = suite("flops", "scaling")
    assert status == 1
    assert "ZeroDivisionError" in results["flops"]["data"]["failed"]
    assert results["scaling"]["data"]["65536"]["rates"] == [1e3]


def test_a_rerun_keeps_other_sections_and_archives_its_own(suite, tmp_path):
    _, first = suite("flops", "scaling")
    status, second = suite("flops", worker=lambda **_: {"rates": [7]})
    assert status == 0
    assert second["scaling"] == first["scaling"]
    assert second["flops"]["data"] != first["flops"]["data"]
    assert json.loads((tmp_path / "cpu.replaced.jsonl").read_text()) == {"flops": first["flops"]}


def test_other_hardware_and_smoke_sizes_cannot_join_a_record(suite):
    _, first = suite("scaling")
    assert suite("scaling", "--quick") == (2, first)
    assert suite("scaling", on=HARDWARE | {"cores": 2}) == (2, first)


def test_smoke_results_are_labelled_and_cannot_be_published(suite, capsys):
    _, results = suite("scaling", "--quick")
    printed = capsys.readouterr().out
    assert report.SMOKE in printed
    assert "| met |" not in printed
    with pytest.raises(InputError, match="--quick"):
        publish.published("", dict.fromkeys(SECTIONS, results["scaling"]))


def test_a_missing_peer_is_skipped_with_advice(tmp_path):
    session = Session(tmp_path, quick=True, peer_environments={"sb3": tmp_path / "absent"})
    assert "--setup sb3" in session.measure("sb3_ppo", peer="sb3")["skipped"]


@pytest.mark.parametrize("arguments", [["speed"], ["--sb3", "nowhere"]])
def test_bad_arguments_are_refused_at_once(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert arguments[-1] in capsys.readouterr().err

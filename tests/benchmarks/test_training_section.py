"""How the training section runs and judges its trainers, on made-up measurements."""

import json
import os
import subprocess
import sys

import pytest
from matplotlib.figure import Figure

from benchmarks.sections import training
from benchmarks.session import Session
from benchmarks.workers.timing import time_training

SPEEDS = {"rwojax_ppo": 90, "sb3_ppo": 10, "flax_ppo": 45, "memorax_ppo": 30, "rejax_ppo": 60}


@pytest.fixture
def section(monkeypatch, tmp_path):
    """Measure with stand-in workers. Returns the data, and each worker's name and options."""

    def run(platform="cpu", collapsing="", devices=4):
        calls = []

        def measure(self, worker, **options):
            if worker == "hardware":
                return {"platform": platform, "devices": [platform] * 4, "cores": 6}
            calls.append((worker, options))
            slowed = worker == "rwojax_ppo" and options.get("one_core")
            collapsed = worker == collapsing and options["rounds"] is None
            curve = [(1, 0.2), (2, 0.9), (3, 0.4 if collapsed else 0.9)]
            rate = SPEEDS[worker] / (2 if slowed else 1)
            return {"rates": [rate], "curve": curve, "devices": devices}

        monkeypatch.setattr(Session, "measure", measure)
        data = training.measure(Session(tmp_path, quick=True, peer_environments={}))
        return json.loads(json.dumps(data)), calls

    return run


def _judged(data):
    checks = training.checks(data)
    return {each.claim.partition(" over ")[2]: (each.value, each.verdict) for each in checks}


def test_leads_compare_equal_cores(section):
    data, _ = section()
    assert _judged(data) == {
        "SB3-contrib, all cores": (9, "met"),
        "Flax scan, one core": (1, "met"),
        "Flax scan, all cores": (2, "met"),
        "memorax, one core": (1.5, "met"),
        "memorax, all cores": (3, "met"),
        "rejax, one core": (0.75, "MISSED"),
        "rejax, all cores": (1.5, "met"),
    }
    assert "| memorax | 30 (30 to 30) | 1.5× | 30 (30 to 30) | 3× |" in training.table(data)


@pytest.mark.parametrize(
    ("worker", "name", "spoiled"), [("flax_ppo", "Flax scan", 2), ("rwojax_ppo", "rwojax", 7)]
)
def test_a_lead_is_missed_if_either_trainer_collapses(section, worker, name, spoiled):
    data, _ = section(collapsing=worker)
    verdicts = [verdict for _, verdict in _judged(data).values()]
    assert verdicts.count(f"MISSED: {name} did not learn") == spoiled


def test_each_peer_has_one_whole_run_and_the_flax_scan_has_our_devices(section):
    _, calls = section()
    whole = [(worker, options) for worker, options in calls if options["rounds"] is None]
    assert sorted(worker for worker, _ in whole) == sorted([*SPEEDS, "rwojax_ppo"])
    assert dict(whole)["flax_ppo"]["variables"] == {"JAX_NUM_CPU_DEVICES": "4"}


def test_a_run_on_too_few_devices_is_no_figure_for_all_cores(section):
    data, _ = section(devices=1)
    assert _judged(data)["memorax, all cores"] == (None, "unmeasured")
    assert "failed: it ran on 1 of 4 devices" in training.table(data)


def test_an_accelerator_has_no_figures_for_one_core(section):
    data, calls = section(platform="gpu")
    assert not any(options.get("one_core") for _, options in calls)
    assert "one core" not in " ".join(_judged(data)) + training.table(data)
    assert _judged(data)["memorax, all cores"] == (3, "met")
    training.draw(data, figure := Figure())
    assert sum(axes.get_visible() for axes in figure.axes) == 4


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_pinned_worker_starts_on_one_core_and_the_next_on_all(monkeypatch, tmp_path):
    run, counter = subprocess.run, "import os; print(len(os.sched_getaffinity(0)))"
    monkeypatch.setattr(
        subprocess, "run", lambda _, **options: run([sys.executable, "-c", counter], **options)
    )
    session, cores = Session(tmp_path, True, {}), len(os.sched_getaffinity(0))
    assert session.measure("counter", one_core=True) == 1
    assert session.measure("counter") == cores


def test_pinning_is_skipped_where_the_system_has_none(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "sched_setaffinity", raising=False)
    assert "cannot pin" in Session(tmp_path, True, {}).measure("hardware", one_core=True)["skipped"]


def test_a_whole_run_takes_the_workloads_steps_and_times_all_but_the_first_chunk():
    found = time_training(lambda: 0.5, {"steps": 4000, "envs": 10, "window": 5}, rounds=None)
    assert found["curve"] == [(200 * chunk, 0.5) for chunk in range(1, 21)]
    assert len(found["rates"]) == 19

import json
import re
import signal
from pathlib import Path

import pytest

import rwojax
from benchmarks import publish_results
from benchmarks.pages import blocks
from rwojax.experiments import charts, results, runner
from rwojax.experiments.lab import Lab, in_order
from rwojax.experiments.plan import Experiment, Run, Scale
from rwojax.runs.metrics_log import MetricsLog

DOCS = Path(__file__).parents[3] / "docs"
# The sizes of the runs in `training/test_runs.py`, so that the compiled programs are shared.
TINY = {"envs": 16, "window": 8, "minibatches": 2, "memory_size": 16, "validation_episodes": 4}


def test_the_tables_in_the_docs_are_those_of_the_committed_results():
    committed = {path.stem: json.loads(path.read_bytes()) for path in DOCS.glob("results/*.json")}
    shown = blocks((DOCS / "results.md").read_text(encoding="utf-8"))
    assert blocks(publish_results.README.read_text(encoding="utf-8")) == publish_results.headline()
    assert committed.keys() == runner.EXPERIMENTS.keys()
    assert shown == publish_results.tables()
    commits = set()
    for name, found in committed.items():
        cells = [cell for row in found["table"].values() for cell in row.values()]
        scored = [seed["score"] for cell in cells if isinstance(cell, list) for seed in cell]
        places = (each["settings"].get(key) for each in scored for key in ("scene", "map"))
        declared = runner.EXPERIMENTS[name](
            Scale(False, tuple(dict.fromkeys(filter(None, places))))
        )
        played = [each["episodes"] for each in scored]
        wanted = [each.settings["episodes"] for each in declared.scores()]
        assert played == wanted
        commits |= {each["commit"] for each in scored}
        assert '"processor"' in json.dumps(found), f"{name} does not name its hardware"
        assert not found["quick"] and (DOCS / f"results/{name}.png").exists()
    for commit in commits:
        assert re.fullmatch("[0-9a-f]{7,}", commit)
        assert commit in (DOCS / "results.md").read_text(encoding="utf-8")


def test_an_interrupted_reproduction_repeats_no_finished_run(rwo, tmp_path, monkeypatch):
    def declare(at):
        runs = at.runs("train", "pointmass", 2, recipe="ppo", steps=512, devices=1, **TINY)
        row = {"Quoted": "97", "Ours": at.scores(runs, 2, target="pixels")}
        return Experiment("Tiny", "Task", {"Pointmass": row}, charts.curves)

    started, train, append = [], rwojax.train, MetricsLog.append

    def interrupt(log, step, row):
        append(log, step, row)
        if started == [0, 1] and step == 256:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(runner, "EXPERIMENTS", {"one": declare, "other": declare})
    monkeypatch.setattr(MetricsLog, "append", interrupt)
    spy = lambda task, **given: started.append(given["seed"]) or train(task, **given)  # noqa: E731
    monkeypatch.setattr(rwojax, "train", spy, raising=False)

    stopped = rwo("reproduce")
    assert stopped.returncode == 130 and stopped.stderr.startswith("Rough cost")
    assert "repeat the command" in stopped.stderr and "--resume" not in stopped.stderr
    done = rwo("reproduce")
    assert done.returncode == 0 and started == [0, 1, 1]
    assert "Resuming from step 256" in done.stderr and done.stdout.count("seeds") == 2
    found = json.loads((tmp_path / "runs/reproduce/other.json").read_text())
    assert results.table(found) in done.stdout
    assert "holds full runs" in rwo("reproduce", "--quick", "--out", "runs/reproduce").stderr


def test_a_cell_has_its_interval_and_shows_seeds_that_differ_much():
    def seed(mean):
        score = {"mean_return": mean, "return_ci95": [mean - 5, mean + 5], "episodes": 9}
        return {"score": score | {"settings": {}}}

    def shown(*means):
        table = results.table({"corner": "", "table": {"row": {"a": [*map(seed, means)]}}})
        return table.rpartition("| row | ")[2].removesuffix(" |")

    assert shown(10) == "10.0 ± 5.0"
    assert shown(-99, -100, -101) == "-100.0 ± 2.5 (3 seeds)"
    assert shown(3, 1, 2) == "2.0 ± 2.5 (seeds 3.0, 1.0, 2.0)"
    assert shown(690, 700, 740) == "710.0 ± 65.7 (seeds 690, 700, 740)"


@pytest.mark.parametrize("quick", [False, True])
def test_work_with_one_name_is_the_same_work(quick):
    seen = {}
    for declare in runner.EXPERIMENTS.values():
        for score in declare(Scale(quick)).scores():
            for work in in_order([score]):
                assert seen.setdefault(work.name, work) == work and len(work.name) < 200
                assert not isinstance(work, Run) or work.seconds > 0  # so its settings resolve


def test_habitat_takes_scenes_and_needs_the_simulator(rwo, monkeypatch, tmp_path):
    monkeypatch.delenv("RWO_HABITAT_PYTHON", raising=False)
    for arguments, cause in (
        (["habitat"], "RWO_HABITAT_PYTHON is not set"),
        (["habitat", "--scene", "none.glb"], "none.glb is missing"),
        (["fibre", "--scene", __file__], "Only the experiment habitat"),
    ):
        refused = rwo("reproduce", *arguments)
        assert refused.returncode == 2 and cause in refused.stderr
    assert not list(tmp_path.iterdir())


def test_bad_requests_are_refused_and_a_dry_run_writes_nothing(rwo, tmp_path):
    assert "Did you mean 'table-1'" in rwo("reproduce", "table1").stderr
    listed = rwo("reproduce", "--dry-run")
    assert listed.returncode == 0 and all(name in listed.stderr for name in runner.EXPERIMENTS)
    assert not list(tmp_path.iterdir())
    (tmp_path / "thesis.tex").touch()
    refused = rwo("reproduce", "--out", ".")
    assert refused.returncode == 2 and "something else" in refused.stderr
    assert not Lab(tmp_path).runs.exists()

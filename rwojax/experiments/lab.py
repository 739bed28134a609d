"""Making runs and scores in a folder, each only once."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock

import rwojax
from rwojax.core.files import replacing
from rwojax.core.json_text import json_text
from rwojax.evaluation.estimator_errors import matching_sensor
from rwojax.experiments.plan import Check, Run, Score
from rwojax.policies.policy_file import RUN_FILE
from rwojax.policies.vision_file import held_out_errors
from rwojax.reporting.machine import commit, hardware
from rwojax.reporting.progress import say
from rwojax.runs.metrics_log import read_rows
from rwojax.runs.run_folder import EXPERT_FILE
from rwojax.runtime.devices import all_devices
from rwojax.training.planning import config_for

Work = Run | Score | Check


def _rounded(value: Any) -> Any:
    """`value` with its floats at 6 significant digits, which keeps the results' files small."""
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.6g}"))


def in_order(scores: Iterable[Score], checks: Iterable[Check] = ()) -> list[Work]:
    """The scores, their runs and the checks, each once, and each after what it needs."""
    works: list[Work] = []
    for score in scores:
        works += [*score.runs, score]
    return list({work.name: work for work in [*works, *checks]}.values())


class Lab:
    """Each finished piece of work leaves a note. Several processes may share one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.runs = folder, folder / "runs"

    def run_folder(self, run: Run) -> Path:
        return self.runs / run.name

    def _note(self, work: Work) -> Path:
        return self.folder / "finished" / f"{work.name}.json"

    def is_finished(self, work: Work) -> bool:
        return self._note(work).exists()

    def result(self, work: Work) -> dict[str, Any]:
        return json.loads(self._note(work).read_text())

    def finish(self, works: Iterable[Work]) -> None:
        """Do what is not yet done, leaving until last what another process is busy with."""
        left = list(works)
        while left := [work for work in left if not self.is_finished(work)]:
            ready = [work for work in left if all(map(self.is_finished, _needs(work)))]
            if not any(map(self._attempt, ready)):
                time.sleep(1)

    def _attempt(self, work: Work) -> bool:
        note = self._note(work)
        note.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(note.with_suffix(".lock"), blocking=False).acquire()
        except filelock.Timeout:
            return False
        with lock:
            if not note.exists():
                say(f"-> {work.name}")
                result = _rounded(self._do(work))
                # A run has recorded the devices that it really used.
                origin = {"hardware": result.get("hardware") or hardware(all_devices())}
                with replacing(note) as partial:
                    partial.write_text(json_text(result | origin | {"commit": commit()}))
        return True

    def _do(self, work: Work) -> dict[str, Any]:
        if isinstance(work, Check):
            report = rwojax.check(work.task)
            return {"promising": report.promising, "direction": report.to_dict()["direction"]}
        return self._make(work) if isinstance(work, Run) else self._score(work)

    def _make(self, run: Run) -> dict[str, Any]:
        settings, folder = dict(run.settings), self.run_folder(run)
        if run.noise_of:
            settings |= matching_sensor(self.result(run.noise_of)["held_out"]["reward"])
        if "target" not in settings and all_devices()[0].platform != "cpu":
            # Left alone, an accelerator would take a larger batch than the published runs had.
            settings["envs"] = config_for({"task": run.subject, **settings}).envs
        started, is_new = time.monotonic(), not folder.exists()
        getattr(rwojax, run.function)(run.subject, out=folder, resume=True, **settings)
        # With measuring, compiling and any expert, which a run's own log leaves out.
        whole = {"whole_seconds": round(time.monotonic() - started)} if is_new else {}
        return describe_run(folder) | whole

    def _score(self, score: Score) -> dict[str, Any]:
        policy = score.policy if isinstance(score.policy, str) else self.run_folder(score.policy)
        policy = Path(policy, EXPERT_FILE) if score.expert else policy
        estimator = self.run_folder(score.estimator) if score.estimator else None
        summary = rwojax.evaluate(policy, estimator=estimator, progress=True, **score.settings)
        return {key: value for key, value in summary.to_dict().items() if key != "returns"}


def _needs(work: Work) -> list[Run]:
    if isinstance(work, Score):
        return work.runs
    return [work.noise_of] if isinstance(work, Run) and work.noise_of else []


def describe_run(folder: Path) -> dict[str, Any]:
    """What the results keep of a finished run."""
    record, rows = json.loads((folder / RUN_FILE).read_text()), read_rows(folder)
    validated = [row for row in rows if "validation_return" in row]
    facts = {
        "command": record["command"],
        "method": record.get("method"),
        "hardware": record["hardware"],
        "jax": record["versions"]["jax"],
        "steps": rows[-1]["step"],
        "seconds": round(rows[-1]["seconds"]),
        "curve": [[row["step"], round(row["validation_return"], 1)] for row in validated],
        "validation_steps": sum(row.get("validation_steps", 0) for row in rows),
        "held_out": held_out_errors(folder),
    }
    for name in ("label_error_0", "label_error_1"):
        if late := [row[name] for row in rows[len(rows) // 2 :] if name in row]:
            facts.setdefault("label_error", []).append(sum(late) / len(late))
    return {key: value for key, value in facts.items() if value}

"""A sweep. Its members keep their own metrics and policies, and share a checkpoint."""

import contextlib
import dataclasses
import math
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rwojax.config.schema import Config
from rwojax.core import settings
from rwojax.core.errors import DivergedError, InputError
from rwojax.policies.policy_file import RUN_FILE
from rwojax.runs import run_folder
from rwojax.runs.metrics_log import MetricsLog
from rwojax.runs.source_run import SourceRun, with_episode_means
from rwojax.runs.sweep import Sweep
from rwojax.runtime import distributed
from rwojax.training.parts import Parts


class SweepRun(SourceRun):
    """The runs of a sweep, trained together. The host loop gets their mean metrics."""

    kind, products = "sweep", "a folder for each run, with its policy and its curve"

    def __init__(self, values: Mapping[str, Any], parts: Parts, sweep: Sweep) -> None:
        super().__init__(values, parts)
        self._sweep = sweep
        self._logs: list[MetricsLog] = []

    def _configure(self, stored: Mapping[str, Any] | None, values: Mapping[str, Any]) -> None:
        sweep, began = self._sweep, (stored or {}).get("sweep")
        if stored and (flags := isinstance(began, dict) and began.get("flags")) != sweep.flags:
            raise InputError(
                f"This sweep began with {flags}, so it cannot resume with {sweep.flags}. "
                "Repeat those, or choose another --out."
            )
        super()._configure(stored, {**values, **sweep.largest})
        falling = not stored or bool(began and began.get("falling"))
        runs = sweep.members(self._values, self.config, falling)
        names, self._members, commands = zip(*runs, strict=True)
        self.command += f" {sweep.flags}"
        members = {"flags": sweep.flags, "members": names, "commands": commands, "falling": falling}
        self.metadata = {"kind": self.kind, "sweep": members}
        labels = {"": f"mean of {len(names)} runs"} | {name: name for name in names}
        self.titles = {name: f"{self._title}, {label}" for name, label in labels.items()}

    def _fit_machine(self, config: Config, resumed: bool = False) -> None:
        if not resumed:
            if config.other_steps and self._sweep.size > 1:
                raise InputError(
                    "A sweep opens a copy for each of its runs, so it cannot have envs=1."
                )
            self._sweep.check_each(config)
            settings.checked(Config, {"seed": config.seed + self._sweep.seeds - 1})
            runs = self._sweep.members(self._values, config, falling=True)
            self._members = [member for _, member, _ in runs]
        super()._fit_machine(config, resumed)

    def _records(self) -> dict[Path, Mapping[str, Any]]:
        """Return each member's record. Commands come from the first launch, which gave them all."""
        shared = {key: value for key, value in self.record.items() if key not in ("kind", "sweep")}
        names, commands = self.metadata["sweep"]["members"], self.record["sweep"]["commands"]
        return {
            self.folder / name: {**shared, "command": command, "config": dataclasses.asdict(config)}
            for name, config, command in zip(names, self._members, commands, strict=True)
        }

    def prepare(self, stack: contextlib.ExitStack) -> None:
        super().prepare(stack)
        for folder in self._records() if distributed.is_writer() else ():
            stack.enter_context(run_folder.claimed(folder))

    def open_logs(self, step: int, stack: contextlib.ExitStack) -> None:
        super().open_logs(step, stack)
        for folder, record in self._records().items():
            run_folder.write_record(folder, record)
            self._logs.append(stack.enter_context(contextlib.closing(MetricsLog(folder, step))))

    def advance(self) -> dict[str, float]:
        before, columns = self.step, self._advanced()
        self._rows = []
        for index, folder in enumerate(self._records()):
            row = {name: column[index] for name, column in columns.items()}
            if not all(map(math.isfinite, row.values())):
                raise DivergedError(
                    f"The run {folder.name} produced a NaN or an infinity between steps "
                    f"{before:,} and {self.step:,}. Sweep again without its values."
                )
            self._rows.append(with_episode_means(row))
        return _means(self._rows)

    def validate(self, before: int) -> dict[str, float]:
        results = self._validations(before)
        self._rows = [row | result for row, result in zip(self._rows, results, strict=True)]
        return _means(results)

    def _rows_by_log(self, row: dict[str, float]) -> list[tuple[MetricsLog, dict[str, float]]]:
        self._require_members()
        rows = (own | {"steps_per_second": row["steps_per_second"]} for own in self._rows)
        return [*zip(self._logs, rows, strict=False), *super()._rows_by_log(row)]

    def _require_members(self) -> None:
        for folder in self._records() if distributed.is_writer() else ():
            if not folder.is_dir():
                raise run_folder.missing_member(folder)

    def save_products(self) -> None:
        self._require_members()
        for folder, record in self._records().items() if distributed.is_writer() else ():
            if not (folder / RUN_FILE).exists():  # an empty folder, in place of a deleted one
                run_folder.write_record(folder, record)
        super().save_products()


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """The mean of each metric that every row has."""
    shared = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: statistics.fmean(row[name] for row in rows) for name in shared}

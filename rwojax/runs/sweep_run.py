"""A sweep as a `Job`. Its members keep their own metrics and policies, and share a checkpoint."""

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rwojax.algorithms.state import TrainState
from rwojax.algorithms.trainer import Trainer
from rwojax.core.errors import DivergedError
from rwojax.runs import run_folder
from rwojax.runs.metrics_log import MetricsLog
from rwojax.runs.source_run import SourceJob, with_episode_means
from rwojax.runs.sweep import Member
from rwojax.runtime import distributed


class SweepJob(SourceJob):
    """The rows that it hands to the host loop are means over the members."""

    def __init__(
        self,
        trainer: Trainer,
        state: TrainState | None,
        folder: Path,
        record: Mapping[str, Any],
        members: Sequence[Member],
    ) -> None:
        super().__init__(trainer, state, folder, record)
        shared = {key: value for key, value in record.items() if key not in ("kind", "sweep")}
        self.records = {
            folder / name: {**shared, "command": command, "config": dataclasses.asdict(config)}
            for name, config, command in members
        }
        self._logs: list[MetricsLog] = []

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the members' folders and logs."""
        with contextlib.ExitStack() as stack:
            for folder, record in self.records.items() if distributed.is_writer() else ():
                stack.enter_context(run_folder.claimed(folder))
                run_folder.write_record(folder, record)
                log = contextlib.closing(MetricsLog(folder, self.step))
                self._logs.append(stack.enter_context(log))
            self._opened_at = time.monotonic()
            yield

    def advance(self) -> dict[str, float]:
        before, started = self.step, time.monotonic()
        self._state, columns = self._trainer.advance(self._state)
        self.step = self._trainer.steps_done(self._state)
        self._rate = (self.step - before) / (time.monotonic() - started)
        self._rows = []
        for index, folder in enumerate(self.records):
            row = {name: column[index] for name, column in columns.items()}
            if not all(map(math.isfinite, row.values())):
                raise DivergedError(
                    f"The run {folder.name} produced a NaN or an infinity between steps "
                    f"{before:,} and {self.step:,}. Sweep again without its values."
                )
            self._rows.append(with_episode_means(row))
        return _means(self._rows)

    def validate(self, before: int) -> dict[str, float]:
        """This also logs each member's row, which is whole only now."""
        results = self._validations(before)
        for log, row, result in zip(self._logs, self._rows, results, strict=False):
            seconds = log.seconds_before + time.monotonic() - self._opened_at
            log.append(
                self.step, row | result | {"steps_per_second": self._rate, "seconds": seconds}
            )
        return _means(results)


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """The mean of each metric that every row has."""
    shared = [name for name in rows[0] if all(name in row for row in rows)]
    return {name: statistics.fmean(row[name] for row in rows) for name in shared}

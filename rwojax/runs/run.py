"""What a kind of run must provide. `lifecycle.execute` does the rest."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

from rwojax.reporting.progress import say
from rwojax.runs import checkpoint
from rwojax.runs.metrics_log import MetricsLog
from rwojax.runtime import distributed


class Run:
    """The base of every kind of run.

    The lifecycle calls `plan`, `read_checkpoint`, `start` and `prepare`, and then `advance` in a
    loop. A resumed run writes nothing before `open_logs`. The `stack` that the methods get is
    closed when the run ends.
    """

    kind: str  # as `run.json` has it
    label = ""  # begins each line of output, if this run is a part of another

    # Set by `plan`:
    config: Any  # a dataclass with `steps` and `checkpoint_seconds`
    command: str  # the command line that repeats the run
    devices: Sequence[Any]
    stem: str  # the start of a new folder's name
    products: str  # the files that the run leaves, for the final message
    metadata: Mapping[str, Any] = {}  # what else `run.json` holds
    titles: Mapping[str, str]  # each curve's title, by subfolder; "" is the run's own folder

    # Set by the lifecycle:
    shown: bool
    folder: Path
    record: Mapping[str, Any]
    step: int  # the number of steps done; `advance` adds to it

    _metrics: MetricsLog | None = None  # set only in the process that writes

    def plan(self, stored: Mapping[str, Any] | None, out: Path | None, stack: ExitStack) -> None:
        """Check all that can be checked, and write nothing. `stored` is the record to resume."""
        raise NotImplementedError

    def read_checkpoint(self) -> None:
        """Read all that was saved at `step`. Raise `InputError` if the checkpoint is damaged."""
        folder = self.folder / checkpoint.FOLDER
        self._arrays = dict(checkpoint.read(folder, self.step)) if self.step else {}

    def start(self, stack: ExitStack) -> None:
        """Make the state as of `step`, through `restored`."""
        raise NotImplementedError

    def prepare(self, stack: ExitStack) -> None:
        """Get ready to advance. A run that is already finished skips this."""

    def advance(self) -> dict[str, float]:
        """Do a few seconds' work, and return its metrics."""
        raise NotImplementedError

    def validate(self, before: int) -> dict[str, float]:
        """Return the results of whole episodes, if a validation has fallen due since `before`."""
        return {}

    def announcement(self) -> AbstractContextManager:
        """Return a context that announces the remaining steps, if they are in a user's task."""
        return nullcontext()

    def finish(self) -> None:
        """Do what remains after the last save. Resuming a finished run calls this again."""

    def steps_taken(self) -> str:
        """Return the steps that the finished run has learned from, for the final message."""
        return f"{self.step:,} steps"

    def open_logs(self, step: int, stack: ExitStack) -> None:
        """In the process that writes, get ready for the rows after `step`."""
        self._metrics = stack.enter_context(closing(MetricsLog(self.folder, step)))

    def write_row(self, row: dict[str, float], seconds: float) -> dict[str, float] | None:
        """Log `row`, `seconds` into this launch. Return the row if this process wrote it."""
        with distributed.together():
            for log, own in self._rows_by_log(row):
                log.append(self.step, own | {"seconds": log.seconds_before + seconds})
        if self._metrics is None:
            return None
        return {"step": self.step, **row, "seconds": self._metrics.seconds_before + seconds}

    def _rows_by_log(self, row: dict[str, float]) -> list[tuple[MetricsLog, dict[str, float]]]:
        return [(self._metrics, row)] if self._metrics else []

    def state(self) -> Any:
        """The tree of arrays that a checkpoint holds."""
        raise NotImplementedError

    def save_products(self) -> None:
        raise NotImplementedError

    def save(self) -> None:
        checkpoint.save(self.folder / checkpoint.FOLDER, self.step, self.state())
        with distributed.together():
            self.save_products()

    def restored(self, like: Any) -> Any:
        """Return the checkpoint of `step` as a tree shaped as `like`. At step 0, return `like`."""
        arrays, self._arrays = self._arrays, {}
        return checkpoint.as_state(arrays, like) if self.step else like

    def log(self, message: str) -> None:
        if self.shown:
            say(self.label + message)

"""What a kind of run must provide. `lifecycle.execute` does the rest."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

from rwojax.reporting.progress import say
from rwojax.runs import checkpoint


class Run:
    """The lifecycle calls `plan`, `start` and `prepare`, then loops. `stack` closes at the end."""

    kind: str  # as `run.json` has it
    # How checkpoints spell the parts of `state` that Python spells otherwise. These never change.
    stored_names: ClassVar[Mapping[str, str]] = {}

    # Set by `plan`:
    config: Any  # a dataclass with `steps` and `checkpoint_seconds`
    command: str  # that repeats the run
    devices: Sequence[Any]
    stem: str  # of a new folder's name
    products: str  # what it leaves, for the last message
    metadata: Mapping[str, Any] = {}  # what else `run.json` holds
    titles: Mapping[str, str]  # of the curve in each subfolder that has a product; "" is the run's

    # Set by the lifecycle:
    shown: bool
    folder: Path
    record: Mapping[str, Any]
    step: int  # how many are done; `advance` adds to it

    def plan(self, stored: Mapping[str, Any] | None, out: Path | None, stack: ExitStack) -> None:
        """Check all that can be checked, and write nothing. `stored` is the record to resume."""
        raise NotImplementedError

    def start(self, stack: ExitStack) -> None:
        """Make the state as of `step`, through `restored`."""
        raise NotImplementedError

    def prepare(self, stack: ExitStack) -> None:
        """Get ready to advance. A run that is already finished skips this."""

    def advance(self) -> dict[str, float]:
        """Do a few seconds' work, and return its metrics."""
        raise NotImplementedError

    def validate(self, before: int) -> dict[str, float]:
        """The results of whole episodes, if any have fallen due since step `before`."""
        return {}

    def state(self) -> Any:
        """The tree of arrays that a checkpoint holds."""
        raise NotImplementedError

    def save_products(self) -> None:
        raise NotImplementedError

    def save(self) -> None:
        checkpoint.save(self.folder / checkpoint.FOLDER, self.step, self.state(), self.stored_names)
        self.save_products()

    def restored(self, like: Any) -> Any:
        """The checkpoint of `step` in the form of `like`, or at step 0 `like` itself."""
        folder = self.folder / checkpoint.FOLDER
        return checkpoint.restore(folder, self.step, like, self.stored_names) if self.step else like

    def log(self, message: str) -> None:
        if self.shown:
            say(message)

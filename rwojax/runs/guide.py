"""A run's state-based expert: training it in the run's folder, and noticing when it is beaten."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE, RUN_FILE, read_policy, save_policy
from rwojax.runs.metrics_log import read_rows
from rwojax.runtime import distributed

FOLDER = "expert"

_KEY = "validation_return"
_PASSES = 2  # validations in a row, since a single win may be luck


def stage_of(folder: Path, stage: int, settings: Mapping[str, Any], execute: Callable) -> Policy:
    """Return the expert after `stage` of its run in `folder`. Each stage resumes the one before.

    `execute(settings)` trains the run. Each stage's policy is kept, since the last stage need not
    be the best.
    """
    kept = folder / f"stage-{stage + 1}.npz"
    if not kept.exists():
        if (folder / RUN_FILE).exists():  # the stored run already has its method and sizes
            repeated = ("task", "steps") if stage else ("task",)
            settings = {key: settings[key] for key in repeated}
        execute(settings)
        with distributed.together():
            if distributed.is_writer():
                save_policy(read_policy(folder / POLICY_FILE), kept)
    return read_policy(kept)


def has_passed(validation_returns: Sequence[float], expert_return: float) -> bool:
    """Whether the `validation_returns` ever beat `expert_return` twice in a row."""
    runs = itertools.groupby(each > expert_return for each in validation_returns)
    return any(ahead and len(list(run)) >= _PASSES for ahead, run in runs)


class Race:
    """Compares the validation returns of the runs in `folders`, up to `step`, with the expert's."""

    def __init__(self, expert_return: float, folders: Iterable[Path], step: int) -> None:
        self.expert_return = expert_return
        logs = ([row for row in read_rows(folder) if row["step"] <= step] for folder in folders)
        self._returns = [[row[_KEY] for row in rows if _KEY in row] for rows in logs]

    @property
    def passed(self) -> list[bool]:
        return [has_passed(returns, self.expert_return) for returns in self._returns]

    def add(self, scores: Sequence[float]) -> bool:
        """Record each run's newest return. Return whether any run has just passed the expert."""
        before = self.passed
        for returns, score in zip(self._returns, scores, strict=True):
            returns.append(score)
        return self.passed != before

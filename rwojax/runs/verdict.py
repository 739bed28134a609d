"""Whether fine-tuning has helped: the policy before and after, in the same episodes."""

import json
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rwojax.config.schema import Config
from rwojax.core.files import replacing
from rwojax.core.json_text import json_text
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.runtime import distributed
from rwojax.training.experts import judging_returns

VERDICT_FILE = "fine_tuning.json"
TUNED_FILE = "tuned.npz"  # holds the tuned policy until it proves no worse than the first

_TOLERATED_SHARE = 0.02  # of the return
# standard deviations of the first policy's returns. This caps the tolerance where rewards have a
# large constant part.
_TOLERATED_SPREADS = 3


class Verdict(NamedTuple):
    step: int
    before: float  # mean returns
    after: float
    worse: bool

    @staticmethod
    def of(step: int, before: np.ndarray, after: np.ndarray) -> "Verdict":
        """Compare the returns [episodes] from `before` and `after` fine-tuning."""
        tolerated = _TOLERATED_SHARE * abs(before.mean())
        if before.std():
            tolerated = min(tolerated, _TOLERATED_SPREADS * before.std())
        worse = not after.mean() >= before.mean() - tolerated
        return Verdict(step, float(before.mean()), float(after.mean()), worse)

    @property
    def scores(self) -> str:
        return f"{self.before:.5g} before fine-tuning, and {self.after:.5g} after"

    def save(self, folder: Path) -> None:
        with replacing(folder / VERDICT_FILE) as partial:
            partial.write_text(json_text(self._asdict(), indent=2) + "\n")

    @staticmethod
    def stored(folder: Path, step: int) -> "Verdict | None":
        """Return the stored verdict on the policy at `step`, or None if there is none."""
        path = folder / VERDICT_FILE
        verdict = Verdict(**json.loads(path.read_bytes())) if path.exists() else None
        return verdict if verdict and verdict.step == step else None


def judge(first: Policy, tuned: Mapping[Path, Policy], config: Config, log: Callable) -> None:
    """Leave a verdict in the folder of each of the `tuned` policies, which began as `first`."""
    before = judging_returns(first, config, "the first policy")
    for folder, policy in tuned.items():
        verdict = Verdict.of(config.steps, before, judging_returns(policy, config, "the tuned one"))
        log(f"In the same {len(before)} episodes, it scores {verdict.scores}")
        if distributed.is_writer():
            verdict.save(folder)
        if verdict.worse:
            warnings.warn(
                f"Fine-tuning made the policy worse: {verdict.scores}. So {folder / POLICY_FILE} "
                f"is the policy that it began as, and the worse one is {TUNED_FILE}.",
                stacklevel=1,
            )

"""What `rwo check` found, and what it means for training."""

import dataclasses
import textwrap
from typing import Any, NamedTuple

import numpy as np

RECOVERED = 0.7  # the R² from which a variable counts as known

_USEFUL_GAIN = 0.1  # the share of the unexplained variance that the reward should explain


class Finding(NamedTuple):
    topic: str
    ok: bool
    text: str


class Variable(NamedTuple):
    """Scores on held-out episodes. R² is 1 for a perfect guess, and 0 for guessing the mean."""

    name: str
    error: float  # root mean square, in its own unit: the paper's ε
    r2: float
    r2_from_actions: float


def reconstruction_finding(variables: list[Variable]) -> Finding:
    known = sum(variable.r2 >= RECOVERED for variable in variables)
    text = f"{known} of {len(variables)} changing variables reach an R² of {RECOVERED}"
    gains = [(each.r2 - each.r2_from_actions) / (1.01 - each.r2_from_actions) for each in variables]
    if not variables or max(gains) < _USEFUL_GAIN:
        return Finding("state", False, f"{text}, and the reward adds little to the actions alone")
    return Finding("state", bool(np.median([each.r2 for each in variables]) >= RECOVERED), text)


@dataclasses.dataclass(frozen=True)
class Report:
    task: str
    findings: list[Finding]
    variables: list[Variable]

    @property
    def passed(self) -> bool:
        return all(finding.ok for finding in self.findings)

    @property
    def outlook(self) -> str:
        """What to expect of training, in plain words."""
        doubtful = {finding.topic for finding in self.findings if not finding.ok}
        if "reward" in doubtful:
            return (
                "Expect a reward-only policy to fail: while the reward stands still, the policy is "
                "blind. Give the task a reward that changes with every step, such as minus a "
                "distance to the goal."
            )
        if "state" in doubtful:
            weak = [variable.name for variable in self.variables if variable.r2 < RECOVERED]
            needs = ", ".join(weak[:4]) + " or others" * (len(weak) > 4) or "to react to the state"
            return (
                f"Expect a reward-only policy to trail a state-based one far if it needs {needs}. "
                "It may still do well, since it learns to probe better than random moves do, and "
                "may not need every variable. Try a short run."
            )
        return (
            "Expect a reward-only policy to work, and to trail a state-based one by the steps that "
            "it spends finding out where it is."
        ) + " See to the warnings first." * bool(doubtful)

    def to_dict(self) -> dict[str, Any]:
        """What `rwo check --json` prints."""
        return {
            "task": self.task,
            "passed": self.passed,
            "findings": [finding._asdict() for finding in self.findings],
            "variables": [variable._asdict() for variable in self.variables],
            "outlook": self.outlook,
        }

    def __str__(self) -> str:
        lines = [f"{self.task}: {'passed' if self.passed else 'has warnings'}"]
        lines += [
            f"  {'ok' if ok else 'warning':<9}{topic:<13}{text}"
            for topic, ok, text in self.findings
        ]
        if self.variables:
            width = max(len(variable.name) for variable in self.variables)
            lines += [
                "",
                f"  {'Held-out episodes':<{max(width, 17)}}  RMS error     R²  R² without rewards",
            ]
            lines += [
                f"  {name:<{max(width, 17)}}  {error:>9.3g}  {r2:>5.2f}  {blind:>18.2f}"
                for name, error, r2, blind in self.variables
            ]
        return "\n".join([*lines, "", textwrap.fill(self.outlook, 96)])

"""What `rwo check` found, and what it means for training."""

import dataclasses
import textwrap
from typing import Any, NamedTuple

RECOVERED = 0.7  # the R² from which a variable counts as known

# docs/results.md compares these thresholds with real training.
_ENOUGH_DIRECTION = 0.4
_ENOUGH_GAIN = 0.2  # also enough: rewards explain this share of what actions alone cannot
_LEAST_EFFECT, _LEAST_GAIN = 0.02, 0.1  # below both, the direction is only noise

SKIPPED = "not measured, since it needs a budget of at least"


class Finding(NamedTuple):
    topic: str
    ok: bool
    text: str

    @property
    def skipped(self) -> bool:
        return self.text.startswith(SKIPPED)

    @property
    def verdict(self) -> str:
        if self.skipped:
            return "skipped"
        return "ok" if self.ok else "warning"


class Variable(NamedTuple):
    """Scores on held-out episodes. R² is 1 for a perfect guess, and 0 for guessing the mean."""

    name: str
    error: float  # root mean square, in the variable's unit: the paper's ε
    r2: float
    r2_from_actions: float


class Direction(NamedTuple):
    """The direction of moving that raises the reward. Each field is a share of a sum of squares."""

    effect: float  # the share of the reward's coming change that only this direction explains
    known: float  # the share of the direction that rewards and actions predict
    known_from_actions: float  # the share that actions alone predict


def state_finding(variables: list[Variable], direction: Direction) -> Finding:
    """Judge by the direction to move, since a policy needs no state variable for its own sake."""
    if not variables:
        return Finding("state", True, "not measured, since no observed number varies")
    known = sum(variable.r2 >= RECOVERED for variable in variables)
    count = f"{known} of {len(variables)} changing variables reach an R² of {RECOVERED}"
    gain = (direction.known - direction.known_from_actions) / (1.01 - direction.known_from_actions)
    if direction.effect < _LEAST_EFFECT and gain < _LEAST_GAIN:
        return Finding("state", False, f"no direction of moving raises the reward soon; {count}")
    told, blind = (f"{max(share, 0):.0%}" for share in direction[1:])
    text = f"which way to move is {told} known ({blind} without rewards); {count}"
    return Finding("state", direction.known >= _ENOUGH_DIRECTION or gain >= _ENOUGH_GAIN, text)


@dataclasses.dataclass(frozen=True)
class Report:
    task: str
    findings: list[Finding]
    variables: list[Variable]
    direction: Direction | None = None

    @property
    def passed(self) -> bool:
        return all(finding.ok for finding in self.findings)

    @property
    def promising(self) -> bool:
        """Whether a reward-only policy is expected to work."""
        return all(ok for topic, ok, _ in self.findings if topic in ("reward", "state", "ends"))

    @property
    def outlook(self) -> str:
        """What to expect of training, in plain words."""
        doubtful = {finding.topic for finding in self.findings if not finding.ok}
        if "reward" in doubtful:
            return (
                "Expect a reward-only policy to fail: the reward rarely changes, and the policy is "
                "blind until it does. Give the task a reward that changes with every step, such as "
                "minus the distance to the goal."
            )
        if "state" in doubtful:
            return (
                "Expect a reward-only policy to score far below a state-based policy: after random "
                "moves, the rewards say little about which way to move. Try a larger "
                "action_repeat, a better sensor, or your own features. A trained policy probes "
                "better than random moves do, so a short training run is still worth a try."
            )
        if "ends" in doubtful:
            return (
                "Expect a reward-only policy to score far below a state-based policy: it must "
                "probe to find out where it is, and in this task probing soon ends the episode. "
                "If an early end is a success in your task, this does not apply."
            )
        if any(finding.skipped for finding in self.findings):
            return "The budget was too small to test what the rewards reveal. Raise --budget."
        if not self.variables:
            return (
                "This check can tell no more, since the task shows no state to predict. "
                "Try a training run."
            )
        return (
            "Expect a reward-only policy to work. It will score below a state-based policy, since "
            "it spends some steps finding out where it is."
        ) + " See to the warnings first." * bool(doubtful)

    def to_dict(self) -> dict[str, Any]:
        """What `rwo check --json` prints."""
        return {
            "task": self.task,
            "passed": self.passed,
            "findings": [each._asdict() | {"verdict": each.verdict} for each in self.findings],
            "variables": [variable._asdict() for variable in self.variables],
            "direction": self.direction and self.direction._asdict(),
            "outlook": self.outlook,
        }

    def __str__(self) -> str:
        lines = [f"{self.task}: {'passed' if self.passed else 'has warnings'}"]
        if any(finding.skipped for finding in self.findings):
            lines[0] += ", but a test was skipped"
        lines += [f"  {each.verdict:<9}{each.topic:<13}{each.text}" for each in self.findings]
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

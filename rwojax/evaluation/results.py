"""What an evaluation found."""

import dataclasses
import json
from typing import Any

import numpy as np

from rwojax.reporting.statistics import mean_interval, share_interval

# What tables call the entries of `Evaluation.to_dict`.
MEANS = {
    "mean_length": "steps",
    "mean_distance": "distance",
    "mean_laps": "laps",
    "mean_route_metres": "route (m)",
    "mean_route_error_metres": "off route (m)",
    "mean_steps_to_90": "steps to 90%",
    "mean_quality": "last quality",
}
SHARES = {
    "completed": "finished",
    "upright": "pole stayed up",
    "collided": "touched a wall",
    "coupled": "reached 90%",
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The scores of one policy, as `evaluate` returns them.

    Attributes:
        task: The name of the policy's task.
        target: The name of the environment that the episodes were played in.
        seed: The seed from which the episodes were drawn.
        settings: The conditions of the evaluation, and the target's keyword arguments.
        per_episode: An array [episodes] for `"return"`, for `"length"`, and for each other result
            that the target reports.
        tuned: The gains of a baseline such as SPSA, or None if there are no gains.
    """

    task: str
    target: str
    seed: int
    settings: dict[str, Any]
    per_episode: dict[str, np.ndarray]
    tuned: dict[str, float] | None = None

    def __repr__(self) -> str:
        played = f"task={self.task!r}, target={self.target!r}, episodes={self.episodes}"
        return f"Evaluation(mean_return={self.mean_return:.5g}, {played})"

    @property
    def returns(self) -> np.ndarray:
        """The return of each episode [episodes], as float64."""
        return self.per_episode["return"].astype(np.float64)

    @property
    def episodes(self) -> int:
        """The number of episodes."""
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        """The mean return over the episodes."""
        return float(self.returns.mean())

    @property
    def std_return(self) -> float:
        """The sample standard deviation of the returns, or 0 for a single episode."""
        return float(self.returns.std(ddof=1)) if self.episodes > 1 else 0.0

    @property
    def completed(self) -> float | None:
        """The share of laps or routes that were finished, or None if the task has none."""
        finished = self.per_episode.get("completed")
        return None if finished is None else float(finished.mean())

    def to_dict(self) -> dict[str, Any]:
        """Summarise the evaluation in plain Python types, as `rwo eval --json` does.

        Returns:
            A dict with `task`, `target`, `seed`, `settings`, `episodes`, `mean_return`,
            `std_return`, `worst_return`, `return_ci95` and `returns`. A yes-or-no result appears as
            its share `NAME`, with the 95% interval `NAME_ci95`. Any other result appears as
            `mean_NAME`. A baseline with gains also has `tuned`.
        """
        summary = {
            "task": self.task,
            "target": self.target,
            "seed": self.seed,
            "settings": {key: _plain(value) for key, value in self.settings.items()},
            "episodes": self.episodes,
            "mean_return": self.mean_return,
            "std_return": self.std_return,
            "worst_return": float(self.returns.min()),
            "return_ci95": mean_interval(self.returns),
        }
        for name, values in sorted(self.per_episode.items()):
            if values.dtype == bool:
                summary |= {name: float(values.mean()), f"{name}_ci95": share_interval(values)}
            elif name != "return":
                summary[f"mean_{name}"] = float(values.mean())
        summary |= {"tuned": self.tuned} if self.tuned else {}
        return summary | {"returns": self.returns.tolist()}


def _plain(setting: Any) -> Any:
    """Return `setting` in a form that JSON can hold. Any other object becomes its text."""
    if isinstance(setting, np.ndarray | np.generic):
        setting = setting.tolist()
    try:
        json.dumps(setting)
    except (TypeError, ValueError):
        return str(setting)
    return setting

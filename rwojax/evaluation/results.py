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
    """`per_episode` maps `return`, `length` and what else the target reports to [episodes]."""

    task: str
    target: str
    seed: int
    settings: dict[str, Any]
    per_episode: dict[str, np.ndarray]
    tuned: dict[str, float] | None = None  # the gains of a baseline that has any

    def __repr__(self) -> str:
        played = f"task={self.task!r}, target={self.target!r}, episodes={self.episodes}"
        return f"Evaluation(mean_return={self.mean_return:.5g}, {played})"

    @property
    def returns(self) -> np.ndarray:
        return self.per_episode["return"].astype(np.float64)

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @property
    def mean_return(self) -> float:
        return float(self.returns.mean())

    @property
    def std_return(self) -> float:
        """The sample standard deviation over episodes; 0 for a single one."""
        return float(self.returns.std(ddof=1)) if self.episodes > 1 else 0.0

    @property
    def completed(self) -> float | None:
        """The share of laps or routes finished, for driving."""
        finished = self.per_episode.get("completed")
        return None if finished is None else float(finished.mean())

    def to_dict(self) -> dict[str, Any]:
        """What `rwo eval --json` prints: shares of yes-or-no results, and means of the rest."""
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
    """A target's keyword may be any object, which is given as text if JSON cannot hold it."""
    if isinstance(setting, np.ndarray | np.generic):
        setting = setting.tolist()
    try:
        json.dumps(setting)
    except (TypeError, ValueError):
        return str(setting)
    return setting

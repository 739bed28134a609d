"""Tasks from other libraries, trained with no code of their own."""

import dataclasses
from typing import Any

from rwojax.experiments import charts
from rwojax.experiments.plan import Experiment, Scale

_EPISODES = {
    "gymnasium:Pendulum-v1": 200,
    "gymnasium:Reacher-v5": 200,
    "gymnasium:Hopper-v5": 50,
    "playground:CartpoleBalance": 50,
}
_SHORTENED = {"gymnasium:Hopper-v5": {"steps": 300_000, "expert_steps": 300_000}}
_SHORT_EXPERT = "gymnasium:Reacher-v5"  # whose expert stops well before its best


def libraries(at: Scale) -> Experiment:
    table = {}
    for task, episodes in at.some(list(_EPISODES.items())):
        given: Any = {"expert_steps": 16_384} if at.quick else _SHORTENED.get(task, {})
        runs = at.runs("train", task, **given)
        scores = at.scores(runs, episodes)
        table[task] = {
            "Reward-only": scores,
            "Its state-based expert": [dataclasses.replace(each, expert=True) for each in scores],
            "Idle": at.scores(f"{task}:idle", episodes),
        }
        if task == _SHORT_EXPERT:
            as_long = at.runs("train", task, observe="state")
            table[task]["State-based, with as many steps"] = at.scores(as_long, episodes)
    return Experiment("Tasks from other libraries", "Task", table, charts.curves)

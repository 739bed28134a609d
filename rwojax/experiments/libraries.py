"""Tasks from other libraries, trained with no settings and no code of their own."""

import dataclasses

from rwojax.experiments import charts
from rwojax.experiments.plan import Experiment, Scale

_EPISODES = {
    "gymnasium:Pendulum-v1": 200,
    "gymnasium:Reacher-v5": 200,
    "gymnasium:Hopper-v5": 50,
    "playground:CartpoleBalance": 50,
}


def libraries(at: Scale) -> Experiment:
    table = {}
    for task, episodes in at.some(list(_EPISODES.items())):
        runs = at.runs("train", task, **({"expert_steps": 16_384} if at.quick else {}))
        scores = at.scores(runs, episodes)
        table[task] = {
            "Reward-only": scores,
            "Its state-based expert": [dataclasses.replace(each, expert=True) for each in scores],
            "Idle": at.scores(f"{task}:idle", episodes),
        }
    return Experiment("Tasks from other libraries", "Task", table, charts.curves)

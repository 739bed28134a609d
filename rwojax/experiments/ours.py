"""Experiments that the paper does not have."""

import itertools
from collections.abc import Sequence
from typing import Any

from rwojax.experiments import charts
from rwojax.experiments.paper import TASKS
from rwojax.experiments.plan import Cell, Experiment, Scale
from rwojax.training.planning import config_for

_OPTIMISERS = {"soap": "SOAP", "adam": "Adam"}
_ADDITIONS: dict[str, dict[str, Any]] = {
    "Reward features": {"features": "raw"},
    "Belief loss": {"belief_weight": 0},
    "Privileged critic": {"privileged_critic": False},
}


def ablations(at: Scale) -> Experiment:
    """A task lists only the additions that its `ppo` recipe has."""
    whole_episodes = "Training where it matters"
    tasks: dict[str, tuple[dict[str, Any], dict[str, dict]]] = {
        "pointmass": ({"recipe": "ppo"}, {**_ADDITIONS, whole_episodes: {"episode_steps": 0}}),
        "cartpole": (
            {},
            {
                **{name: _ADDITIONS[name] for name in ("Reward features", "Belief loss")},
                "The PPO term": {"algorithm": "imitation"},
                whole_episodes: {"cutoff": 0},
            },
        ),
        "car": (
            {},
            {
                **_ADDITIONS,
                "Scheduled guidance": {"guidance_final": 3},
                whole_episodes: {"episode_steps": 0, "winding_share": 0},
            },
        ),
    }
    table: dict[str, dict[str, Cell]] = {}
    for task, (usual, switches) in at.some(list(tasks.items())):
        for name, switch in {"Nothing": {}, **switches}.items():
            scores = at.scores(at.runs("train", task, **usual, **switch))
            table.setdefault(name, {})[task.capitalize()] = scores
    return Experiment("The `ppo` recipe less one addition", "Switched off", table, charts.panels)


def noise(at: Scale) -> Experiment:
    policies = {}
    for task, size in at.some([("cartpole", 0.005), ("car", 0.01)]):
        name = task.capitalize()
        policies[f"{name}, trained clean"] = at.runs("train", task)
        policies[f"{name}, trained at {size}"] = at.runs("train", task, reward_noise=size)
    table = {
        str(size): {name: at.scores(runs, reward_noise=size) for name, runs in policies.items()}
        for size in at.some([0, 0.0001, 0.001, 0.005, 0.01, 0.03])
    }
    return Experiment("Score against reward noise", "Noise (sd)", table, charts.log_lines)


def faults(at: Scale) -> Experiment:
    conditions: dict[str, dict[str, Any]] = {
        "None": {},
        "Noise 0.01": {"reward_noise": 0.01},
        "Noise, and a delay of 2 steps": {"reward_noise": 0.01, "reward_delay": 2},
        "Noise, grip -20%, mass +20%": {"reward_noise": 0.01, "grip_scale": 0.8, "mass_scale": 1.2},
        "Noise, grip +20%, mass -20%": {"reward_noise": 0.01, "grip_scale": 1.2, "mass_scale": 0.8},
    }
    table = {
        name: {f"`{car}`": at.scores(car, lap=True, **given) for car in ("car", "car-robust")}
        for name, given in at.some(list(conditions.items()))
    }
    return Experiment("A lap with faulty rewards and other physics", "Faults", table, charts.bars)


def _three_seeds(at: Scale, title: str, columns: dict[str, dict[str, Any]]) -> Experiment:
    """Each task's default recipe, with each column's settings."""
    table = {
        name: {
            column: at.scores(at.runs("train", task, 3, **given))
            for column, given in columns.items()
        }
        for name, task in at.some(list(TASKS.items()))
    }
    return Experiment(title, "Task", table, charts.curves)


def large_batch(at: Scale) -> Experiment:
    columns: dict[str, dict] = {"The CPU's default": {}, "4,096 environments": {"envs": 4096}}
    return _three_seeds(at, "Few environments and thousands", columns)


def _optimisers(at: Scale, title: str, multiples: Sequence[float], **usual: Any) -> Experiment:
    """Each optimiser at `multiples` of the recipe's rate, so that each can be read at its best."""
    table: dict[str, dict[str, Cell]] = {}
    for name, task in at.some(list(TASKS.items())):
        # Raw features spare measuring the task, and leave the rate as it is.
        rate = config_for({"task": task, "features": "raw", **usual}).learning_rate
        row = table[f"{name}, whose rate is {rate:g}"] = {}
        for optimiser, multiple in itertools.product(_OPTIMISERS, at.some(multiples)):
            # A default is left out, so that the other experiments' runs serve here too.
            given: dict[str, Any] = {"optimiser": optimiser} if optimiser != "soap" else {}
            given |= {"learning_rate": round(multiple * rate, 6)} if multiple != 1 else {}
            column = f"{_OPTIMISERS[optimiser]}, {multiple:g}×"
            row[column] = at.scores(at.runs("train", task, **usual, **given))
    return Experiment(title, "Task", table, charts.curves)


def optimisers(at: Scale) -> Experiment:
    return _optimisers(at, "SOAP and Adam on the default recipes", (0.4, 1, 2.5, 6))


def optimisers_large_batch(at: Scale) -> Experiment:
    return _optimisers(at, "SOAP and Adam with 4,096 environments", (0.4, 1, 2.5, 6), envs=4096)


def optimisers_paper(at: Scale) -> Experiment:
    return _optimisers(at, "SOAP and Adam on the `paper` recipe", (0.4, 1, 2.5), recipe="paper")


def memories(at: Scale) -> Experiment:
    others = {f"`{name}`": {"memory": name} for name in ("gru", "window")}
    return _three_seeds(at, "Three memories at equal steps", {"`lstm`": {}, **others})


def generic(at: Scale) -> Experiment:
    columns: dict[str, dict] = {"Hand-made": {}, "Generic": {"features": "generic"}}
    return _three_seeds(at, "Hand-made and generic features", columns)


def dimensions(at: Scale) -> Experiment:
    def row(task: str) -> dict[str, Cell]:
        return {
            "Our default": at.scores(at.runs("train", task), 1000),
            "Trilateration": at.scores(f"{task}:trilateration", 1000),
        }

    table = {str(size): row(f"pointmass-{size}d") for size in at.some([5, 6, 12, 32])}
    return Experiment("Pointmass in many dimensions", "Dimensions", table, charts.bars)


def variants(at: Scale) -> Experiment:
    def row(task: str, scored: dict | None = None, **settings: Any) -> dict[str, Cell]:
        return {"Score": at.scores(at.runs("train", task, **settings), **(scored or {}))}

    rows = {
        "Pointmass 2D, `ppo` recipe": row("pointmass", recipe="ppo"),
        "Pointmass 6D, `ppo` recipe": row("pointmass-6d", recipe="ppo"),
        "Swing-up": row("cartpole-swingup"),
        "Swing-up, state-based": row("cartpole-swingup", observe="state"),
        "Car, pace 30, a lap": row("car", {"lap": True, "pace": 30}, pace=30, steps=6_000_000),
        "Car, pace 35, a lap": row("car", {"lap": True, "pace": 35}, pace=35, steps=6_000_000),
    }
    return Experiment(
        "Other tasks and settings", "Run", dict(at.some(list(rows.items()))), charts.bars
    )

"""Experiments that the paper does not have."""

from typing import Any

from rwojax.reproduce import charts
from rwojax.reproduce.plan import Cell, Experiment, Scale

_ADDITIONS: dict[str, dict[str, Any]] = {
    "Reward features": {"features": "raw"},
    "Belief loss": {"belief_weight": 0},
    "Privileged critic": {"privileged_critic": False},
}


def students(at: Scale) -> Experiment:
    def row(teacher: str, episodes: int, target: str, **looks: Any) -> dict[str, Cell]:
        student = at.runs("distill", teacher, target=target, **looks)
        return {
            "Teacher": at.scores(teacher, episodes, target=target),
            "Student": at.scores(student, episodes, target=target),
        }

    table = {
        "Cartpole, `pixels`": row("cartpole", 30, "pixels"),
        "`stretch`, RGB-D, the route taped on the floor": row(
            "car", 20, "stretch", mark_route=True
        ),
    }
    return Experiment("Students on other targets", "Target", table, charts.bars)


def ablations(at: Scale) -> Experiment:
    """A task lists only the additions that its `ppo` recipe has."""
    whole_episodes = "Training where it matters"
    tasks: dict[str, tuple[dict[str, Any], dict[str, dict]]] = {
        "pointmass": ({"recipe": "ppo"}, {**_ADDITIONS, whole_episodes: {"episode_steps": 0}}),
        "cartpole": (
            {},
            {
                **{name: _ADDITIONS[name] for name in ("Reward features", "Belief loss")},
                "Scheduled guidance": {"imitation_share": 0},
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
    table = {}
    levels = {"cartpole": (0.001, 0.005, 0.02), "car": (0.003, 0.01, 0.03)}
    for task, sizes in at.some(list(levels.items())):
        for size in (0, *at.some(sizes)):
            noisy: dict[str, Any] = {"reward_noise": size} if size else {}
            table[f"{task.capitalize()}, {size}"] = {
                "Trained on clean rewards": at.scores(at.runs("train", task), **noisy),
                "Trained for that noise": at.scores(at.runs("train", task, **noisy), **noisy),
            }
    return Experiment("Score against reward noise", "Task and noise (sd)", table, charts.bars)


def variants(at: Scale) -> Experiment:
    def row(task: str, seeds: int, scored: dict | None = None, **settings: Any) -> dict[str, Cell]:
        return {"Score": at.scores(at.runs("train", task, seeds, **settings), **(scored or {}))}

    rows = {
        "Pointmass 2D, `ppo` recipe": row("pointmass", 3, recipe="ppo"),
        "Pointmass 6D, `ppo` recipe": row("pointmass-6d", 3, recipe="ppo"),
        "Swing-up": row("cartpole-swingup", 1),
        "Swing-up, state-based": row("cartpole-swingup", 1, observe="state"),
        "Cartpole, noise 0.005": row("cartpole", 3, {"reward_noise": 0.005}, reward_noise=0.005),
        "Car, noise 0.01, a lap": row(
            "car", 3, {"lap": True, "reward_noise": 0.01}, reward_noise=0.01
        ),
        "Car, pace 30, a lap": row("car", 1, {"lap": True, "pace": 30}, pace=30, steps=6_000_000),
        "Car, pace 35, a lap": row("car", 1, {"lap": True, "pace": 35}, pace=35, steps=6_000_000),
        "Car, 4,096 environments": row("car", 1, envs=4096),
    }
    return Experiment(
        "Other tasks and settings", "Run", dict(at.some(list(rows.items()))), charts.bars
    )

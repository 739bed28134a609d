"""The paper's tables and figures. A cell that is text quotes the paper."""

from typing import Any

from rwojax.experiments import charts, pictures
from rwojax.experiments.plan import Cell, Experiment, Scale

TASKS = {"Pointmass": "pointmass", "Cartpole": "cartpole", "Car": "car"}
# Each task's real simulator, where it has one, and the episodes that it is scored over there.
SIMULATORS = {
    "Pointmass": ("pointmass", "source", 200),
    "Cartpole, `dm-control`": ("cartpole", "dm-control", 50),
    "Car, `box2d`": ("car", "box2d", 50),
}
# The recipe that `rwo estimate` advises. Cartpole takes it by itself when its sensor is faulty.
FOR_ESTIMATES: dict[str, dict[str, Any]] = {"cartpole": {}, "car": {"recipe": "robust"}}
NO_GUIDANCE: dict[str, Any] = {"guidance_weight": 0, "guidance_final": 0}


def _baselines(at: Scale, task: str, *names: str) -> dict[str, Cell]:
    return {name.capitalize(): at.scores(f"{task}:{name}") for name in names}


def _recipes(at: Scale, task: str, seeds: int) -> dict[str, Cell]:
    return {
        "Our `paper` recipe": at.scores(at.runs("train", task, seeds, recipe="paper")),
        "Our default": at.scores(at.runs("train", task, seeds)),
        "State-based": at.scores(at.runs("train", task, seeds, observe="state")),
    }


def table_1(at: Scale) -> Experiment:
    quoted = {1: "98.73 / 99.83", 2: "97.11 / 99.60", 3: "95.94 / 99.48", 4: "88.12 / 99.34"}
    quoted |= {5: "85.96 / 99.14", 6: "57.18 / 99.05"}
    table = {}
    for dimensions in at.some([2, 1, 3, 4, 5, 6, 12, 16]):
        task = "pointmass" if dimensions == 2 else f"pointmass-{dimensions}d"
        table[str(dimensions)] = {
            "The paper, reward / state": quoted.get(dimensions, "-"),
            **_recipes(at, task, 3 if dimensions <= 6 else 1),
            **_baselines(at, task, "trilateration", "idle", "random"),
        }
    table = dict(sorted(table.items(), key=lambda row: int(row[0])))
    return Experiment("Table I: Pointmass by dimension", "Dimensions", table, charts.lines)


def fig_4(at: Scale) -> Experiment:
    quoted = {"Pointmass": "97.06 (95%)", "Cartpole": "758.74 (66%)", "Car": "775.37 (70%)"}
    table = {
        name: {
            "The paper (share of state-based)": quoted[name],
            **_recipes(at, task, 3),
            **_baselines(at, task, "scripted", "idle", "random"),
        }
        for name, task in at.some(list(TASKS.items()))
    }
    title = "Fig. 4: reward-only against state-based"
    return Experiment(title, "Task", table, charts.curves, "State-based")


def paper_recipe(at: Scale) -> Experiment:
    def scores(task: str, target: str, episodes: int) -> Cell:
        return at.scores(at.runs("train", task, 3, recipe="paper"), episodes, target=target)

    table = {name: {"Score": scores(*where)} for name, where in at.some(list(SIMULATORS.items()))}
    return Experiment("The `paper` recipe in the real simulators", "Task", table, charts.bars)


def table_2(at: Scale) -> Experiment:
    quoted = {"Pointmass": "97.06 / 95.96", "Cartpole": "758.74 / 755.45", "Car": "775.37 / 715.93"}
    table: dict[str, dict[str, Cell]] = {
        name: {
            "The paper, original / swapped": quoted[name],
            "Original": at.scores(task, 50, target="pixels", palette="original"),
            "Swapped": at.scores(task, 50, target="pixels", palette="swapped"),
        }
        for name, task in at.some(list(TASKS.items()))
    }
    return Experiment("Table II and Fig. 5: swapped palettes", "Task", table, pictures.palettes)


def zero_shot(at: Scale) -> Experiment:
    def row(task: str, target: str, episodes: int, **settings: Any) -> dict[str, Cell]:
        return {
            "Reward-only": at.scores(task, episodes, target=target, **settings),
            "Random": at.scores(f"{task}:random", min(episodes, 20), target=target, **settings),
        }

    table = {
        "Car, the JAX source": row("car", "source", 50),
        "Car, `pixels`": row("car", "pixels", 50, palette="original"),
        "Car, `box2d`": row("car", "box2d", 50),
        "Car, `car-3d`": row("car", "car-3d", 50),
        "Car, `box2d`, a lap": row("car", "box2d", 50, lap=True),
        "Car, `box2d`, a clockwise lap": row("car", "box2d", 50, lap=True, mirror=True),
        "Car, `stretch`, a route": row("car", "stretch", 30),
        "Cartpole, the JAX source": row("cartpole", "source", 50),
        "Cartpole, `pixels`": row("cartpole", "pixels", 50, palette="original"),
        "Cartpole, `dm-control`": row("cartpole", "dm-control", 50),
        "Pointmass, the JAX source": row("pointmass", "source", 50),
        "Pointmass, `pixels`": row("pointmass", "pixels", 50, palette="original"),
    }
    return Experiment("Zero-shot transfer", "Task and target", table, charts.bars)


def fig_7(at: Scale) -> Experiment:
    episode_kinds: dict[str, dict[str, Any]] = {
        "1,000 steps": {"episodes": 20},
        "A lap": {"episodes": 10, "lap": True},
    }
    policies: dict[str, Any] = {
        "Teacher": "car",
        "DAgger student": at.runs("distill", "car", 3, target="car-3d"),
        "PPO from scratch": at.runs("train", "car", 3, target="car-3d"),
    }
    table = {
        name: {
            column: at.scores(policy, target="car-3d", **settings)
            for column, policy in policies.items()
        }
        for name, settings in episode_kinds.items()
    }
    title = "Fig. 7: learning 3D racing from pixels"
    return Experiment(title, "Episode", table, charts.log_curves, "Teacher")


def fig_8(at: Scale) -> Experiment:
    student = at.runs("distill", "car", target="car-3d")
    table = {
        "Teacher, from rewards, in 2D": {"Return": at.scores("car", 1, target="pixels")},
        "Student, from pixels, in 3D": {"Return": at.scores(student, 1, target="car-3d")},
    }
    return Experiment("Fig. 8: one track in 2D and in 3D", "Driver", table, pictures.strip)


def table_3(at: Scale) -> Experiment:
    table: dict[str, dict[str, Cell]] = {}
    quoted = {"state-based": "915.49 / 189.41", "reward-based": "836.49 / 735.83"}
    quoted["random"] = "- / 192.78"
    for task, target, episodes in at.some([("cartpole", "dm-control", 100), ("car", "car-3d", 10)]):
        (of_reward,) = at.runs("estimate", task, target=target, predict="reward")
        (of_state,) = at.runs("estimate", task, target=target, predict="state")
        policies = {
            "state-based": f"{task}-state",
            "reward-based": at.runs("train", task, noise_of=of_reward, **FOR_ESTIMATES[task]),
            "reward-based, trained on clean rewards": task,
            "idle": f"{task}:idle",
            "random": f"{task}:random",
        }
        for name, policy in policies.items():
            count = (
                episodes if name == "reward-based" else min(episodes, 10 if policy == task else 30)
            )
            estimator = of_state if name == "state-based" else of_reward
            estimated = at.scores(policy, count, estimator, target=target)
            table[f"{task.capitalize()}, {name}"] = {
                "The paper, true / estimated": quoted.get(name, "-") if task == "cartpole" else "-",
                "True input": at.scores(policy, count, target=target),
                "Estimated from pictures": "the same" if name in ("idle", "random") else estimated,
            }
    return Experiment("Table III: estimated rewards and states", "Policy", table, charts.bars)


def fig_9(at: Scale) -> Experiment:
    table = {
        name: {
            "With guidance": at.scores(at.runs("train", task, 3, recipe="paper")),
            "Without": at.scores(at.runs("train", task, 3, recipe="paper", **NO_GUIDANCE)),
        }
        for name, task in at.some(list(TASKS.items()))
    }
    return Experiment("Fig. 9: guidance in the `paper` recipe", "Task", table, charts.curves)

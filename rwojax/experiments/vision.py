"""Our own experiments on learning from a target's pictures."""

from typing import Any

from rwojax.experiments import charts
from rwojax.experiments.paper import FOR_ESTIMATES
from rwojax.experiments.plan import Cell, Experiment, Scale


def _scored(at: Scale, policy: Any) -> dict[str, Cell]:
    return {
        "1,000 steps": at.scores(policy, 10, target="car-3d"),
        "A lap": at.scores(policy, 20, target="car-3d", lap=True),
    }


def _short(at: Scale, steps: int, seeds: int, **given: Any) -> dict[str, Cell]:
    given |= {"steps": steps, "validation_episodes": 0}  # they draw a curve, and teach nothing
    return _scored(at, at.runs("distill", "car", seeds, target="car-3d", **given))


def budgets(at: Scale) -> Experiment:
    rows = {
        "5,000": _short(at, 5_000, 1),
        "10,000": _short(at, 10_000, 3),
        "10,000, no mirror images": _short(at, 10_000, 1, mirror_images=False),
        "30,000": _scored(at, at.runs("distill", "car", 3, target="car-3d")),
    }
    table = dict(at.some(list(rows.items()))) | {"The teacher": _scored(at, "car")}
    return Experiment("Students against their budget", "Target steps", table, charts.budgets)


def plain_dagger(at: Scale) -> Experiment:
    """The paper's labels are the reward policy's own actions, and it has no mirror images."""
    plain: dict[str, Any] = {"hindsight_steps": 0, "mirror_images": False}
    rows = {
        "The paper's DAgger, 10,000 steps": _short(at, 10_000, 1, **plain),
        "The paper's DAgger, 70,000 steps": _short(at, 70_000, 1, **plain),
        "Ours, 10,000 steps": _short(at, 10_000, 1),
    }
    table = dict(at.some(list(rows.items()))) | {"The teacher": _scored(at, "car")}
    return Experiment("The paper's DAgger beside ours", "Driver", table, charts.bars)


def _teacher_and_student(at: Scale, task: str, episodes: int, target: str) -> dict:
    student = at.runs("distill", task, target=target)
    return {
        "Teacher": at.scores(task, episodes, target=target),
        "Student": at.scores(student, episodes, target=target),
    }


def students(at: Scale) -> Experiment:
    table = {"Cartpole, `pixels`": _teacher_and_student(at, "cartpole", 30, "pixels")}
    return Experiment("Students on other targets", "Target", table, charts.bars, "Teacher")


def estimated_rewards(at: Scale) -> Experiment:
    cases = {
        "Cartpole, `dm-control`": ("cartpole", "dm-control", 40, FOR_ESTIMATES["cartpole"]),
        "Car, `car-3d`": ("car", "car-3d", 20, FOR_ESTIMATES["car"]),
        "Car, `car-3d`, `ppo` recipe": ("car", "car-3d", 20, {}),
    }
    table: dict[str, dict[str, Cell]] = {}
    for name, (task, target, episodes, recipe) in at.some(list(cases.items())):
        (estimator,) = at.runs("estimate", task, target=target, predict="reward")
        policy = at.runs("train", task, noise_of=estimator, **recipe)
        table[name] = {
            "True rewards": at.scores(policy, episodes, target=target),
            "Estimated from pictures": at.scores(policy, episodes, estimator, target=target),
        }
    return Experiment("Policies trained for their estimator's error", "Task", table, charts.bars)

"""What the commands print for people."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rwojax.evaluation.baselines import GENERAL_BASELINES, baselines_of
from rwojax.evaluation.results import MEANS, SHARES
from rwojax.evaluation.targets import SOURCE
from rwojax.policies.policy_file import read_policy, shipped_policies
from rwojax.policies.vision_file import load_student, shipped_students
from rwojax.reporting.tables import figure
from rwojax.tasks.registry import TARGETS, TASKS


@contextlib.contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """Send to stderr whatever a simulator prints, from Python or from native code."""
    sys.stdout.flush()
    real_stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        if os.name == "posix":  # flush C's buffers, or their text would follow the result
            ctypes.CDLL(None).fflush(None)
        os.dup2(real_stdout, 1)
        os.close(real_stdout)


def _table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in rows)])


def scores(policy: str, summary: Mapping[str, Any]) -> str:
    """Format `summary`, from `Evaluation.to_dict`, as the table that `rwo eval` prints."""
    score = figure(summary["mean_return"])
    if interval := summary["return_ci95"]:
        low, high, spread = map(figure, (*interval, summary["std_return"]))
        score += f"  (95% CI {low} to {high}; sd {spread})"
    rows = [("return", score)]
    rows += [(label, f"{summary[key]:.2f}") for key, label in MEANS.items() if key in summary]
    if "mean_reward_error" in summary:
        rows.append(("estimate's rms error", f"{summary['mean_reward_error']:.2g}"))
    step_limited = "lap" not in summary["settings"] and "mean_route_metres" not in summary
    for key, label in SHARES.items():
        if key == "completed" and summary.get(key) == 0 and step_limited:
            rows.append((label, "none within the step limit; --lap drives whole laps"))
        elif key in summary:
            low, high = summary[f"{key}_ci95"]
            rows.append((label, f"{summary[key]:.1%}  (95% CI {low:.1%} to {high:.1%})"))
    if tuned := summary.get("tuned"):
        rows.append(("tuned to", ", ".join(f"{key}={value:g}" for key, value in tuned.items())))
    shown = dict(summary["settings"])
    if isinstance(shown.get("env"), dict):  # as the command line spells the user's parameters
        shown |= {f"env.{key}": value for key, value in shown.pop("env").items()}
    settings = "".join(f", {key}={value}" for key, value in shown.items())
    runs = f"{summary['episodes']} episodes from seed {summary['seed']}"
    return _table(f"{policy} on {summary['target']}: {runs}{settings}", rows)


def settings(shown: Mapping[str, Mapping[str, Any]]) -> str:
    """Format the table that `rwo config` prints. `shown` has each `value` and `origin`."""
    values = {key: str(each["value"]) or '""' for key, each in shown.items()}
    width = min(max(map(len, values.values())), 24)
    rows = [(key, f"{values[key]:<{width}}  {each['origin']}") for key, each in shown.items()]
    text = _table("Each setting, its value, and where that comes from", rows)
    if ":" in values["task"]:
        text += "\n\nA run first measures your task. That may change its network, algorithm, "
        text += "guidance, features, steps, action_repeat and reset_interval."
    return text


def timings(result: Mapping[str, Any]) -> str:
    rate = "{steps_per_second:,.0f}  (chunks: {slowest:,.0f} to {fastest:,.0f})".format(**result)
    rows = [
        ("steps/s", rate),
        ("compiling", f"{result['compile_seconds']:.1f} s"),
        ("peak memory", f"{result['peak_memory_mb']:,.0f} MB"),
    ]
    devices = f"{len(result['devices'])} × {result['devices'][0]}"
    return _table(f"{devices} ({result['processor']}), jax {result['versions']['jax']}", rows)


def _default_first(task: Any) -> list[str]:
    others = [name for name in task.presets if name != task.default_recipe]
    return [f"{task.default_recipe} (the default)", *others]


def catalogue() -> str:
    tasks = TASKS.values()
    sections = {
        "Tasks, for `rwo train`": [
            (task.name, f"recipes {', '.join(_default_first(task))}{task.note}") for task in tasks
        ],
        "Your own tasks, for `rwo check` and `rwo train`": [
            ("gymnasium:ID", "a Gymnasium environment, such as Reacher-v5"),
            ("gymnax:ID", "a gymnax environment, such as Pendulum-v1"),
            ("brax:NAME", "a Brax environment, such as reacher"),
            ("playground:NAME", "one of MuJoCo Playground, such as CartpoleBalance"),
            ("module:function", "a function of yours that returns any of those"),
        ],
        "Shipped policies, for `rwo eval`, and the commands that made them": [
            (name, read_policy(path).provenance["command"])
            for name, path in shipped_policies().items()
        ],
        "Shipped students, for `rwo eval`": [
            (name, load_student(path).provenance["command"])
            for name, path in shipped_students().items()
        ],
        "Baselines, for `rwo eval TASK:BASELINE`": [
            (task.name, ", ".join(baselines_of(task))) for task in tasks
        ]
        + [("your own", ", ".join(GENERAL_BASELINES))],
        "Targets, for `rwo eval --target` (also any task, Gymnasium id or module:function)": [
            (SOURCE, "the JAX environment that training uses"),
            *((name, target.summary) for name, target in TARGETS.items()),
        ],
    }
    return "\n\n".join(_table(title, rows) for title, rows in sections.items())

"""One episode, step by step: what `rwo eval --trace` saves and plots."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.files import check_new, replacing
from rwojax.core.history import History
from rwojax.policies.policy import Policy
from rwojax.reporting.plots import trace_figure

Head = tuple[np.ndarray, np.ndarray]  # a belief head's kernel [H, B] and bias [B]


def named_files(path: Path) -> tuple[Path, Path]:
    """The table and the plot that `path` stands for."""
    table = path if path.suffix.lower() in (".csv", ".npz") else path.with_suffix(".csv")
    return table, path.with_suffix(".png")


def trace_files(path: Path) -> tuple[Path, Path]:
    """Return `named_files(path)`, after checking that both files can be written."""
    if path.is_dir() or path.suffix.lower() not in ("", ".csv", ".npz", ".png"):
        raise InputError(f"A trace must be a file whose name ends in .csv or .npz, unlike {path}.")
    for each in named_files(path):
        check_new(each)
    return named_files(path)


class Trace:
    """One episode's steps. Row t has the state before action t, the action, and its reward."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []

    def add(self, state: Any, action: Any, reward: float, reading: float | None) -> None:
        """Add a step. `state` is None if the target reports none, and `reading` with no sensor."""
        row = {"reward": reward, "reading": reading, "action": action, "state": state}
        self._rows.append({k: np.array(each) for k, each in row.items() if each is not None})

    def arrays(self) -> dict[str, np.ndarray]:
        """`reward` and `reading` [T], `action` [T, ...] and `state` [T, O], where known."""
        first = self._rows[0] if self._rows else {}
        known = [name for name in first if all(name in row for row in self._rows)]
        return {name: np.stack([row[name] for row in self._rows]) for name in known}


def beliefs(policy: Policy, head: Head, readings: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Return the states [T, B] that `head` estimates from the policy's memory.

    The estimates are in the state's own units. The memory depends only on `readings` [T] and
    `actions` [T, ...], so it is rebuilt by replaying them.
    """
    task, actor, repeat = policy.task, policy.actor(np), policy.action_repeat
    features, history = task.feature_map(policy.features), History.initial(np, task.move_size)
    memory, summary, rows = actor.initial_memory(), features.initial_summary(np, task.move_size), []
    for step in range(0, len(readings), repeat):
        summary, inputs = features.step(np, summary, history)
        memory, hidden = actor.step(memory, inputs)
        rows += [hidden[: len(head[0])] @ head[0] + head[1]] * repeat
        reading = readings[step : step + repeat].mean(dtype=np.float32)
        history = history.extended(np.asarray(reading), task.to_move(np, actions[step]))
    centre, fields = -task.centred(np.zeros_like(task.state_scale)), task.belief_fields
    scaled = np.stack(rows[: len(readings)])
    if policy.provenance["config"].get("squashed_state"):
        scaled = np.sinh(scaled)
    return scaled / task.state_scale[fields] + centre[fields]


def save_trace(
    arrays: dict[str, np.ndarray], fields: np.ndarray, title: str, files: tuple[Path, Path]
) -> None:
    """`fields` [B] are the variables of the state that `arrays["belief"]` estimates."""
    steps = len(arrays["reward"])
    columns = {"step": np.arange(1, steps + 1)}
    for name, values in arrays.items():
        flat = values.reshape(steps, -1).T
        labels = fields if name == "belief" else range(len(flat))
        names = [name] if name in ("reward", "reading") else [f"{name}_{each}" for each in labels]
        columns |= dict(zip(names, flat, strict=True))
    with replacing(files[0]) as partial:
        if files[0].suffix.lower() == ".npz":
            named: Any = arrays | ({"belief_fields": fields} if "belief" in arrays else {})
            with partial.open("wb") as archive:
                np.savez(archive, **named)
        else:
            with partial.open("w", newline="") as file:
                csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    with replacing(files[1]) as partial:
        trace_figure(columns, title).savefig(partial)

"""`rwojax.train`: training a policy, a sweep of policies, or the pixel baseline."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, overload

from rwojax.core import arguments
from rwojax.core.errors import InputError
from rwojax.core.settings import layered
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE, RUN_FILE, read_policy
from rwojax.policies.vision_file import load_student
from rwojax.policies.vision_model import Student
from rwojax.runs.lifecycle import execute
from rwojax.runs.pixel_baseline import PixelBaseline
from rwojax.runs.run import Run
from rwojax.runs.source_run import SourceRun
from rwojax.runs.sweep import Sweep
from rwojax.runs.sweep_run import SweepRun
from rwojax.tasks.registry import get_task
from rwojax.training.parts import Parts, separated

Grid = Mapping[str, Iterable[float]]


@overload
def train(task: str | Callable, *, target: str | Callable, **options: Any) -> Student: ...
@overload
def train(
    task: str | Callable, *, seeds: None = None, sweep: None = None, **options: Any
) -> Policy: ...
@overload
def train(
    task: str | Callable, *, seeds: int, sweep: Grid | None = None, **options: Any
) -> list[Policy]: ...
@overload
def train(task: str | Callable, *, sweep: Grid, **options: Any) -> list[Policy]: ...
def train(
    task: str | Callable,
    *,
    out: str | os.PathLike | None = None,
    resume: bool = False,
    config: str | os.PathLike | None = None,
    progress: bool = True,
    seeds: int | None = None,
    sweep: Grid | None = None,
    callback: Callable | None = None,
    **settings: Any,
) -> Policy | list[Policy] | Student:
    """Train a policy, and save it in a run folder.

    The command `rwo train` does the same.

    Args:
        task: A task's name from `rwo list`, or your own task. Give your own task as `gymnasium:ID`,
            `gymnax:ID`, `brax:NAME` or `playground:NAME`, as a function that makes the environment,
            or as that function's `module:function` name.
        out: The run folder to write. The default is a new folder under `runs/`.
        resume: Whether to continue the run in `out` from its last checkpoint.
        config: A TOML file of settings. Keyword arguments override the file.
        progress: Whether to show progress on stderr.
        seeds: The number of seeds to train at once, counting up from the setting `seed`.
        sweep: A dict from settings to the values to try, such as `{"learning_rate": [1e-3, 3e-3]}`.
            Every combination is trained at once. With `seeds`, a sweep may have up to 64 runs in
            all.
        callback: A function that is called with each row of `metrics.jsonl`, as a dict. If the
            callback raises an error, the run saves and then stops with that error.
        **settings: `recipe`, `observe`, `seed`, `steps` and any other setting in the settings
            reference. Some settings also take Python objects. `memory` takes a Flax RNN cell,
            `network` a `rwojax.rl.Network`, and `optimiser` an Optax transformation. `extra_loss`
            takes a function of `rl.Outputs` and `rl.Trajectory`. `init` takes a policy to
            fine-tune, or its name or path. With `target`, the run trains the pixel baseline on that
            target, by PPO and with no teacher.

    Returns:
        The trained `Policy`, whose run folder is `policy.path.parent`. With `seeds` or `sweep`, the
        result is a list of policies, in which the seed varies fastest. With `target`, the result is
        a `Student`.

    Raises:
        InputError: If the task, an argument or a setting is invalid.
        DivergedError: If training produces a NaN or an infinity.
    """
    arguments.of_a_run(out, resume, config, progress, callback)
    arguments.require("a dict or None", Mapping | None, sweep=sweep)
    values, parts = separated(layered(config, settings, {"task": task}))
    runs = Sweep.of(seeds, sweep)
    folder = execute(training_run(values, parts, runs), out, resume, progress, callback)
    if "target" in values:
        return load_student(folder)
    own = None, parts.memory, parts.network
    if runs is None:
        return read_policy(folder / POLICY_FILE, *own)
    names = json.loads((folder / RUN_FILE).read_bytes())["sweep"]["members"]
    return [read_policy(folder / name / POLICY_FILE, *own) for name in names]


def training_run(values: Mapping[str, Any], parts: Parts, sweep: Sweep | None) -> Run:
    if "target" not in values:
        return SweepRun(values, parts, sweep) if sweep else SourceRun(values, parts)
    if sweep:
        raise InputError("--seeds and --sweep are for the JAX source, and not for a --target.")
    if "init" in values:
        raise InputError("--init is for reward and state policies, and not for a --target.")
    settings = dict(values)
    task = get_task(str(settings.pop("task")))
    return PixelBaseline(task, ["train", task.name], settings)

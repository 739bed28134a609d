"""The commands about training: `train`, `config`, `bench` and `reproduce`."""

import contextlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from rwojax.cli import output
from rwojax.cli.options import (
    AsJson,
    Assignments,
    ConfigFile,
    Features,
    Memory,
    Network,
    Out,
    Resume,
    Seed,
    Steps,
    gather,
)
from rwojax.core.errors import DiskError, InputError, Stopped
from rwojax.core.json_text import json_text
from rwojax.reporting.progress import say

Recipe = Annotated[
    str | None,
    Option(
        help="A named set of default settings, such as ppo or paper. `rwo list` shows each "
        "task's recipes and its default."
    ),
]
Observe = Annotated[
    str | None,
    Option(
        help="What the policy sees: reward (its past rewards and actions) or state (the true "
        "state). [default: reward]"
    ),
]
Init = Annotated[
    str | None,
    Option(
        metavar="POLICY",
        help="Fine-tune this policy: a shipped name from `rwo list`, a run folder, or a "
        "policy file.",
    ),
]


def train(
    task: Annotated[
        str,
        Argument(
            help="The task to train on: a name from `rwo list`, or your own task as "
            "gymnasium:ID, gymnax:ID, brax:NAME, playground:NAME or module:function."
        ),
    ],
    recipe: Recipe = None,
    observe: Observe = None,
    target: Annotated[
        str | None,
        Option(
            help="Train the pixel baseline instead: a policy that learns from this target's "
            "pictures by PPO, with no teacher."
        ),
    ] = None,
    seed: Seed = None,
    seeds: Annotated[
        str | None, Option(metavar="N", help="Train N seeds at once, counting up from --seed.")
    ] = None,
    steps: Steps = None,
    init: Init = None,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    out: Out = None,
    resume: Resume = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
    sweep: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B,C",
            help="Train one run for each listed value of a setting, all at once. Repeat --sweep "
            "to try every combination of several settings.",
        ),
    ] = None,
    hosts: Annotated[
        str | None,
        Option(
            metavar="slurm|HOST:PORT,COUNT,ID",
            help="Train one run across several processes. Give slurm under srun. Otherwise give "
            "process 0's address, the number of processes, and this process's id. See "
            "docs/scaling.md.",
        ),
    ] = None,
) -> None:
    """Train a policy, and print its run folder.

    `rwo config TASK` lists every setting that --set takes. Among them are optimiser and extra_loss,
    for your own optimiser and loss.
    """
    from rwojax.api.train import training_run
    from rwojax.runs.lifecycle import execute
    from rwojax.runs.sweep import Sweep
    from rwojax.runtime.devices import configure_devices
    from rwojax.runtime.distributed import is_writer, joined
    from rwojax.training.parts import separated

    flags = {"task": task, "recipe": recipe, "observe": observe, "seed": seed, "steps": steps}
    flags |= {"init": init, "features": features, "memory": memory, "network": network}
    values = gather(config, assignments, **flags, target=target)
    runs = Sweep.of(seeds, _grid(sweep or []))
    if hosts is not None and "target" in values:
        raise InputError("--hosts is for the JAX source, and not for a --target.")
    configure_devices()  # joining other processes may start JAX
    with contextlib.nullcontext() if hosts is None else joined(hosts):
        with output.stdout_kept_clean():
            folder = execute(training_run(*separated(values), runs), out, resume, shown=True)
        if is_writer():
            print(folder)


def config(
    task: Annotated[str, Argument(help="The task, in any form that `rwo train` takes.")],
    recipe: Recipe = None,
    observe: Observe = None,
    seed: Seed = None,
    steps: Steps = None,
    init: Init = None,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    as_json: AsJson = False,
) -> None:
    """Show the settings that `rwo train` would use.

    Each setting is listed with its value and where that value comes from. The command takes no step
    in the environment.
    """
    from rwojax.training.parts import separated
    from rwojax.training.planning import this_machine, unmeasured

    flags = {"task": task, "recipe": recipe, "observe": observe, "seed": seed, "steps": steps}
    flags |= {"init": init, "features": features, "memory": memory, "network": network}
    with output.stdout_kept_clean():
        resolved = unmeasured(*separated(gather(config, assignments, **flags)), this_machine())
    resolved.warn()
    shown = {
        key: {"value": getattr(resolved.config, key), "origin": origin}
        for key, origin in resolved.origins.items()
        if key != "profile"
    }
    print(json_text(shown) if as_json else output.settings(shown))


def _grid(sweeps: list[str]) -> dict[str, list[str]]:
    grid = {}
    for sweep in sweeps:
        key, equals, values = map(str.strip, sweep.partition("="))
        if not equals:
            raise InputError(f"--sweep takes KEY=A,B,C, not {sweep!r}.")
        if key in grid:
            raise InputError(f"--sweep names {key} twice. Give all its values in one list.")
        grid[key] = values.split(",")
    return grid


def bench(
    config: ConfigFile = None, assignments: Assignments = None, as_json: AsJson = False
) -> None:
    """Measure the speed of training on this machine.

    The command times a fixed reference workload, or the workload that --config describes.
    """
    from rwojax.experiments.bench import REFERENCE, bench

    say("Compiling, then timing ...")
    timings = bench(({} if config else REFERENCE) | gather(config, assignments))
    print(json_text(timings) if as_json else output.timings(timings))


def reproduce(
    experiments: Annotated[
        list[str] | None,
        Argument(help="The names of the experiments to run. --dry-run lists them. [default: all]"),
    ] = None,
    quick: Annotated[
        bool,
        Option(
            "--quick",
            help="Make tiny runs, to test that the experiments work. Their scores mean nothing.",
        ),
    ] = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="The folder for the runs, tables and figures. [default: runs/reproduce, or "
            "runs/reproduce-quick with --quick]",
        ),
    ] = None,
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run", help="List the experiments with their estimated time, and run nothing."
        ),
    ] = False,
    scene: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A 3D scene or a ROS map for the `habitat` experiment. Repeat --scene for more "
            "scenes.",
        ),
    ] = None,
) -> None:
    """Rerun the paper's experiments and this project's.

    Each experiment writes a table and a figure. After a stop, repeat the command to continue.
    """
    from rwojax.experiments.runner import reproduce

    try:
        for table in reproduce(experiments or (), out, quick, dry_run, scene or ()):
            print(table, flush=True)
    except Stopped as stop:
        say(f"Saved {stop.folder.name} at step {stop.step}. To go on, repeat the command.")
        raise Exit(128 + stop.signal_number) from stop
    except DiskError as error:
        error.__notes__ = ["Make room, then repeat the command."]
        raise

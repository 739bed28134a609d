"""The commands `scene`, `list`, `doctor`, `check` and `export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rwojax.cli import output
from rwojax.cli.options import (
    AsJson,
    Assignments,
    ConfigFile,
    Features,
    Memory,
    Network,
    Seed,
    gather,
)
from rwojax.core.errors import InputError, missing_extra
from rwojax.core.json_text import json_text
from rwojax.reporting.progress import say


def scene(
    map_: Annotated[
        Path, Argument(metavar="MAP.yaml", help="The YAML file of a ROS occupancy map.")
    ],
    out: Annotated[Path, Option(metavar="FILE.glb", help="The 3D scene file to write.")],
) -> None:
    """Convert a ROS map to a 3D scene for Habitat-Sim."""
    try:
        from rwojax_bridges.building.scene import export_scene

        export_scene(map_, out)
    except ImportError as error:
        raise missing_extra("rwo scene", "building", error) from error
    except (ValueError, OSError) as error:
        raise InputError(str(error)) from error
    say(f"Wrote {out}")


def list_names() -> None:
    """List the tasks, shipped policies, baselines and targets."""
    print(output.catalogue())


def doctor() -> None:
    """Check the installation, and say how to fix what is missing.

    The checks cover JAX, the shipped policies, each optional extra, OpenGL and the Habitat worker.
    The exit status is 1 only if JAX or the shipped policies are broken.
    """
    from rwojax.cli.doctor import examine

    raise typer.Exit(0 if examine() else 1)


def check(
    task: Annotated[str, Argument(help="The task, in any form that `rwo train` takes.")],
    features: Features = None,
    seed: Seed = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    budget: Annotated[
        int | None,
        Option(
            help="The most steps that the check may take in a Gymnasium environment, at least 300."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check whether a task suits a reward-only policy.

    The check tests the task's interface, plays random episodes, and measures how well past rewards
    and actions predict the state.
    """
    from rwojax.api.check import check

    values = gather(config, assignments, task=task, features=features, seed=seed)
    say(f"Playing {task} at random, and fitting a predictor of its state ...")
    with output.stdout_kept_clean():
        report = check(**{"budget": budget, **values})
    print(json_text(report.to_dict()) if as_json else report)


def export(
    policy: Annotated[
        str,
        Argument(
            help="What to export: a shipped name from `rwo list`, a run folder, or a policy file."
        ),
    ],
    out: Annotated[
        Path,
        Option(
            metavar="FILE.npz|FILE.onnx",
            help="The new file to write. A .npz name gives a policy file, and a .onnx name an "
            "ONNX graph of one step.",
        ),
    ],
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
) -> None:
    """Export a policy to a policy file or to ONNX.

    Students and estimators can also be exported. Baselines cannot.
    """
    from rwojax.api.export import export

    say(f"Wrote {export(policy, out, features=features, memory=memory, network=network)}")

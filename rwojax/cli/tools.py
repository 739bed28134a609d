"""The commands that train and score nothing."""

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
    map_: Annotated[Path, Argument(metavar="MAP.yaml", help="A ROS map.")],
    out: Annotated[Path, Option(metavar="FILE.glb", help="The scene to write.")],
) -> None:
    """Export a map as a 3D scene that Habitat-Sim can load."""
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
    """Check JAX, each extra, OpenGL and the Habitat worker, and say how to mend them."""
    from rwojax.cli.doctor import examine

    raise typer.Exit(0 if examine() else 1)


def check(
    task: Annotated[str, Argument(help="Any that `rwo train` takes.")],
    features: Features = None,
    seed: Seed = None,
    config: ConfigFile = None,
    assignments: Assignments = None,
    budget: Annotated[int | None, Option(help="The most steps of a Gymnasium task.")] = None,
    as_json: AsJson = False,
) -> None:
    """Test a task's interface, and measure how much its reward tells about its state."""
    from rwojax.api.check import check

    values = gather(config, assignments, task=task, features=features, seed=seed)
    say(f"Playing {task} at random, and fitting a predictor of its state ...")
    with output.stdout_kept_clean():
        report = check(**{"budget": budget, **values})
    print(json_text(report.to_dict()) if as_json else report)


def export(
    policy: Annotated[str, Argument(help="A name from `rwo list`, run folder or policy file.")],
    out: Annotated[Path, Option(metavar="FILE.npz|FILE.onnx", help="The file to write.")],
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
) -> None:
    """Write a policy, a student or an estimator as a policy file, or as one step in ONNX."""
    from rwojax.api.export import export

    say(f"Wrote {export(policy, out, features=features, memory=memory, network=network)}")

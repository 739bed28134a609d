"""The commands that train and score nothing."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rwojax.core.errors import InputError, missing_extra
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
    from rwojax.cli import output

    print(output.catalogue())


def doctor() -> None:
    """Check JAX, each extra, OpenGL and the Habitat worker, and say how to mend them."""
    from rwojax.cli.doctor import examine

    raise typer.Exit(0 if examine() else 1)

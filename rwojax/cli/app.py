"""The commands of `rwo`. Each imports what it needs as it runs, so that `--help` is quick."""

import json
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rwojax.errors import DivergedError, InputError, Stopped, missing_extra
from rwojax.reporting.progress import say

app = typer.Typer(
    help="Train policies that see only their rewards and actions, and run them anywhere.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any other setting; see docs/configuration.md."),
]
ConfigFile = Annotated[Path | None, Option(metavar="FILE.toml", help="Settings from a file.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]


def _gather(config: Path | None, assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """Settings from a file, overridden by `--set`, overridden by the flags that were given."""
    from rwojax.settings import read_toml

    values = read_toml(config) if config else {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        values[key.strip()] = value.strip()
    return values | {key: value for key, value in flags.items() if value is not None}


@app.command()
def train(
    task: Annotated[str, Argument(help="pointmass, pointmass-<D>d, cartpole[-swingup] or car.")],
    recipe: Annotated[
        str | None, Option(help="paper, ppo or analytic. [default: the best]")
    ] = None,
    observe: Annotated[str | None, Option(help="reward or state. [default: reward]")] = None,
    seed: Annotated[str | None, Option(metavar="N", help="[default: 0]")] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Rounded up to whole updates.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: new, under runs/]")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Train a policy on a JAX task, and print its run folder."""
    from rwojax.training.runner import run

    flags = {"task": task, "recipe": recipe, "observe": observe, "seed": seed, "steps": steps}
    try:
        folder = run(_gather(config, assignments, **flags), out, resume, shown=True)
    except Stopped as stop:
        say(str(stop))
        raise typer.Exit(128 + stop.signal_number) from stop
    print(folder)


@app.command("eval")
def evaluate(
    policy: Annotated[str, Argument(help="A name from `rwo list`, run folder or policy file.")],
    target: Annotated[str, Option(help="A name from `rwo list`, or a Gymnasium id.")] = "source",
    episodes: int = 50,
    seed: int = 0,
    lap: Annotated[bool | None, Option("--lap", help="Drive a lap, with no step limit.")] = None,
    track: Annotated[Path | None, Option(metavar="CSV", help="Drive your own track.")] = None,
    map_: Annotated[Path | None, Option("--map", metavar="YAML", help="For stretch.")] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="For habitat.")] = None,
    palette: Annotated[str | None, Option(help="original or swapped.")] = None,
    assignments: Assignments = None,
    video: Annotated[Path | None, Option(metavar="FILE", help="Film the first episode.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy on episodes that training never saw."""
    from rwojax.cli import output
    from rwojax.settings import checked
    from rwojax.transfer.evaluate import EvalSettings, evaluate

    flags = {"lap": lap, "track": track, "map": map_, "scene": scene, "palette": palette}
    settings = checked(EvalSettings, _gather(None, assignments, **flags))
    with output.stdout_kept_clean():
        summary = evaluate(
            policy, target, episodes=episodes, seed=seed, video=video, progress=True, **settings
        ).to_dict()
    if video:
        say(f"Wrote {video}")
    print(json.dumps({"policy": policy, **summary}) if as_json else output.scores(policy, summary))


@app.command()
def bench(
    config: ConfigFile = None, assignments: Assignments = None, as_json: AsJson = False
) -> None:
    """Time the trainer on the reference workload, or on the one in --config."""
    from rwojax.bench import REFERENCE, bench
    from rwojax.cli import output

    say("Compiling, then timing ...")
    timings = bench(({} if config else REFERENCE) | _gather(config, assignments))
    print(json.dumps(timings) if as_json else output.timings(timings))


@app.command()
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


@app.command("list")
def list_names() -> None:
    """List the tasks, shipped policies, baselines and targets."""
    from rwojax.cli import output

    print(output.catalogue())


@app.command()
def doctor() -> None:
    """Check JAX, each extra, OpenGL and the Habitat worker, and say how to mend them."""
    from rwojax.cli.doctor import examine

    raise typer.Exit(0 if examine() else 1)


def _show_warning(message: Warning | str, *where: Any, **details: Any) -> None:
    say(f"Warning: {message}")


def main() -> None:
    warnings.showwarning = _show_warning
    try:
        app(prog_name="rwo")
    except (InputError, DivergedError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)

"""The commands that work on targets."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rwojax.cli.options import AsJson, Assignments, gather
from rwojax.reporting.progress import say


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
    settings = checked(EvalSettings, gather(None, assignments, **flags))
    with output.stdout_kept_clean():
        summary = evaluate(
            policy, target, episodes=episodes, seed=seed, video=video, progress=True, **settings
        ).to_dict()
    if video:
        say(f"Wrote {video}")
    print(json.dumps({"policy": policy, **summary}) if as_json else output.scores(policy, summary))

"""The commands that train on the JAX source."""

import json
from typing import Annotated

from typer import Argument, Option

from rwojax.cli.options import AsJson, Assignments, ConfigFile, Out, Resume, Seed, Steps, gather
from rwojax.reporting.progress import say


def train(
    task: Annotated[str, Argument(help="pointmass, pointmass-<D>d, cartpole[-swingup] or car.")],
    recipe: Annotated[
        str | None, Option(help="paper, ppo or analytic. [default: the best]")
    ] = None,
    observe: Annotated[str | None, Option(help="reward or state. [default: reward]")] = None,
    seed: Seed = None,
    steps: Steps = None,
    out: Out = None,
    resume: Resume = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Train a policy on a JAX task, and print its run folder."""
    from rwojax.training.runner import run

    flags = {"task": task, "recipe": recipe, "observe": observe, "seed": seed, "steps": steps}
    print(run(gather(config, assignments, **flags), out, resume, shown=True))


def bench(
    config: ConfigFile = None, assignments: Assignments = None, as_json: AsJson = False
) -> None:
    """Time the trainer on the reference workload, or on the one in --config."""
    from rwojax.bench import REFERENCE, bench
    from rwojax.cli import output

    say("Compiling, then timing ...")
    timings = bench(({} if config else REFERENCE) | gather(config, assignments))
    print(json.dumps(timings) if as_json else output.timings(timings))

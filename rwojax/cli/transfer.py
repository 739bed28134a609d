"""The commands that work on targets: `eval`, `compare`, `distill` and `estimate`."""

import itertools
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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
    assigned,
    gather,
    own_parts,
)
from rwojax.core.calls import literal
from rwojax.core.errors import InputError
from rwojax.core.json_text import json_text
from rwojax.core.settings import checked
from rwojax.reporting.progress import say

_TARGET = (
    "Give a target from `rwo list`, a Gymnasium id or module:function. Keyword arguments may "
    "follow in brackets, as in 'Pendulum-v1(g=9.0)'."
)
_OPTIONS = "policy policies target episodes seed video trace estimator progress out "
_OPTIONS += "features memory network"
_ERROR_KEYS = ("rms_error", "spread")

Episodes = Annotated[int, Option(help="The number of episodes to play, from 1 to 10000.")]
EpisodeSeed = Annotated[int, Option(help="The seed from which the episodes are drawn.")]
Target = Annotated[
    str | None,
    Option(
        help=f"The environment to score in. {_TARGET} --set also gives keyword arguments. "
        "A task can be a target too. [default: source, the JAX environment of training; for a "
        "student or an estimator, the target that it learned on]"
    ),
]


def _settings_for(
    target: str | None, assignments: list[str] | None, **flags: Any
) -> dict[str, Any]:
    """Return the settings of an evaluation on `target`.

    A third-party target's settings have no schema, so their types are inferred from their spelling.
    """
    from rwojax.evaluation.places import takes_kwargs
    from rwojax.evaluation.targets import EvaluationConditions

    if not takes_kwargs(target):
        return checked(EvaluationConditions, gather(None, assignments, **flags))
    values = assigned(assignments)  # no aliases: a target's `gamma` is not our `discount`
    for key in set(values).intersection(_OPTIONS.split()):
        raise InputError(f"To give the target {key!r}, write --target '{target}({key}=...)'.")
    given = {key: each for key, each in flags.items() if each is not None}
    read = {key: text if key.startswith("env.") else literal(text) for key, text in values.items()}
    return read | given


def evaluate(
    policy: Annotated[
        str,
        Argument(
            help="What to score: a shipped name from `rwo list`, a run folder, a policy file, or "
            "a baseline as TASK:BASELINE."
        ),
    ],
    target: Target = None,
    episodes: Episodes = 50,
    seed: EpisodeSeed = 0,
    lap: Annotated[
        bool | None,
        Option("--lap", help="Drive a whole lap in each episode, with no step limit."),
    ] = None,
    track: Annotated[
        Path | None,
        Option(
            metavar="CSV",
            help="Drive on your own track: a CSV file of points along the middle of the road.",
        ),
    ] = None,
    map_: Annotated[
        Path | None,
        Option(
            "--map",
            metavar="YAML",
            help="The ROS map of the building to drive in, for --target stretch.",
        ),
    ] = None,
    scene: Annotated[
        Path | None, Option(metavar="FILE", help="The 3D scene to drive in, for --target habitat.")
    ] = None,
    palette: Annotated[
        str | None,
        Option(help="The colours in which the environment is drawn: original or swapped."),
    ] = None,
    estimator: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="A folder that `rwo estimate` made. The policy then reads the estimated reward "
            "or state in place of the true values.",
        ),
    ] = None,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    assignments: Assignments = None,
    video: Annotated[
        Path | None,
        Option(metavar="FILE", help="Record the first episode in this new .mp4 or .gif file."),
    ] = None,
    trace: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv|FILE.npz",
            help="Save each step of the first episode in this new file, and plot the steps in "
            "FILE.png.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy on episodes that training never saw."""
    from rwojax.api.evaluate import evaluate
    from rwojax.evaluation.trace import named_files

    own, assignments = own_parts(assignments, features=features, memory=memory, network=network)
    flags = {"lap": lap, "track": track, "map": map_, "scene": scene, "palette": palette}
    settings = _settings_for(target, assignments, **flags)
    settings |= {"video": video, "trace": trace, "estimator": estimator, **own}
    with output.stdout_kept_clean():
        result = evaluate(policy, target, episodes=episodes, seed=seed, progress=True, **settings)
    for path in filter(None, (video, *(named_files(trace) if trace else ()))):
        say(f"Wrote {path}")
    summary = result.to_dict()
    print(json_text({"policy": policy, **summary}) if as_json else output.scores(policy, summary))


def compare(
    policies: Annotated[
        list[str],
        Argument(
            help="What to compare: shipped names, run folders, sweep folders, policy files, or "
            "baselines such as spsa or TASK:idle. The first is tested against each of the "
            "others."
        ),
    ],
    target: Target = None,
    episodes: Episodes = 50,
    seed: EpisodeSeed = 0,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    assignments: Assignments = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE.png",
            help="The new .png, .pdf or .svg file for the figure. [default: a new file under "
            "runs/]",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare several policies on the same episodes.

    The command prints each score, tests whether the differences are significant, and lists the
    settings that differ. It also plots the scores and the learning curves.
    """
    from rwojax.api.compare import compare

    own, assignments = own_parts(assignments, features=features, memory=memory, network=network)
    settings = _settings_for(target, assignments)
    names = (Path(f"runs/comparison-{count}.png") for count in itertools.count(1))
    out = out or next(path for path in names if not os.path.lexists(path))
    settings |= {"out": out, "progress": True, **own}
    with output.stdout_kept_clean():
        comparison = compare(policies, target, episodes=episodes, seed=seed, **settings)
    say(f"Wrote {out}")
    print(json_text(comparison.to_dict() | {"figure": str(out)}) if as_json else comparison)


def distill(
    policy: Annotated[
        str,
        Argument(
            help="The teacher, which must be a reward policy: a shipped name from `rwo list`, a "
            "run folder, or a policy file."
        ),
    ],
    target: Annotated[str, Option(help=f"The environment to learn in. {_TARGET}")],
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    seed: Seed = None,
    steps: Steps = None,
    out: Out = None,
    resume: Resume = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Train a student that acts from a target's observations.

    A reward policy teaches the student by DAgger. The trained student needs no reward. The command
    prints the run folder.
    """
    from rwojax.api.distill import distill
    from rwojax.students.config import DistillConfig

    own, assignments = own_parts(assignments, features=features, memory=memory, network=network)
    flags = {"target": target, "seed": seed, "steps": steps}
    settings = checked(DistillConfig, gather(config, assignments, **flags))
    with output.stdout_kept_clean():
        student = distill(policy, **own, out=out, resume=resume, **settings)
    assert student.path is not None
    print(student.path.parent)


def estimate(
    task: Annotated[str, Argument(help="The task whose reward and state are estimated.")],
    target: Annotated[str, Option(help=f"The environment to learn in. {_TARGET}")],
    predict: Annotated[
        str | None, Option(help="Train only one estimator: reward or state. [default: both]")
    ] = None,
    samples: Annotated[
        str | None,
        Option(metavar="N", help="The number of steps to take on the target. [default: 100000]"),
    ] = None,
    driver: Annotated[
        list[str] | None,
        Option(
            metavar="POLICY",
            help="A policy that acts while the samples are gathered. Repeat --driver for more "
            "policies. [default: the task's shipped policies]",
        ),
    ] = None,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    seed: Seed = None,
    out: Out = None,
    resume: Resume = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Train estimators of the reward and the state from pictures.

    An estimator lets a policy run on a target that gives no reward at run time. The command prints
    the run folder, which `rwo eval` takes as --estimator.
    """
    from rwojax.api.distill import estimate
    from rwojax.evaluation.training_sensor import training_flags
    from rwojax.policies.vision_file import held_out_errors, load_estimator
    from rwojax.students.config import EstimateConfig

    own, assignments = own_parts(assignments, features=features, memory=memory, network=network)
    flags = {"task": task, "target": target, "predict": predict, "seed": seed, "steps": samples}
    settings = checked(EstimateConfig, gather(config, assignments, **flags))
    with output.stdout_kept_clean():
        folder = estimate(drivers=driver or (), **own, out=out, resume=resume, **settings)
    errors = held_out_errors(folder)
    for name, measured in errors.items():
        sizes, spreads = (", ".join(f"{x:.2g}" for x in measured[key]) for key in _ERROR_KEYS)
        say(f"Held-out {name}: rms error {sizes}; the truth's own spread is {spreads}")
    if "reward" in errors:
        advice = training_flags(load_estimator(folder, "reward").task, errors["reward"])
        say(f"A policy must be trained for that error: rwo train {task} {advice}")
    print(folder)

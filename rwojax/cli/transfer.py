"""The commands that work on targets."""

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

_TARGET = "A name from `rwo list`, a Gymnasium id or module:function, with any (KEY=VALUE, ...)."
_OPTIONS = "policy policies target episodes seed video trace estimator progress out "
_OPTIONS += "features memory network"
_ERROR_KEYS = ("rms_error", "spread")

Target = Annotated[
    str | None,
    Option(help=f"{_TARGET} --set also gives those. Or any task. [default: source]"),
]


def _settings_for(
    target: str | None, assignments: list[str] | None, **flags: Any
) -> dict[str, Any]:
    """Another person's target has settings of its own, whose types only their spelling tells."""
    from rwojax.evaluation.places import takes_kwargs
    from rwojax.evaluation.targets import EvaluationConditions

    if not takes_kwargs(target):
        return checked(EvaluationConditions, gather(None, assignments, **flags))
    values = assigned(assignments)  # its `gamma` is not our `discount`
    for key in set(values).intersection(_OPTIONS.split()):
        raise InputError(f"To give the target {key!r}, write --target '{target}({key}=...)'.")
    given = {key: each for key, each in flags.items() if each is not None}
    read = {key: text if key.startswith("env.") else literal(text) for key, text in values.items()}
    return read | given


def evaluate(
    policy: Annotated[str, Argument(help="A name from `rwo list`, run folder or policy file.")],
    target: Target = None,
    episodes: int = 50,
    seed: int = 0,
    lap: Annotated[bool | None, Option("--lap", help="Drive a lap, with no step limit.")] = None,
    track: Annotated[Path | None, Option(metavar="CSV", help="Drive your own track.")] = None,
    map_: Annotated[Path | None, Option("--map", metavar="YAML", help="For stretch.")] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="For habitat.")] = None,
    palette: Annotated[str | None, Option(help="original or swapped.")] = None,
    estimator: Annotated[Path | None, Option(metavar="DIR", help="Feed it estimates.")] = None,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    assignments: Assignments = None,
    video: Annotated[Path | None, Option(metavar="FILE", help="Film the first episode.")] = None,
    trace: Annotated[
        Path | None,
        Option(
            metavar="FILE.csv|FILE.npz", help="Save the first episode, and plot it as FILE.png."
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
        list[str], Argument(help="Runs, sweeps, policies, and baselines such as spsa or TASK:idle.")
    ],
    target: Target = None,
    episodes: int = 50,
    seed: int = 0,
    features: Features = None,
    memory: Memory = None,
    network: Network = None,
    assignments: Assignments = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.png", help="The figure. [default: new, under runs/]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score several policies in the same episodes, show how they differ, and draw their curves."""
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
    policy: Annotated[str, Argument(help="The teacher: a name, run folder or policy file.")],
    target: Annotated[str, Option(help=_TARGET)],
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
    """Teach a student to act from a target's observations, and print its run folder."""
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
    target: Annotated[str, Option(help=_TARGET)],
    predict: Annotated[str | None, Option(help="reward or state. [default: both]")] = None,
    samples: Annotated[str | None, Option(metavar="N", help="[default: 100000]")] = None,
    driver: Annotated[
        list[str] | None,
        Option(metavar="POLICY", help="Gathers samples; repeatable. [default: shipped ones]"),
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
    """Learn to read the reward and the state from a target's pictures, and print the folder."""
    from rwojax.api.distill import estimate
    from rwojax.evaluation.estimator_errors import matching_sensor
    from rwojax.policies.vision_file import held_out_errors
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
        sensor = matching_sensor(errors["reward"])
        sets = " ".join(f"--set {key}={value}" for key, value in sensor.items())
        say(f"A policy must be trained for that error: rwo train {task} {sets}")
    print(folder)

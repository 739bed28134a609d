"""The commands that work on targets."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rwojax.cli import output
from rwojax.cli.options import (
    AsJson,
    Assignments,
    ConfigFile,
    Features,
    Out,
    Resume,
    Seed,
    Steps,
    gather,
)
from rwojax.core.json_text import json_text
from rwojax.core.settings import checked
from rwojax.reporting.progress import say

_TARGET = "A name from `rwo list`, or a Gymnasium id."
_ERROR_KEYS = ("rms_error", "spread")


def evaluate(
    policy: Annotated[str, Argument(help="A name from `rwo list`, run folder or policy file.")],
    target: Annotated[
        str | None, Option(help=f"{_TARGET} Or your own task. [default: source]")
    ] = None,
    episodes: int = 50,
    seed: int = 0,
    lap: Annotated[bool | None, Option("--lap", help="Drive a lap, with no step limit.")] = None,
    track: Annotated[Path | None, Option(metavar="CSV", help="Drive your own track.")] = None,
    map_: Annotated[Path | None, Option("--map", metavar="YAML", help="For stretch.")] = None,
    scene: Annotated[Path | None, Option(metavar="FILE", help="For habitat.")] = None,
    palette: Annotated[str | None, Option(help="original or swapped.")] = None,
    estimator: Annotated[Path | None, Option(metavar="DIR", help="Feed it estimates.")] = None,
    features: Features = None,
    assignments: Assignments = None,
    video: Annotated[Path | None, Option(metavar="FILE", help="Film the first episode.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a policy on episodes that training never saw."""
    from rwojax.api.evaluate import evaluate
    from rwojax.evaluation.targets import TargetSettings

    flags = {"lap": lap, "track": track, "map": map_, "scene": scene, "palette": palette}
    settings = checked(TargetSettings, gather(None, assignments, **flags))
    settings |= {"video": video, "estimator": estimator, "features": features, "progress": True}
    with output.stdout_kept_clean():
        summary = evaluate(policy, target, episodes=episodes, seed=seed, **settings).to_dict()
    if video:
        say(f"Wrote {video}")
    print(json_text({"policy": policy, **summary}) if as_json else output.scores(policy, summary))


def distill(
    policy: Annotated[str, Argument(help="The teacher: a name, run folder or policy file.")],
    target: Annotated[str, Option(help=_TARGET)],
    features: Features = None,
    seed: Seed = None,
    steps: Steps = None,
    out: Out = None,
    resume: Resume = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Teach a student to act from a target's observations, and print its run folder."""
    from rwojax.algorithms.target_config import DistillConfig
    from rwojax.api.distill import distill

    flags = {"target": target, "seed": seed, "steps": steps}
    settings = checked(DistillConfig, gather(config, assignments, **flags))
    with output.stdout_kept_clean():
        student = distill(policy, features=features, out=out, resume=resume, **settings)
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
    seed: Seed = None,
    out: Out = None,
    resume: Resume = False,
    config: ConfigFile = None,
    assignments: Assignments = None,
) -> None:
    """Learn to read the reward and the state from a target's pictures, and print the folder."""
    from rwojax.algorithms.target_config import EstimateConfig
    from rwojax.api.distill import estimate
    from rwojax.policies.vision_file import held_out_errors

    flags = {"task": task, "target": target, "predict": predict, "seed": seed, "steps": samples}
    settings = checked(EstimateConfig, gather(config, assignments, **flags))
    with output.stdout_kept_clean():
        folder = estimate(
            drivers=driver or (), features=features, out=out, resume=resume, **settings
        )
    errors = held_out_errors(folder)
    for name, measured in errors.items():
        sizes, spreads = (", ".join(f"{x:.2g}" for x in measured[key]) for key in _ERROR_KEYS)
        say(f"Held-out {name}: rms error {sizes}; the truth's own spread is {spreads}")
    if "reward" in errors:
        noise = f"reward_noise={errors['reward']['rms_error'][0]:.2g}"
        say(f"A policy must be trained for that error: rwo train {task} --set {noise}")
    print(folder)

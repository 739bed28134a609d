"""Running named experiments, and writing the table, figure and JSON of each."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rwojax.core.errors import InputError, unknown
from rwojax.core.files import replacing
from rwojax.core.json_text import json_text
from rwojax.experiments import buildings, fibre, ours, paper, results, sensors, suite, vision
from rwojax.experiments.lab import Lab, in_order
from rwojax.experiments.plan import Experiment, Scale
from rwojax.reporting.progress import say
from rwojax.runtime.accelerator_lock import accelerator_if_free, keep_to_cpu

EXPERIMENTS: dict[str, Callable[[Scale], Experiment]] = {
    declare.__name__.replace("_", "-"): declare
    for declare in (
        *(paper.table_1, paper.fig_4, paper.table_2, paper.zero_shot),
        *(paper.fig_7, paper.fig_8, paper.table_3, paper.fig_9),
        *(ours.ablations, ours.noise, ours.faults, ours.variants),
        *(ours.large_batch, ours.optimisers, ours.optimisers_large_batch, ours.optimisers_paper),
        *(ours.memories, ours.generic, ours.dimensions, paper.paper_recipe),
        *(sensors.sensors, sensors.gain, sensors.delay),
        *(vision.budgets, vision.plain_dagger, vision.students, vision.estimated_rewards),
        *(buildings.stretch, buildings.habitat),
        *(suite.suite, suite.tuner, fibre.fibre),
    )
}

_HABITAT = "habitat"
_MARK = "reproduction.json"


def _claim(folder: Path, quick: bool) -> None:
    """Make sure that `folder` is free or ours, and that smoke runs never mix with real ones."""
    mark, text = folder / _MARK, json.dumps({"quick": quick}) + "\n"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            mark.write_text(text)
        if not mark.exists():
            raise InputError(f"{folder} holds something else. Choose another --out.")
        if mark.read_text() != text:
            held = "full runs" if quick else "a smoke run"
            raise InputError(f"{folder} holds {held}. Choose another --out.")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def _announce_cost(experiments: dict[str, Experiment], lab: Lab) -> None:
    say("Rough cost on one CPU core. Work that experiments share is counted once.")
    counted, total = set(), 0.0
    for name, experiment in experiments.items():
        works = [
            each
            for each in in_order(experiment.scores(), experiment.checks())
            if each.name not in counted
        ]
        counted |= {each.name for each in works}
        left = [each for each in works if not lab.is_finished(each)]
        minutes = sum(each.seconds for each in left) / 60
        total += minutes
        say(f"  {name:<24}{math.ceil(minutes):5} min  {len(left):3} jobs left  {experiment.title}")
    say(f"  {'in all':<24}{total:5.0f} min")


def _compact_json(found: results.Results) -> str:
    """Indented, but with each list of numbers on one line."""
    text = json_text(found, indent=1, ensure_ascii=False)
    return re.sub(r"\[\n[-\d\s.,e+\[\]]*\]", lambda found: "".join(found[0].split()), text)


def _write(name: str, experiment: Experiment, lab: Lab, quick: bool) -> str:
    found = results.collect(experiment, lab, quick)
    page = f"## {found['title']}\n\n{results.table(found)}\n"
    for suffix, text in {"json": _compact_json(found) + "\n", "md": page}.items():
        with replacing(lab.folder / f"{name}.{suffix}") as partial:
            partial.write_text(text, encoding="utf-8")
    with replacing(lab.folder / f"{name}.png") as partial:
        experiment.draw(found, lab).savefig(partial)
    return page


def reproduce(
    names: Sequence[str], out: Path | None, quick: bool, dry_run: bool, scenes: Sequence[Path] = ()
) -> Iterator[str]:
    """Run the experiments of those `names`, or all. Yields each one's table as it finishes."""
    for name in names:
        if name not in EXPERIMENTS:
            raise unknown("experiment", name, EXPERIMENTS)
    scale = Scale(quick, tuple(map(str, scenes)))
    experiments = {name: EXPERIMENTS[name](scale) for name in names or EXPERIMENTS}
    if scenes and _HABITAT not in experiments:
        raise InputError("Only the experiment habitat takes --scene.")
    if _HABITAT in experiments and not dry_run:
        planned = experiments.pop(_HABITAT)
        try:
            version = buildings.habitat_version(scale.scenes)
            experiments[_HABITAT] = dataclasses.replace(planned, simulator=version)
        except InputError as error:
            if names or scenes:
                raise
            say(f"Leaving out the experiment habitat. {error}")
    lab = Lab(out or Path("runs/reproduce-quick" if quick else "runs/reproduce"))
    if quick:
        say(f"{results.QUICK_LABEL}: tiny runs, one seed, one episode, and few rows.")
    if dry_run:
        keep_to_cpu()  # working out a cost may measure a task
        _announce_cost(experiments, lab)
        return
    _claim(lab.folder, quick)
    with accelerator_if_free(lab.folder) as is_first:
        if not is_first:
            say(f"Another process on this machine works in {lab.folder}, so this one uses the CPU.")
        _announce_cost(experiments, lab)
        for name, experiment in experiments.items():
            lab.finish(in_order(experiment.scores(), experiment.checks()))
            yield _write(name, experiment, lab, quick)
            say(f"Wrote {lab.folder / name}.json, .md and .png")

"""A tiny run of each kind, and every state that its folder passes through."""

import dataclasses
import hashlib
import os
import sys
import types
from pathlib import Path

import jax
import numpy as np
import pytest

import rwojax
from rwojax.core.files import replacing
from rwojax.runs.distillation import Distillation
from rwojax.runs.estimation import Estimation
from rwojax.runs.pixel_baseline import PixelBaseline
from rwojax.runs.source_run import SourceRun
from rwojax.runs.sweep_run import SweepRun
from rwojax.training.trainer import Trainer

# Four chunks of 16 steps.
SIZES = {"envs": 4, "window": 4, "memory_size": 4, "hidden_size": 4, "encoder_size": 4}
PPO = {"minibatches": 1, "epochs": 1, "validation_episodes": 0, "steps": 64, **SIZES}
SOURCE = {"recipe": "ppo", "features": "raw", "optimiser": "adam", "devices": 1, **PPO}
TARGET = {"target": "dots:DotVector-v0", "workers": 1, **SIZES}
FITTING = {"buffer_steps": 32, "replay_ratio": 1, "batch_windows": 2, **TARGET}
KINDS = {
    "train": ("train", "pointmass-1d", SOURCE),
    "sweep": ("train", "pointmass-1d", {"seeds": 2, **SOURCE}),
    "distill": ("distill", "pointmass", {"steps": 64, "validation_episodes": 0, **FITTING}),
    "estimate": ("estimate", "pointmass", {"samples": 64, "predict": "reward", **FITTING}),
    "scratch": ("train", "pointmass", PPO | TARGET),
}

WATCHERS = []


def _before_each_write(event, arguments):
    opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if opens or event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir"):
        for watcher in WATCHERS:
            watcher(event)


class Kind:
    """Runs one kind of run, and notes what it knew at the start of each chunk."""

    def __init__(self, name, folder):
        self.name, self.moments, self.knew = name, [], {}

        def note(event):
            self.moments.append((self.contents(folder), event))

        WATCHERS.append(note)
        try:
            self.run(folder, checkpoint_seconds=0)
        finally:
            WATCHERS.remove(note)
        note("end")
        self.unbroken, self.knew = self.knew, {}

    def run(self, folder, **changes):
        function, subject, settings = KINDS[self.name]
        Kind.running = self
        self.knew.clear()
        given = {"progress": False, "checkpoint_seconds": 999, **settings, **changes}
        return getattr(rwojax, function)(subject, out=folder, **given)

    def command(self, folder, *more):
        function, subject, settings = KINDS[self.name]
        Kind.running = self
        flags = [
            f"--{key}={value}" if key in ("target", "samples", "seeds") else f"--set={key}={value}"
            for key, value in settings.items()
        ]
        return function, subject, *flags, "--out", folder, *more

    @staticmethod
    def contents(folder):
        """The bytes of each file, and None for each folder."""
        found = {}
        for path in folder.rglob("*"):
            try:
                found[path.relative_to(folder).as_posix()] = path.read_bytes()
            except IsADirectoryError:
                found[path.relative_to(folder).as_posix()] = None
            except FileNotFoundError:  # one of Orbax's threads has just moved it
                continue
        return found

    @staticmethod
    def lay_out(contents, folder):
        for name, data in contents.items():
            path = folder / name
            (path if data is None else path.parent).mkdir(parents=True, exist_ok=True)
            if data is not None:
                path.write_bytes(data)
        return folder

    def stopped_at_48(self, folder):
        """Lay out the folder as it is between the third save and the fourth row."""
        between = [each for each, _ in self.moments if each.get("metrics.jsonl")]
        rows = [each for each in between if each["metrics.jsonl"].count(b"\n") == 3]
        log = "seed=0/metrics.jsonl" if self.name == "sweep" else "metrics.jsonl"
        return self.lay_out([each for each in rows if each[log].count(b"\n") == 3][-1], folder)


def _noting(advance):
    def noted(run):
        replay = getattr(run, "_replay", None)
        held = replay.take(np.arange(replay.slots)) if replay else {}
        leaves = jax.tree.leaves((run.state(), held))
        digest = hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in leaves))
        Kind.running.knew[run.step] = digest.hexdigest()
        return advance(run)

    return noted


def _compile_once(patch):
    """Runs of one kind have the same programs, and tracing them is most of a tiny run's time."""
    trainers, programs = {}, {}

    def trainer(config, expert, members, earlier):
        key = dataclasses.replace(config, checkpoint_seconds=0), len(members)
        if key not in trainers:
            made = trainers[key] = Trainer(config, expert, members, earlier)
            made.compile()
            made.lower, made.compile = lambda: None, lambda _: None
        return trainers[key]

    def jit(function, **options):
        plain = getattr(function, "func", function)
        key = Kind.running.name, plain.__qualname__, repr(getattr(plain, "__self__", None))
        return programs.setdefault(key, jax.jit(function, **options))

    patch.setattr("rwojax.runs.source_run.Trainer", trainer)
    for module in ("students.supervised", "runs.pixel_baseline", "networks.actor_critic"):
        patch.setattr(f"rwojax.{module}.jax", types.SimpleNamespace(**vars(jax) | {"jit": jit}))


def _stand_in_curve(rows, title, path):
    with replacing(path) as partial:
        partial.write_text(f"{len(rows)} rows of {title}")


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    """Gives the `Kind` of a name. The curves are stand-ins, since drawing one takes a while."""
    made = {}

    def kind(name):
        if name not in made:
            made[name] = Kind(name, tmp_path_factory.mktemp(name) / "run")
        return made[name]

    sys.addaudithook(_before_each_write)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "on_targets/stand_ins")
        _compile_once(patch)
        patch.setattr("rwojax.runs.lifecycle.save_learning_curve", _stand_in_curve)
        for each in (SourceRun, SweepRun, Distillation, Estimation, PixelBaseline):
            patch.setattr(each, "advance", _noting(each.advance))
        yield kind


@pytest.fixture(scope="module", params=KINDS)
def kind(request, kinds):
    return kinds(request.param)

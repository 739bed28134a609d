"""Training on the JAX source, as a `Job` for the host loop."""

import contextlib
import dataclasses
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from rwojax.algorithms.state import TrainState
from rwojax.algorithms.trainer import Trainer, compiler_options
from rwojax.algorithms.validation import make_validation, validation_count
from rwojax.policies.policy_file import POLICY_FILE, save_policy
from rwojax.runs import checkpoint
from rwojax.runtime import distributed


def with_episode_means(metrics: dict[str, float]) -> dict[str, float]:
    """A chunk's `metrics`, with the return and length of an episode in place of their sums."""
    row = dict(metrics)
    ended, total = row.pop("ended"), row.pop("ended_return")
    return row | {"train_return": total / ended, "train_length": 1 / ended} if ended else row


class SourceJob:
    def __init__(
        self, trainer: Trainer, state: TrainState | None, folder: Path, record: Mapping[str, Any]
    ) -> None:
        """With no `state`, the run starts afresh."""
        self._trainer, self._folder = trainer, folder
        self._state: Any = state
        self.records = {folder: record}  # of each folder that gets a policy
        self.step, self.steps = trainer.steps_done(state) if state else 0, trainer.config.steps

    def opened(self) -> contextlib.AbstractContextManager:
        """What the job holds while it runs."""
        return contextlib.nullcontext()

    def compile(self) -> None:
        trainer = self._trainer
        # XLA compiles outside the interpreter's lock, so the smaller programs are made meanwhile.
        with ThreadPoolExecutor(1) as pool:
            compiled = pool.submit(trainer.finish_compiling, trainer.lower())
            self._state = self._state or trainer.init()
            if validation_count(trainer.setup):
                policy = trainer.policies(self._state)[0]
                lowered = jax.jit(make_validation(trainer.setup, policy)).lower(policy.weights)
                self._mean_return = lowered.compile(compiler_options(trainer.setup))
            compiled.result()

    def advance(self) -> dict[str, float]:
        self._state, row = self._trainer.advance(self._state)
        self.step = self._trainer.steps_done(self._state)
        return with_episode_means(row)

    def validate(self, before: int) -> dict[str, float]:
        return self._validations(before)[0]

    def _validations(self, before: int) -> list[dict[str, float]]:
        """Each run's result in whole episodes, if one has fallen due."""
        count = validation_count(self._trainer.setup)
        if self.step * count // self.steps == before * count // self.steps:
            return [{} for _ in self.records]
        policies = self._trainer.policies(self._state)
        return [{"validation_return": float(self._mean_return(each.weights))} for each in policies]

    def save(self) -> None:
        checkpoint.save(self._folder / checkpoint.FOLDER, self.step, self._state)
        self.save_actors()

    def save_actors(self) -> None:
        if not distributed.is_writer():
            return
        policies = self._trainer.policies(self._state)
        for (folder, record), policy in zip(self.records.items(), policies, strict=True):
            provenance = {**record, "step": self.step}
            save_policy(dataclasses.replace(policy, provenance=provenance), folder / POLICY_FILE)

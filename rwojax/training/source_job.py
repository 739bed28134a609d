"""Training on the JAX source, as a `Job` for the host loop."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from rwojax.policy_file import POLICY_FILE, save_policy
from rwojax.seeds import validation_seeds
from rwojax.training import checkpoint
from rwojax.training.state import TrainState
from rwojax.training.trainer import Trainer
from rwojax.transfer.source_episodes import SourceEpisodes

_VALIDATIONS = 20


class SourceJob:
    def __init__(
        self, trainer: Trainer, state: TrainState, folder: Path, provenance: Mapping[str, Any]
    ) -> None:
        self._trainer, self._state = trainer, state
        self._folder, self._provenance = folder, provenance
        self.step, self.steps = trainer.steps_done(state), trainer.config.steps

    def compile(self) -> None:
        config, policy = self._trainer.config, self._trainer.policy(self._state)
        self._trainer.compile(self._state)
        if not config.validation_episodes:
            return
        episodes = SourceEpisodes(policy.task, config, validation_seeds(config.validation_episodes))

        def mean_return(weights: Mapping[str, jax.Array]) -> jax.Array:
            return episodes.outcomes(dataclasses.replace(policy, weights=weights))["return"].mean()

        self._mean_return = jax.jit(mean_return).lower(policy.weights).compile()

    def advance(self) -> dict[str, float]:
        self._state, row = self._trainer.advance(self._state)
        self.step = self._trainer.steps_done(self._state)
        ended, total = row.pop("ended"), row.pop("ended_return")
        return row | {"train_return": total / ended, "train_length": 1 / ended} if ended else row

    def validate(self, before: int) -> dict[str, float]:
        """Whole episodes, since training may cut its own short."""
        due = self.step * _VALIDATIONS // self.steps > before * _VALIDATIONS // self.steps
        if not (due and self._trainer.config.validation_episodes):
            return {}
        weights = self._trainer.policy(self._state).weights
        return {"validation_return": float(self._mean_return(weights))}

    def save(self) -> None:
        checkpoint.save(self._folder / checkpoint.FOLDER, self.step, self._state)
        self.save_actor()

    def save_actor(self) -> None:
        provenance = {**self._provenance, "step": self.step}
        policy = dataclasses.replace(self._trainer.policy(self._state), provenance=provenance)
        save_policy(policy, self._folder / POLICY_FILE)

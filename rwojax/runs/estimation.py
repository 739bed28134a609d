"""Training estimators of the reward and of the state, on the same samples with the same budget."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import names_function
from rwojax.evaluation.estimator_errors import SUMS, blur_summary, error_summary, error_sums
from rwojax.evaluation.vector_env import Outcome
from rwojax.policies.policy import Policy
from rwojax.policies.vision_file import estimator_file
from rwojax.policies.vision_model import Estimator
from rwojax.runs.target_run import TargetRun
from rwojax.students.config import EstimateConfig
from rwojax.students.replay import Windows, pack
from rwojax.students.supervised import SupervisedLearner
from rwojax.students.teacher import Teacher


class Estimation(TargetRun):
    """A run that trains estimators while the `drivers` act on the estimates.

    The copies of the target are divided among the drivers, since an estimator is good only where it
    has data.

    The drivers do not get the truth, because their moves would then give the state away. An
    estimator would learn to read the moves in place of the pictures, and fail once its estimates
    drive. The last samples come from new episodes, and only measure the error.
    """

    kind, schema = "estimate", EstimateConfig
    flags: ClassVar = TargetRun.flags | {"steps": "--samples", "predict": "--predict"}

    def __init__(
        self, drivers: Sequence[Policy], chosen: bool, argv: list[str], values: Mapping[str, Any]
    ) -> None:
        """Unless the user has `chosen` the `drivers`, only those that read an estimate drive."""
        super().__init__(drivers[0].task, argv, values, drivers)
        self._chosen = chosen
        cutoff = self._task.presets["state"].settings.get("cutoff", 0.0)
        self._defaults = {"cutoff": cutoff, **self._task.estimate_defaults}

    def plan(self, stored: Mapping[str, Any] | None, out: Path | None, stack: ExitStack) -> None:
        super().plan(stored, out, stack)
        config = self.config
        if stored and config.steps != stored["config"]["steps"]:
            raise InputError(
                "--samples cannot change on resuming, since the last ones are held out."
            )
        by_state = self._chosen and any(each.observe == "state" for each in self._policies)
        self._needs_state = by_state or config.predict != "reward"
        if self._needs_state and not self._tells_state:
            raise InputError(
                f'{config.target} does not put the state in info["state"], so only its reward can '
                "be estimated. Use --predict reward, and no state-based --driver."
            )
        in_loop = [each for each in self._policies if config.predict in (each.observe, "both")]
        self._policies = self._policies if self._chosen else in_loop or self._policies

    def _replayed_rounds(self) -> int:
        return min(super()._replayed_rounds(), self.config.rounds[1])

    def start(self, stack: ExitStack) -> None:
        super().start(stack)
        config, seen = self.config, self._envs.vision_input
        self._least_paid, self._most_paid = np.inf, -np.inf
        self._begin_episodes()
        replay = self._replay
        sizes = {"reward": 1, "state": len(self._task.state_scale)}
        sizes = {name: size for name, size in sizes.items() if config.predict in (name, "both")}
        self._learners = {
            name: SupervisedLearner(
                config, self._untrained(Estimator), name, size, replay, seen, self._mirror()
            )
            for name, size in sizes.items()
        }
        self._sums = {name: np.zeros((SUMS, size)) for name, size in sizes.items()}
        for key in self._arrays.keys() & {f"sums-{name}" for name in sizes}:
            stored = self._arrays[key]  # a run of format 2 stored fewer sums
            self._arrays[key] = np.pad(stored, [(0, SUMS - len(stored)), (0, 0)])
        state = self.restored(self.state())
        self._sums = state["sums"]
        for name, learner in self._learners.items():
            learner.load(state["learners"][name])

    def state(self) -> dict[str, Any]:
        learners = {name: learner.state for name, learner in self._learners.items()}
        return {"learners": learners, "sums": self._sums}

    def _begin_episodes(self) -> None:
        config = self.config
        self._drivers = [Teacher(each, config.envs, config, self._rng) for each in self._policies]
        self._reward = np.full(config.envs, np.nan, np.float32)
        self._latest: tuple[np.ndarray, Outcome] | None = None  # the moves, and what came of them

    def _offers(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """Each driver's moves [D, N, A], given the visible `reward` [N, 1] and `state` [N, O]."""
        if self._latest:
            executed, outcome = self._latest
            reward = np.nan_to_num(inputs["reward"][:, 0] * self._task.known_factor(executed))
            # A user's own features need not be defined for rewards that the task never pays.
            possible = np.clip(reward, self._least_paid, self._most_paid)
            for policy, driver in zip(self._policies, self._drivers, strict=True):
                reading = possible if names_function(policy.features) else reward
                driver.record(executed, outcome._replace(reward=reading))
        return np.stack([np.add(*each.label(inputs["state"])) for each in self._drivers])

    def _collect(self, truthful: bool) -> tuple[Windows, Windows]:
        """Play a round. Return its windows, and each estimator's live predictions for them.

        The drivers get the true values if `truthful`, and also for anything that has no estimator.
        """
        config, envs, seen, notes, guesses = self.config, self._envs, [], [], []
        index = np.arange(config.envs)
        # Extra noise rises from 0 on the first copy to its maximum on the last, to vary the states.
        dither = np.linspace(0, config.dither, config.envs, dtype=np.float32)[:, None]
        push = np.linspace(0, config.push, config.envs, dtype=np.float32)[:, None]
        if config.push:
            push = push * self._rng.standard_normal((config.envs, self._task.move_size), np.float32)
        for _ in range(config.window):
            if self._needs_state and np.isnan(envs.state).any():
                raise InputError(
                    f'{config.target} must put the state in info["state"] at every step. '
                    "Or use --predict reward, and no state-based --driver."
                )
            seen.append(envs.vision_input)
            labels = {"reward": self._reward[:, None], "state": envs.state}
            notes.append({"first": envs.first, **labels})
            guesses.append(
                {name: learner.predict(envs) for name, learner in self._learners.items()}
            )
            offers = self._offers(labels if truthful else labels | guesses[-1])
            noise = dither * self._rng.standard_normal(offers.shape[1:], np.float32)
            executed = np.clip(offers[index % len(offers), index] + noise + push, -1.0, 1.0)
            outcome = envs.step(executed)
            self._latest = executed, outcome
            self._least_paid = min(self._least_paid, float(outcome.reward.min()))
            self._most_paid = max(self._most_paid, float(outcome.reward.max()))
            visible = outcome.reward / self._task.known_factor(executed)
            self._reward = np.where(outcome.done, np.nan, visible)  # no reward follows a reset
        guessed = {name: np.stack([row[name] for row in guesses], 1) for name in self._learners}
        return pack(seen, notes), guessed

    def advance(self) -> dict[str, float]:
        (start, stop, _), round_ = self.config.rounds, self.step // self.config.batch_size
        if round_ == stop:
            self._envs.restart_all()
            self._begin_episodes()
        for learner in self._learners.values() if round_ < stop else ():
            learner.begin_window()
        windows, guessed = self._collect(truthful=round_ <= start)
        if round_ < stop:
            self._replay.add(windows)
        self.step += self.config.batch_size

        row, order = self._envs.summary(), self._rng.integers(2**63)
        for name, learner in self._learners.items():
            sums = error_sums(guessed[name], windows[name], windows["first"])
            row[f"{name}_error"] = float(np.mean(error_summary(sums)["rms_error"]))
            if round_ == start:
                learner.standardise()
            if round_ >= stop:
                self._sums[name] += sums
            elif round_ >= start:
                progress = (round_ - start + 0.5) / (stop - start)
                row[f"{name}_loss"] = learner.train(np.random.default_rng(order), progress)
        return row

    def save_products(self) -> None:
        for name, learner in self._learners.items():
            errors = error_summary(self._sums[name])
            if name == "reward" and self._task.estimates_blur:
                errors |= blur_summary(self._sums[name])
            facts = {"held_out": errors} if self.step == self.config.steps else {}
            self._publish(learner.model, estimator_file(self.folder, name), **facts)

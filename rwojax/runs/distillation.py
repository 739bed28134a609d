"""Teaching a student on a target, by DAgger."""

import math
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.policies.vision_model import Student
from rwojax.runs.target_run import TargetRun
from rwojax.students import dagger, hindsight
from rwojax.students.config import DistillConfig, replay_ratio_for
from rwojax.students.practice import Practice
from rwojax.students.replay import Windows
from rwojax.students.supervised import SupervisedLearner
from rwojax.students.teacher import Teacher


class Distillation(TargetRun):
    """A DAgger run. `expert` only serves to measure the labels, and nothing is learned from it."""

    kind, schema = "distill", DistillConfig

    def __init__(
        self, teacher: Policy, expert: Policy | None, argv: list[str], values: Mapping[str, Any]
    ) -> None:
        super().__init__(teacher.task, argv, values, [teacher])
        self._expert = expert
        target = teacher.task.targets.get(self._given["target"])
        reuse = replay_ratio_for(self._given.get("steps", DistillConfig.steps))
        self._defaults = {"replay_ratio": reuse, **teacher.task.distill_defaults}
        self._defaults |= target.distill_defaults if target else {}

    def start(self, stack: ExitStack) -> None:
        super().start(stack)
        config, size, seen = self.config, self._task.move_size, self._envs.vision_input
        self._teacher = Teacher(self._policies[0], config.envs, config, self._rng)
        self._student = SupervisedLearner(
            config, self._untrained(Student), "label", size, self._replay, seen, self._mirror()
        )
        self._push, self._labeller = dagger.push_sizes(config, self._task), None
        if config.hindsight_steps:
            spare = Teacher(self._policies[0], 1, config, self._rng)
            width = spare.evidence(np.zeros((1, size))).shape[-1]
            self._labeller = hindsight.Labeller.untrained(width, size, config.seed)
        self._recent: deque[Windows] = deque(maxlen=math.ceil(hindsight.HORIZON / config.window))
        state = self.restored(self.state())
        self._labeller = state.pop("labeller")
        self._student.load(state)

    def prepare(self, stack: ExitStack) -> None:
        if self._labeller and not self.step:
            config = self.config
            self.log("Training the hindsight labeller in the source ...")
            practice = Practice(self._policies[0], config, self._push)
            steps = config.hindsight_steps
            self._labeller = hindsight.train(self._labeller, practice, steps, config.seed)

    def advance(self) -> dict[str, float]:
        """One round of DAgger."""
        config, chance = self.config, dagger.teacher_chance(self.config, self._task, self.step)
        windows = dagger.collect(
            config, self._envs, self._teacher, self._student, chance, self._push, self._rng
        )
        if self._labeller:
            windows["unsure"] = np.zeros(windows["label"].shape, bool)
        self._replay.add({name: windows[name] for name in windows if name != "evidence"})
        if self._labeller:
            windows = self._relabelled(self._labeller, windows)
        loss = self._student.train(self._rng, (self.step + config.batch_size / 2) / config.steps)
        self.step += config.batch_size
        measured = self._labeller or self._expert
        quality = dagger.label_quality(self._ideal_moves, windows) if measured else {}
        return (
            {"teacher_chance": float(chance.max()), "loss": loss} | quality | self._envs.summary()
        )

    def _relabelled(self, labeller: hindsight.Labeller, newest: Windows) -> Windows:
        """Relabel the latest rounds, and return the oldest of them, whose labels are now final."""
        self._recent.append(newest)
        evidence, first = (
            np.concatenate([windows[name].swapaxes(0, 1) for windows in self._recent])
            for name in ("evidence", "first")
        )
        oldest = dict(self._recent[0])
        for name, column in labeller.labels(evidence, first).items():
            rounds = np.stack(np.split(column, len(self._recent))).swapaxes(1, 2)
            self._replay.rewrite(name, rounds)
            oldest[name] = rounds[0]
        return oldest

    def _ideal_moves(self, state: np.ndarray) -> np.ndarray:
        if self._labeller or not self._expert:
            return self._task.for_practice(self.config).demonstration(np, state)
        return self._expert.act(np, self._expert.initial_memory(np), state, 0.0)[1]

    def validate(self, before: int) -> dict[str, float]:
        return self._score(self._student.model, before)

    def state(self) -> Any:
        return self._student.state | {"labeller": self._labeller}

    def save_products(self) -> None:
        self._publish(self._student.model, self.folder / POLICY_FILE)

"""Teaching a student on a target, by DAgger."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from rwojax.algorithms import dagger
from rwojax.algorithms.supervised import SupervisedLearner
from rwojax.algorithms.target_config import DistillConfig
from rwojax.algorithms.teacher import Teacher
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.policies.vision_model import Student
from rwojax.runs.target_run import TargetRun


class Distillation(TargetRun):
    """`expert` is only what the labels are measured against. Nothing is learned from it."""

    kind, schema = "distill", DistillConfig

    def __init__(
        self, teacher: Policy, expert: Policy | None, argv: list[str], values: Mapping[str, Any]
    ) -> None:
        super().__init__(teacher.task, argv, values, [teacher])
        self._expert = expert
        if target := teacher.task.targets.get(self._given["target"]):
            self._defaults = target.distill_defaults

    def start(self, stack: ExitStack) -> None:
        super().start(stack)
        config, size, seen = self.config, self._task.move_size, self._envs.vision_input
        self._teacher = Teacher(self._policies[0], config.envs, config, self._rng)
        self._student = SupervisedLearner(
            config, self._untrained(Student), "label", size, self._replay, seen
        )
        self._student.load(self.restored(self.state()))

    def advance(self) -> dict[str, float]:
        """One round of DAgger."""
        config, chance = self.config, dagger.teacher_chance(self.config, self._task, self.step)
        windows = dagger.collect(
            config, self._envs, self._teacher, self._student, chance, self._rng
        )
        self._replay.add(windows)
        loss = self._student.train(self._rng, (self.step + config.batch_size / 2) / config.steps)
        self.step += config.batch_size
        quality = dagger.label_quality(self._expert, windows) if self._expert else {}
        return (
            {"teacher_chance": float(chance.max()), "loss": loss} | quality | self._envs.summary()
        )

    def validate(self, before: int) -> dict[str, float]:
        return self._score(self._student.model, before)

    def state(self) -> Any:
        return self._student.state

    def save_products(self) -> None:
        self._publish(self._student.model, self.folder / POLICY_FILE)

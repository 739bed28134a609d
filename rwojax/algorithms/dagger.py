"""DAgger: the student drives more and more, and the teacher labels every state that it visits."""

import numpy as np

from rwojax.algorithms.replay import Replay, Windows, pack
from rwojax.algorithms.supervised import Pupil
from rwojax.algorithms.target_config import DistillConfig
from rwojax.algorithms.teacher import Teacher
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE
from rwojax.policies.vision_model import Student
from rwojax.runs.target_run import Site, TargetJob


def label_quality(expert: Policy, windows: Windows) -> dict[str, float]:
    """How the labels compare with a state expert's moves, if the target tells its state."""
    if np.isnan(windows["state"]).any():
        return {}
    moves = expert.act(np, expert.blank_memory(np), windows["state"], 0.0)[1]
    errors = np.sqrt(np.mean((windows["label"] - moves) ** 2, axis=(0, 1)))
    return {f"label_error_{axis}": error for axis, error in enumerate(errors.tolist())}


class Dagger(TargetJob):
    """`expert` is only what the labels are measured against. Nothing is learned from it."""

    def __init__(
        self, config: DistillConfig, site: Site, teacher: Policy, expert: Policy | None
    ) -> None:
        super().__init__(config, site)
        self._config, self._expert = config, expert
        self._teacher = Teacher(teacher, config.envs, config, self._rng)
        self._replay = Replay(config.buffer_rounds, config.envs, site.folder / "data")
        self._replay.restore(self.step // config.batch_size)
        outputs, sight = site.task.move_size, self._episodes.sight
        self._pupil = Pupil(config, self._blank(Student), "label", outputs, self._replay, sight)
        self._pupil.load(self._restored(self._pupil.state))

    def _teacher_chance(self) -> np.ndarray:
        """The chance [A] that a step's move is the teacher's, on each axis.

        A teacher whose advice is never taken does not find out that it has left and right mixed
        up, so it keeps a share. Other axes go to the student, who must meet its own drift there.
        """
        final = np.full(self._site.task.move_size, self._config.teacher_final)
        if self._config.teacher_axes == "probed":
            final[list(self._site.task.unmirrored_axes)] = 0
        handover = self._config.teacher_share * self.steps
        return 1 - (1 - final) * self.step / handover if self.step < handover else final

    def _collect(self, teacher_chance: np.ndarray) -> Windows:
        config, episodes, sights, notes = self._config, self._episodes, [], []
        self._pupil.begin_window()
        for _ in range(config.window):
            label, probing = self._teacher.advise(episodes.state)
            own = self._pupil.look(episodes).clip(-1.0, 1.0)
            sights.append(episodes.sight)
            notes.append({"first": episodes.first, "label": label, "state": episodes.state})
            chosen = np.where(self._rng.random((config.envs, 1)) < teacher_chance, label, own)
            # The teacher finds out where it is by probing, so a smooth driver would blind it.
            dither = config.dither * self._rng.standard_normal(label.shape, np.float32)
            executed = np.clip(chosen + config.probe_scale * probing + dither, -1.0, 1.0)
            self._teacher.witness(executed, episodes.step(executed))
        return pack(sights, notes)

    def advance(self) -> dict[str, float]:
        teacher_chance = self._teacher_chance()
        windows = self._collect(teacher_chance)
        self._replay.add(windows)
        progress = (self.step + self._config.batch_size / 2) / self.steps
        self.step += self._config.batch_size
        return {
            "teacher_chance": float(teacher_chance.max()),
            "loss": self._pupil.study(self._rng, progress),
            **(label_quality(self._expert, windows) if self._expert else {}),
            **self._episodes.summary(),
        }

    def validate(self, before: int) -> dict[str, float]:
        return self._score(self._pupil.viewer, self._config.validation_episodes, before)

    def save(self) -> None:
        self._replay.save()
        self._checkpoint(self._pupil.state)

    def save_product(self) -> None:
        self._publish(self._pupil.viewer, self._site.folder / POLICY_FILE)

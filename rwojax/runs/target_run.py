"""What every run on a target has: its settings, its checks, running episodes and validation."""

import dataclasses
import math
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any, ClassVar

import jax
import numpy as np

from rwojax.core import settings
from rwojax.core.conditions import Conditions
from rwojax.core.errors import InputError
from rwojax.core.files import writing
from rwojax.core.seeds import target_generator, validation_seeds
from rwojax.core.user_code import blamed
from rwojax.envs import step_count, stepping
from rwojax.envs.env_pool import EnvPool, process_count
from rwojax.envs.independence import independent_pool
from rwojax.envs.simulator import declared_limit
from rwojax.evaluation import host_episodes, targets
from rwojax.evaluation.picture_ranges import measured_spec
from rwojax.evaluation.vector_env import VectorEnv
from rwojax.policies.policy import Policy, weights_digest
from rwojax.policies.policy_file import earlier_versions, read_policy, save_policy, shipped_policies
from rwojax.policies.vision_file import AnyModel, save_model, stored_spec
from rwojax.policies.vision_model import Student, VisionModel
from rwojax.runs import footprint, run_folder
from rwojax.runs.run import Run
from rwojax.students.config import FittingConfig, TargetConfig
from rwojax.students.mirroring import Mirror
from rwojax.students.replay import ReplayBuffer
from rwojax.tasks.registry import refuse_foreign
from rwojax.tasks.task import Task

PRECISION = "highest"  # so that a GPU trains the very network that NumPy then runs
_VALIDATION_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # evenly spaced on a logarithmic axis


class TargetRun(Run):
    """A run on a target. Simulators cannot be saved, so a resumed run starts new episodes."""

    schema: type[TargetConfig]
    products = f"what it learned, and {run_folder.CURVE_FILE}"
    flags: ClassVar = {"target": "--target", "seed": "--seed", "steps": "--steps"}
    _chosen = True  # whether the user named the policies
    _defaults: Mapping[str, Any] = {}  # settings that depend on the task or the target

    def __init__(
        self,
        task: Task,
        argv: list[str],
        values: Mapping[str, Any],
        policies: Sequence[Policy] = (),
    ) -> None:
        """`argv` follows `rwo` in the run's command. `policies` are the drivers or teachers."""
        self._task, self._policies = task, policies
        self._given = given = settings.checked(self.schema, values)
        given["target"] = targets.canonical_name(given["target"])
        self.command = shlex.join(["rwo", *argv, *settings.as_flags(given, self.flags)])
        teachers = [weights_digest(each.weights) for each in policies]
        self.metadata = {"kind": self.kind, "teachers": teachers, "matmul_precision": PRECISION}

    def _configured(self, stored: Mapping[str, Any] | None, out: Path | None) -> TargetConfig:
        given = self._given
        refuse_foreign(self._task, (key for key, value in given.items() if value is not False))
        self._task.check_evaluation(given["target"], {} if stored else given)
        if given["target"] == targets.SOURCE:
            raise InputError("The JAX source has no pictures. Its host copy does: --target pixels.")
        if self._task.choices:
            raise InputError(
                f"Learning on a target needs continuous actions, unlike {self._task.name}'s."
            )
        if "task" in given:
            raise InputError("task is not a setting here: it follows from the command's argument.")
        values = {**given, "task": self._task.name}
        if stored is None:
            config = self.schema(**{**self._defaults, **values})
            rounds = math.ceil(config.steps / config.batch_size)
            return dataclasses.replace(config, steps=rounds * config.batch_size)
        if stored.get("teachers") != self.metadata["teachers"]:
            self._policies = self._policies_as_stored(stored.get("teachers"), out)
        return run_folder.resumed(self.schema, stored, values)

    def _policies_as_stored(self, digests: Any, folder: Path | None) -> list[Policy]:
        """Return the policies that the run began with, even if their names now mean newer ones."""
        others = [] if self._chosen else [*map(read_policy, shipped_policies().values())]
        current = [*others, *self._policies]
        paths = [path for each in current for path in earlier_versions(each)]
        shipped = any(each.path in shipped_policies().values() for each in current)
        if shipped and folder:
            paths += folder.glob(f"{run_folder.TEACHERS}/[0-9]*.npz")
        known = {
            weights_digest(each.weights): each for each in (*map(read_policy, paths), *current)
        }
        found = [known.get(str(digest)) for digest in digests] if isinstance(digests, list) else []
        fitting = [each for each in found if each and each.task.name == self._task.name]
        if not len(found) == len(fitting) == len(self._policies) or (self._chosen and not paths):
            raise InputError("This run began with another policy. Name that one, or another --out.")
        return fitting

    def plan(self, stored: Mapping[str, Any] | None, out: Path | None, stack: ExitStack) -> None:
        config = self.config = self._configured(stored, out)
        # This copy tests that the target fits and can draw. Later it plays validation episodes.
        env = targets.open_target(config.target, self._task, config.target_options, "pixels")
        self._env = env
        stack.callback(stepping.close, env)
        stack.enter_context(targets.missing_parts_reported())
        # A resumed run keeps the observation scales that its buffer and weights use.
        self._spec = (stored and out and stored_spec(out)) or measured_spec(env, self._task)
        self._spec.check_fits(env.observation_space, config.target)
        with blamed("The target's reset") if not stepping.is_ours(env) else nullcontext():
            first = stepping.reset(env, 0)
        config.check(sum(part.nbytes for part in self._spec.read(first.observation)))
        self._tells_state = stepping.told_state(first.info, self._task.state_scale.size) is not None
        footprint.require_on_target(config, self._spec, self._task.move_size)
        processes = process_count(env, config.envs, config.workers)

        def pool_of(processes: int) -> EnvPool:
            return EnvPool(env, self._spec, config.envs, processes, len(self._task.state_scale))

        if config.envs == 1 or stepping.is_ours(env):
            self._pool: Any = pool_of(processes)
        else:
            still = self._task.to_action(np, np.zeros((config.envs, self._task.move_size)))
            apart = None if config.workers else lambda: pool_of(config.envs)
            self._pool = independent_pool(config.target, lambda: pool_of(processes), apart, still)
        stack.enter_context(closing(self._pool))
        self.devices, self.stem = jax.devices()[:1], f"{config.target}-{self.kind}"
        self.titles = {"": f"{self.kind} on {config.target}, seed {config.seed}"}

    def start(self, stack: ExitStack) -> None:
        config, task = self.config, self._task
        self.log(f"Learning on {config.envs} × {config.target}, in {self.folder}\nCompiling ...")
        for number, policy in enumerate(self._policies if not self.step else (), 1):
            with writing(teachers := self.folder / run_folder.TEACHERS):
                teachers.mkdir(exist_ok=True)
            save_policy(policy, teachers / f"{number}.npz")
        stack.enter_context(jax.default_matmul_precision(PRECISION))
        self._rng, starts = target_generator(config.seed, self.step).spawn(2)
        self._envs = VectorEnv(
            self._pool, task, config.envs, starts, getattr(config, "cutoff", 0.0)
        )

    def announcement(self) -> AbstractContextManager:
        config, longest = self.config, declared_limit(self._env) or targets.MAX_FOREIGN_STEPS
        scoring = len(_VALIDATION_SHARES) * getattr(config, "validation_episodes", 0) * longest
        steps, shown = (
            config.steps - self.step + scoring,
            self.shown and not stepping.is_ours(self._env),
        )
        return step_count.announced(f"Learning on {config.target}", steps, config.envs + 1, shown)

    def _replayed_rounds(self) -> int:
        """How many rounds the buffer has been given by `step`."""
        return self.step // self.config.batch_size

    def read_checkpoint(self) -> None:
        super().read_checkpoint()
        if isinstance(config := self.config, FittingConfig):
            self._replay = ReplayBuffer(config.buffer_rounds, config.envs, self.folder / "data")
            self._replay.restore(self._replayed_rounds())

    def save(self) -> None:
        replays = isinstance(self.config, FittingConfig)
        with self._replay.saving() if replays else nullcontext():
            super().save()

    def _mirror(self) -> Mirror | None:
        wanted = self.config.mirror_images
        return Mirror.of(self._task, self.config.target, self._spec) if wanted else None

    def _untrained(self, kind: type[AnyModel]) -> AnyModel:
        return kind(self._task, self._spec, self.config.target, self.config.looks, {})

    def _publish(self, model: VisionModel, path: Path, **facts: Any) -> None:
        provenance = {**self.record, "step": self.step, **facts}
        save_model(dataclasses.replace(model, provenance=provenance), path)

    def _score(self, student: Student, before: int) -> dict[str, float]:
        """Validate the student alone, if that is due. Nothing is learned or chosen from this."""
        episodes, steps = self.config.validation_episodes, self.config.steps
        due = any(before < share * steps <= self.step for share in _VALIDATION_SHARES)
        if not (due and episodes):
            return {}
        rows = [
            host_episodes.play(self._env, student, Conditions(), seed, episode=number)
            for number, seed in enumerate(validation_seeds(episodes).tolist(), 1)
        ]
        return {
            "validation_return": float(np.mean([row["return"] for row in rows])),
            "validation_steps": sum(row["length"] for row in rows),
        }

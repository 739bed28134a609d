"""Training one policy on its task."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rwojax.config.resolve import recipe_physics
from rwojax.config.schema import Config, command_for
from rwojax.core.errors import InputError, Stopped
from rwojax.core.user_code import as_stored, names_function
from rwojax.envs import step_count
from rwojax.envs.simulator import TRIAL_STEPS, Limits, Simulator, simulator_of
from rwojax.evaluation.baselines import Idle, Scripted
from rwojax.networks.actor_critic import LIGHT_USE
from rwojax.policies.policy import Policy
from rwojax.policies.policy_file import POLICY_FILE, RUN_FILE, read_policy, save_policy
from rwojax.profiling import measuring
from rwojax.runs import footprint, guide, lifecycle, machine_fit, metrics_log, run_folder
from rwojax.runs.run import Run
from rwojax.runs.run_folder import EXPERT_FILE, INIT_FILE
from rwojax.runs.verdict import TUNED_FILE, Verdict, judge
from rwojax.runtime import distributed, memory
from rwojax.runtime.devices import compiler_options
from rwojax.tasks.custom import is_custom
from rwojax.tasks.registry import get_task
from rwojax.tasks.task import Task
from rwojax.training.experts import (
    existing_expert,
    trained_expert,
    without_useless_guidance,
)
from rwojax.training.parts import Parts, named_as_stored
from rwojax.training.planning import admit_stored, earlier_policy, plan, this_machine
from rwojax.training.pool_trainer import PoolTrainer
from rwojax.training.trainer import Trainer
from rwojax.training.trying_parts import optimiser_sample
from rwojax.training.validation import (
    make_pool_validation,
    make_validation,
    validation_count,
    validation_returns,
)

_LOADING_SECONDS = 0.5  # within which a cached program has usually been read


def with_episode_means(metrics: dict[str, float]) -> dict[str, float]:
    """A chunk's `metrics`, with the return and length of an episode in place of their sums."""
    row = dict(metrics)
    ended, total = row.pop("ended"), row.pop("ended_return")
    return row | {"train_return": total / ended, "train_length": 1 / ended} if ended else row


class SourceRun(Run):
    kind, products = "train", f"{POLICY_FILE} and {run_folder.CURVE_FILE}"
    config: Config
    _members: Sequence[Config] = ()  # of a sweep
    _mean_return: Callable | None = None  # of a policy's weights, in the validation episodes
    _race: guide.Race | None = None  # while guidance may end by passing the expert

    def __init__(
        self, values: Mapping[str, Any], parts: Parts, measured: Task | None = None
    ) -> None:
        """`measured` is the measured task, if this run trains the expert of another run."""
        self._values, self._parts, self._measured = dict(values), parts, measured
        self._physics: dict[str, float] = {}  # the physics that the recipe changes
        self._method = ""  # why a user's task trains as it does

    def _configure(self, stored: Mapping[str, Any] | None, values: Mapping[str, Any]) -> None:
        if stored:
            name = str(values.get("task"))
            values = {**values, "task": name if is_custom(name) else get_task(name).name}
            values = named_as_stored(as_stored(values, stored["config"]), stored["config"])
            self.config = run_folder.resumed(Config, stored, values)
            admit_stored(self.config, values, self._parts)
        else:
            resolved = plan(values, self._parts, this_machine(), self._measured, self._fit_machine)
            self._measured = resolved.task if is_custom(resolved.config.task) else None
            self.config, self._physics = resolved.config, recipe_physics(resolved)
            self._values |= resolved.fitted
            self._method = resolved.method
        config = self.config
        self.command = command_for(self._values)
        self.stem = f"{config.task}-{'state' if config.observe == 'state' else config.recipe}"
        self._title = f"{config.task}, from {config.observe}, {config.recipe} recipe"
        self.titles = {"": f"{self._title}, seed {config.seed}"}

    def plan(self, stored: Mapping[str, Any] | None, out: Path | None, stack: ExitStack) -> None:
        self._configure(stored, self._values)
        config = self.config
        parts = self._parts
        own = parts.memory, parts.network
        if stored and out and (names_function(config.features) or own != (None, None)):
            # `read_policy` refuses a feature function, memory or network that was since edited.
            saved = out / [*self.titles][-1] / POLICY_FILE
            if saved.exists():
                read_policy(saved, None, *own)
        if parts.optimiser is not None:
            sample = optimiser_sample(config, config.make_task(), parts)
            self.metadata = {**self.metadata, "optimiser_sample": sample}
            if stored and not np.allclose(sample, stored["optimiser_sample"], rtol=1e-2, atol=0):
                raise InputError(
                    "This optimiser takes other steps than the one that the run began with. "
                    "Give the same one, or choose another --out."
                )
        self._expert: Policy | None = None
        if config.needs_trained_expert:
            kept = out / EXPERT_FILE if out else None
            self._expert = read_policy(kept) if kept and kept.exists() else existing_expert(config)
        if config.init:
            source = config.init
            if out and (out / INIT_FILE).exists():
                source, parts = str(out / INIT_FILE), dataclasses.replace(parts, init=None)
            earlier = earlier_policy(source, config.features, parts)
            self._parts = dataclasses.replace(parts, init=earlier)
        self._fit_machine(config, resumed=stored is not None)
        if self._method:
            self.metadata = {**self.metadata, "method": self._method}
        if stored is None and config.init:
            self.metadata = {**self.metadata, "judged": True}
        if simulator := simulator_of(config.make_task()):
            self._settle_limits(simulator, stored)

    def _fit_machine(self, config: Config, resumed: bool = False) -> None:
        """Choose the devices, and refuse a run that does not fit them. The task is not stepped."""
        self._pooled = simulator_of(config.make_task()) is not None
        machine_fit.refuse_misplaced(config, self._values, self._pooled)
        if config.needs_trained_expert and not resumed:
            existing_expert(config)
        may_change = resumed and "devices" not in self._values
        self.devices = machine_fit.devices_for(config, self._pooled, may_change)
        footprint.require_for_training(config, self._parts, self.devices, len(self._members) or 1)

    def _settle_limits(self, simulator: Simulator, stored: Mapping[str, Any] | None) -> None:
        """Store the measured time limit in the record, so a resumed run need not measure it."""
        if stored and not simulator.declared_limit:
            if "limits" in stored:
                simulator.limits = Limits(*stored["limits"])
            else:
                with (
                    step_count.announced(f"Finding {simulator.name}'s time limit", TRIAL_STEPS, 1),
                    closing(simulator.pool(1, self.config.workers)) as pool,
                ):
                    simulator.find_limits(pool, TRIAL_STEPS)
        self.metadata = {**self.metadata, "limits": simulator.limits}

    def start(self, stack: ExitStack) -> None:
        earlier = self._parts.init
        if earlier and distributed.is_writer() and not (self.folder / INIT_FILE).exists():
            save_policy(earlier, self.folder / INIT_FILE)  # the original may change
        config = dataclasses.replace(self.config, devices=len(self.devices))
        if self._method:
            self.log(f"This run has {self._method}.")
        if config.needs_trained_expert:
            self._expert = self._expert or trained_expert(
                config, self._task_for_expert(), self._train_expert, self.log
            )
            # Keep a copy, so that a resumed run has the same expert.
            if distributed.is_writer() and not (self.folder / EXPERT_FILE).exists():
                save_policy(self._expert, self.folder / EXPERT_FILE)
        kind: Any = PoolTrainer if self._pooled else Trainer
        config, *members = (
            without_useless_guidance(each, self._expert) for each in (config, *self._members)
        )
        validates = config.validation_episodes and not config.other_steps
        may_end = config.guidance_ends and all(each.learns_unguided for each in (config, *members))
        if may_end and config.guided and validates and self.step < config.steps:
            self._race = guide.Race(self._score_expert(), self._records(), self.step)
        trainer = self._trainer = kind(config, self._expert, members, self._parts)
        stack.callback(trainer.close)
        self._state: Any = (
            trainer.place(self.restored(trainer.state_shapes())) if self.step else None
        )

    def _task_for_expert(self) -> Task:
        """Return the measured task. It is measured again if the run stopped before its expert."""
        config, begun = self.config, (self.folder / guide.FOLDER / RUN_FILE).exists()
        if self._measured is None and is_custom(config.task) and not (begun or self._pooled):
            self._measured = measuring.measured(*measuring.opened(config.task, config.env))
        return self._measured or config.make_task()

    def _train_expert(self, stage: int, settings: dict[str, Any]) -> Policy:
        folder = self.folder / guide.FOLDER

        def execute(settings: Mapping[str, Any]) -> None:
            first = "First, this run trains an expert that sees the state, to guide the policy."
            self.log("The expert trains for longer, to see whether it gains." if stage else first)
            run = SourceRun(settings, Parts(), self._measured)
            run.label = "Expert: "
            try:
                lifecycle.execute(run, folder, folder.exists(), self.shown)
            except Stopped as stop:
                stop.folder = self.folder  # report this run's folder, not the expert's
                raise

        return guide.stage_of(folder, stage, settings, execute)

    def _score_expert(self) -> float:
        expert = self._expert or Scripted(self.config.make_task())
        return float(validation_returns(expert, self.config, "the expert").mean())

    def prepare(self, stack: ExitStack) -> None:
        trainer, started = self._trainer, time.monotonic()
        runs = f"{len(self._members)} runs" if self._members else f"seed {self.config.seed}"
        self.log(f"Training {self._title}, {runs}, in {self.folder}")
        if physics := ", ".join(f"{key}={value:g}" for key, value in self._physics.items()):
            self.log(f"This recipe trains with {physics}. Evaluation has the standard physics.")
        self.log(f"Compiling for {len(self.devices)} × {self.devices[0].device_kind} ...")
        # The plan could not know the size of an environment's state, nor all that XLA allocates.
        with distributed.together():
            if not self.step:  # the first state is made on one device, and spread from the host
                memory.require_on_host(2 * memory.size_of(trainer.state_shapes()))
        # XLA compiles outside the interpreter's lock, so the smaller programs are made meanwhile.
        with ThreadPoolExecutor(1) as pool:
            compiled = pool.submit(trainer.compile, trainer.lower())
            self._state = self._state or trainer.init()
            metrics_log.board_class()
            # If the chunk was cached, training starts at once, and validation compiles later.
            if self._validation_count and wait([compiled], _LOADING_SECONDS).not_done:
                self._mean_return = self._validation()
            compiled.result()
        with distributed.together():
            memory.require(memory.used_by(trainer.compiled), self.devices)
        if self._race:
            trainer.end_guidance(self._race.passed)
        self.log(f"Compiled in {time.monotonic() - started:.1f} s")

    @property
    def _validation_count(self) -> int:
        simulator = self._trainer.simulator if self._pooled else None
        return validation_count(self.config, self._trainer.layout.accelerated, simulator)

    def _validation(self) -> Callable:
        trainer = self._trainer
        policy = trainer.policies(self._state)[0]
        if isinstance(trainer, PoolTrainer):
            return make_pool_validation(
                self.config, policy, trainer.simulator, trainer.pool, trainer.free
            )
        validate = make_validation(self.config, policy, trainer.layout.accelerated)
        lowered = jax.jit(validate).lower(policy.weights)
        return lowered.compile(compiler_options() | LIGHT_USE)

    def _advanced(self) -> dict[str, Any]:
        self._state, metrics = self._trainer.advance(self._state)
        self.step = self._trainer.steps_done(self._state)
        return metrics

    def advance(self) -> dict[str, float]:
        return with_episode_means(self._advanced())

    def validate(self, before: int) -> dict[str, float]:
        return self._validations(before)[0]

    def _validations(self, before: int) -> list[dict[str, float]]:
        """Return each policy's validation result, which is empty if no validation is due."""
        count, steps = self._validation_count, self.config.steps
        if self.step * count // steps == before * count // steps:
            return [{} for _ in self._records()]
        policies = self._trainer.policies(self._state)
        self._mean_return = self._mean_return or self._validation()
        scores = [float(self._mean_return(each.weights)) for each in policies]
        if self._race and self._race.add(scores):
            self._trainer.end_guidance(self._race.passed)
            whose = (
                f"{sum(self._race.passed)} of the runs have" if self._members else "The policy has"
            )
            self.log(f"{whose} passed the expert at step {self.step:,}, which ends the guidance.")
        beside = self._references(scores) if self.step == steps else {}
        return [{"validation_return": score, **beside} for score in scores]

    def _references(self, scores: list[float]) -> dict[str, float]:
        """Return the validation returns of a trained or user's expert, and of doing nothing."""
        config, task = self.config, self._trainer.program.task
        if not config.guided or config.expert == "scripted" or config.other_steps:
            return {}
        expert = self._race.expert_return if self._race else self._score_expert()
        idle = float(validation_returns(Idle(task), config, "doing nothing").mean())
        ours = ", ".join(f"{score:.5g}" for score in scores)
        self.log(f"Validation returns: policy {ours}; expert {expert:.5g}; idle {idle:.5g}")
        return {"expert_return": expert, "idle_return": idle}

    def announcement(self) -> AbstractContextManager:
        if not self._pooled:
            return super().announcement()
        config, trainer = self.config, self._trainer
        scoring = (
            self._validation_count * config.validation_episodes * trainer.simulator.limits.longest
        )
        steps = (len(self._members) or 1) * (config.steps - self.step + scoring)
        return step_count.announced(
            f"Training on {config.task}", steps, len(trainer.free), self.shown
        )

    def finish(self) -> None:
        """Compare a fine-tuned policy with its starting policy, and keep the better of the two."""
        folders = list(self._records())
        if not self.record.get("judged") or all(
            Verdict.stored(each, self.step) for each in folders
        ):
            return
        policies = self._trainer.policies(self._state)
        self._trainer.close()  # an instrument may allow only one copy
        tuned = dict(zip(folders, policies, strict=True))
        judge(self._first_policy(policies[0]), tuned, self.config, self.log)
        with distributed.together():
            self.save_products()

    def steps_taken(self) -> str:
        if not (rows := metrics_log.read_rows(self.folder / guide.FOLDER)):
            return super().steps_taken()
        experts = rows[-1]["step"]
        return f"{self.step:,} steps, or {self.step + experts:,} with the expert's"

    def _first_policy(self, like: Policy) -> Policy:
        """Return the starting policy's weights in a policy like `like`, on the run's task."""
        assert self._parts.init is not None
        return dataclasses.replace(like, weights=self._parts.init.weights)

    def state(self) -> Any:
        return self._state

    def _records(self) -> dict[Path, Mapping[str, Any]]:
        """Return the record of each folder that gets a policy."""
        return {self.folder: self.record}

    def save_products(self) -> None:
        policies = self._trainer.policies(self._state)
        for (folder, record), policy in zip(self._records().items(), policies, strict=True):
            if not distributed.is_writer():
                continue
            provenance = {**record, "step": self.step}
            if is_custom(self.config.task):  # a good policy may earn far more than was measured
                rows = metrics_log.read_rows(folder)
                earned = [row["reward"] for row in rows if row["step"] <= self.step]
                provenance["mean_rewards"] = earned and [min(earned), max(earned)]
            policy = dataclasses.replace(policy, provenance=provenance)
            verdict = Verdict.stored(folder, self.step)
            if self.record.get("judged") and (verdict is None or verdict.worse):
                save_policy(policy, folder / TUNED_FILE)
                save_policy(self._first_policy(policy), folder / POLICY_FILE)
            else:
                save_policy(policy, folder / POLICY_FILE)
                (folder / TUNED_FILE).unlink(missing_ok=True)

"""The host loop over compiled chunks: progress, validation, checkpoints and clean stops."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax

from rwojax.errors import DivergedError, Stopped
from rwojax.policy_file import POLICY_FILE, save_policy
from rwojax.reporting.progress import Progress
from rwojax.seeds import validation_seeds
from rwojax.training import checkpoint
from rwojax.training.metrics_log import MetricsLog
from rwojax.training.state import TrainState
from rwojax.training.trainer import Trainer
from rwojax.transfer.source_episodes import SourceEpisodes

CHECKPOINTS = "checkpoints"
_VALIDATIONS = 20

Validator = Callable[[TrainState], float]


@contextlib.contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Yield a list that receives the first Ctrl-C or SIGTERM. A second one acts as usual."""
    received: list[int] = []
    previous: dict[int, Any] = {}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def note(number: int, frame: Any) -> None:
        received.append(number)
        restore()

    if threading.current_thread() is threading.main_thread():
        previous |= {each: signal.signal(each, note) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()


def compile_validator(trainer: Trainer, state: TrainState) -> Validator | None:
    """A function for the mean return of whole episodes, since training may cut its own short."""
    config, policy = trainer.config, trainer.policy(state)
    if not config.validation_episodes:
        return None
    episodes = SourceEpisodes(policy.task, config, validation_seeds(config.validation_episodes))

    def mean_return(weights: Mapping[str, jax.Array]) -> jax.Array:
        return episodes.outcomes(dataclasses.replace(policy, weights=weights))["return"].mean()

    compiled = jax.jit(mean_return).lower(policy.weights).compile()
    return lambda state: float(compiled(trainer.policy(state).weights))


def save_actor(trainer: Trainer, state: TrainState, folder: Path, provenance: Mapping) -> None:
    provenance = {**provenance, "step": trainer.steps_done(state)}
    policy = dataclasses.replace(trainer.policy(state), provenance=provenance)
    save_policy(policy, folder / POLICY_FILE)


def _with_train_return(metrics: dict[str, float]) -> dict[str, float]:
    ended, total = metrics.pop("ended"), metrics.pop("ended_return")
    return (
        metrics | {"train_return": total / ended, "train_length": 1 / ended} if ended else metrics
    )


def run_to_end(
    trainer: Trainer,
    state: TrainState,
    validate: Validator | None,
    folder: Path,
    provenance: Mapping[str, Any],
    shown: bool,
) -> None:
    """Train from `state` until the config's steps are done."""
    config, step = trainer.config, trainer.steps_done(state)
    saved_step, score = step, None
    started = saved_at = time.monotonic()
    with (
        contextlib.closing(MetricsLog(folder, step)) as log,
        _deferred_stop() as stop,
        Progress(config.steps, "steps", step, shown) as progress,
    ):
        while step < config.steps:
            before, chunk_started = step, time.monotonic()
            state, metrics = trainer.advance(state)
            step, chunk_seconds = trainer.steps_done(state), time.monotonic() - chunk_started
            if not all(map(math.isfinite, metrics.values())):
                kept = f"The checkpoint of step {saved_step:,} is kept. " if saved_step else ""
                raise DivergedError(
                    f"Training produced a NaN or an infinity between steps {before:,} and "
                    f"{step:,}. {kept}Try a lower learning_rate."
                )
            row = _with_train_return(metrics)
            due = step * _VALIDATIONS // config.steps > before * _VALIDATIONS // config.steps
            if validate and due:
                row["validation_return"] = validate(state)
            score = row.get("validation_return" if validate else "train_return", score)
            row["steps_per_second"] = (step - before) / chunk_seconds
            row["seconds"] = log.seconds_before + time.monotonic() - started
            log.append(step, row)
            progress.update(step, score)

            overdue = time.monotonic() + chunk_seconds - saved_at >= config.checkpoint_seconds
            if stop or overdue or step == config.steps:
                checkpoint.save(folder / CHECKPOINTS, step, state)
                save_actor(trainer, state, folder, provenance)
                saved_step, saved_at = step, time.monotonic()
                if stop:
                    break
    if stop:
        raise Stopped(step, folder, stop[0])

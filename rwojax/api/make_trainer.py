"""`make_trainer`: the trainer's `init` and `update`, for users to jit, scan and vmap themselves."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from rwojax.algorithms import trainer
from rwojax.algorithms.config import Config, command_for, resolve_for
from rwojax.algorithms.experts import existing_expert, trained_expert
from rwojax.algorithms.fine_tuning import earlier_policy, with_init_named
from rwojax.algorithms.state import Hyperparams, Metrics, TrainState
from rwojax.core.arguments import checked_arguments
from rwojax.core.errors import InputError
from rwojax.core.settings import layered
from rwojax.core.user_code import with_names
from rwojax.custom.simulator import simulator_of
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.reporting import machine
from rwojax.runs import footprint
from rwojax.runtime import random_keys
from rwojax.runtime.devices import configure_devices

_KEY_SHAPES = (2,), (4,)  # an `rbg` key is two of Threefry's, which a seed makes alike
_RUN_OPTIONS = {
    **dict.fromkeys(("out", "resume", "progress", "target"), "Use rwojax.train for that."),
    "callback": "Its update returns the metrics.",
    **dict.fromkeys(("seeds", "sweep"), "Use jax.vmap over keys, or rwojax.train."),
}


class PureTrainer:
    """`init` and `update` are pure functions. Their state is a pytree of arrays."""

    def __init__(self, config: Config, expert: Controller | None, command: str) -> None:
        self._config, self._command = config, command
        earlier = earlier_policy(config.init, config.features) if config.init else None
        self._setup, self._env_params = trainer.make_setup(config, expert, earlier)
        self.num_updates = config.updates
        self.steps_per_update = config.batch_size
        self._init = jax.jit(functools.partial(trainer.init, self._setup))
        self._update = jax.jit(self._update_anywhere)

    def init(self, key: jax.Array) -> TrainState:
        """The state before the first update. `jax.random.key(n)` gives that of `seed=n`."""
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            key = jnp.asarray(key)
        if isinstance(key, jax.Array) and random_keys.is_typed(key):
            key = jax.random.key_data(key)
        if (
            not isinstance(key, jax.Array)
            or key.shape not in _KEY_SHAPES
            or key.dtype != jnp.uint32
        ):
            raise InputError("init takes one key, as jax.random.key(0) is. Use jax.vmap for more.")
        return self._init(self._env_params, random_keys.typed(key[:2]))

    def update(self, state: TrainState) -> tuple[TrainState, Metrics]:
        """The state after one rollout and its gradient steps, and scalar metrics by name."""
        _require_one_run(state, "update", "Use jax.vmap(trainer.update).")
        return self._update(self._env_params, Hyperparams.of(self._config), state)

    def _update_anywhere(self, *arguments: Any) -> tuple[TrainState, Metrics]:
        """The caller chooses the device, so the choice of form waits until this is lowered."""

        def update_on(platform: str) -> Callable:
            accelerated = self._config.is_accelerated(platform)
            setup = dataclasses.replace(self._setup, accelerated=accelerated)
            return functools.partial(trainer.update, setup)

        return jax.lax.platform_dependent(
            *arguments, cpu=update_on("cpu"), default=update_on("gpu")
        )

    def policy(self, state: TrainState) -> Policy:
        """The actor in `state`, as `rwojax.train` returns it. Call it outside `jit`."""
        _require_one_run(state, "policy", "Pick one: jax.tree.map(lambda x: x[0], states).")
        config = dataclasses.asdict(self._config)
        provenance = {
            "command": self._command,
            "versions": machine.versions(),
            "config": {name: value for name, value in config.items() if name != "seed"},
            "step": int(state.learner.update) * self.steps_per_update,
        }
        policy = trainer.policy_of(self._setup.task, self._config, state.learner)
        return dataclasses.replace(policy, provenance=provenance)


def _require_one_run(state: TrainState, method: str, fix: str) -> None:
    if not isinstance(state, TrainState):
        raise InputError(f"{method} takes the state that init gave, not a {type(state).__name__}.")
    if state.learner.update.ndim:
        raise InputError(f"{method} takes the state of one run, and this holds several. {fix}")


@checked_arguments
def make_trainer(
    task: str | Callable, *, config: str | os.PathLike | None = None, **settings: Any
) -> PureTrainer:
    """The trainer that `rwojax.train` runs with these settings. It writes no file.

    If the recipe needs a state-based expert that is not shipped, this first trains one. `seed` is
    for that expert alone: the key that `init` is given seeds the run.
    """
    values = layered(config, settings, {"task": task})
    for name, fix in _RUN_OPTIONS.items():
        if name in values:
            raise InputError(f"make_trainer takes no {name!r}. {fix}")
    return _trainer_for(with_names(with_init_named(values)))


def _trainer_for(values: dict[str, Any]) -> PureTrainer:
    configure_devices()  # for any `train` that follows in this process
    resolved, fitted = resolve_for(values, 1, jax.default_backend() != "cpu")
    if simulator_of(resolved.make_task()):
        raise InputError(
            f"{resolved.task} is a Gymnasium environment, which no pure function can step. "
            "Use rwojax.train, with a callback for its metrics."
        )
    footprint.require_for_training(resolved, jax.local_devices()[:1])
    expert = None
    if resolved.needs_trained_expert:
        expert = existing_expert(resolved) or trained_expert(resolved, _train_here, lambda _: None)
    return PureTrainer(resolved, expert, command_for(values | fitted))


def _train_here(attempt: int, settings: dict[str, Any]) -> Policy:
    expert = _trainer_for(settings)
    state = expert.init(jax.random.key(settings["seed"]))
    for _ in range(expert.num_updates):
        state, _ = expert.update(state)
    return expert.policy(state)

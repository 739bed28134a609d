"""`make_trainer`: the trainer's `init` and `update`, for users to jit, scan and vmap themselves."""

import contextlib
import dataclasses
import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from rwojax.config.resolve import Machine
from rwojax.config.schema import Config, command_for
from rwojax.core import arguments, random_keys
from rwojax.core.errors import InputError
from rwojax.core.jax_rules import usual_rules
from rwojax.core.settings import layered
from rwojax.envs.simulator import simulator_of
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.reporting import machine
from rwojax.rl.types import Layout, Metrics
from rwojax.runs import footprint
from rwojax.runtime.devices import configure_devices
from rwojax.tasks.custom import is_custom
from rwojax.tasks.task import Task
from rwojax.training.assembly import hyperparams
from rwojax.training.experts import existing_expert, trained_expert, without_useless_guidance
from rwojax.training.parts import Parts, separated
from rwojax.training.planning import earlier_policy, plan
from rwojax.training.program import TrainState
from rwojax.training.turns import make_program

_KEY_SHAPES = (2,), (4,)  # an `rbg` key is two Threefry keys, which are equal for a seed
_RUN_OPTIONS = {
    **dict.fromkeys(("out", "resume", "progress", "target"), "Use rwojax.train for that."),
    "callback": "Its update returns the metrics.",
    **dict.fromkeys(("seeds", "sweep"), "Use jax.vmap over keys, or rwojax.train."),
}


class PureTrainer:
    """A trainer whose `init` and `update` are pure functions, which you can jit, scan and vmap.

    `make_trainer` returns this class. The training state is a pytree of arrays.

    Attributes:
        num_updates: The number of calls of `update` in a whole run. Schedules, such as that of the
            learning rate, span this many updates.
        steps_per_update: The number of environment steps in one update, over all environments.
    """

    def __init__(
        self, config: Config, parts: Parts, expert: Controller | None, command: str
    ) -> None:
        self._config, self._command = config, command
        self._on_cpu = make_program(config, parts, expert, Layout(config.is_accelerated("cpu")))
        self._elsewhere = self._on_cpu.laid_out(Layout(config.is_accelerated("gpu")))
        self._env_params = self._on_cpu.env_params
        self.num_updates = config.updates
        self.steps_per_update = config.batch_size
        self._init = jax.jit(self._on_cpu.init)
        self._update = jax.jit(self._update_anywhere)

    @usual_rules()
    def init(self, key: jax.Array) -> TrainState:
        """Create the training state of a new run.

        Args:
            key: One JAX random key. `jax.random.key(n)` starts the same run as `seed=n` does in
                `rwojax.train`. Use `jax.vmap` for several keys.

        Returns:
            The training state before the first update.

        Raises:
            InputError: If `key` is not a single random key.
        """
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

    @usual_rules()
    def update(self, state: TrainState) -> tuple[TrainState, Metrics]:
        """Collect one rollout, and take the gradient steps on that rollout.

        An update runs on one device. It plays no validation episodes, and does not stop at a NaN.

        Args:
            state: The training state of one run, from `init` or from an earlier `update`.

        Returns:
            The next training state, and a dict of scalar metrics. The metrics are `reward`, the
            losses, `ended` and `ended_return`. `ended_return / ended` is the mean return of the
            episodes that ended in this update.

        Raises:
            InputError: If `state` is not the training state of a single run.
        """
        _require_one_run(state, "update", "Use jax.vmap(trainer.update).")
        return self._update(self._env_params, hyperparams(self._config), state)

    @usual_rules()
    def _update_anywhere(self, *given: Any) -> tuple[TrainState, Metrics]:
        """Update in the form that suits the caller's device, which is known only on lowering."""
        forms = {"cpu": self._on_cpu.update, "default": self._elsewhere.update}
        return jax.lax.platform_dependent(*given, **forms)

    def policy(self, state: TrainState) -> Policy:
        """Extract the policy from a training state. Call this method outside `jax.jit`.

        Args:
            state: The training state of one run.

        Returns:
            The `Policy`, as `rwojax.train` returns it, except that the policy has no file.

        Raises:
            InputError: If `state` is not the training state of a single run.
        """
        _require_one_run(state, "policy", "Pick one: jax.tree.map(lambda x: x[0], states).")
        config = dataclasses.asdict(self._config)
        provenance = {
            "command": self._command,
            "versions": machine.versions(),
            "config": {name: value for name, value in config.items() if name != "seed"},
            "step": int(state.learner.update) * self.steps_per_update,
        }
        policy = self._on_cpu.policy(state.learner)
        return dataclasses.replace(policy, provenance=provenance)


def _require_one_run(state: TrainState, method: str, fix: str) -> None:
    if not isinstance(state, TrainState):
        raise InputError(f"{method} takes the state that init gave, not a {type(state).__name__}.")
    if state.learner.update.ndim:
        raise InputError(f"{method} takes the state of one run, and this holds several. {fix}")


def make_trainer(
    task: str | Callable, *, config: str | os.PathLike | None = None, **settings: Any
) -> PureTrainer:
    """Build the trainer that `rwojax.train` would run, as pure functions. No file is written.

    If the recipe needs a state-based expert that is not shipped, this function first trains the
    expert in memory.

    Args:
        task: A JAX task, in any form that `train` takes. A Gymnasium environment is refused,
            because a pure function cannot step it.
        config: A TOML file of settings. Keyword arguments override the file.
        **settings: Settings of `train`, as listed in the settings reference, including `memory`,
            `network`, `optimiser`, `extra_loss` and `init`. `seed` seeds only the expert's
            training. The key that you pass to the trainer's `init` method seeds the run itself.

    Returns:
        A `PureTrainer`, with the methods `init`, `update` and `policy`.

    Raises:
        InputError: If a setting is invalid, or the task is a Gymnasium environment. The options
            `out`, `resume`, `progress`, `target`, `callback`, `seeds` and `sweep` belong to
            `train`, and are also refused.
    """
    arguments.paths(config=config)
    values = layered(config, settings, {"task": task})
    for name, fix in _RUN_OPTIONS.items():
        if name in values:
            raise InputError(f"make_trainer takes no {name!r}. {fix}")
    return _trainer_for(*separated(values))


def _refuse_gymnasium(config: Config) -> None:
    if simulator_of(config.make_task()):
        raise InputError(
            f"{config.task} is a Gymnasium environment, which no pure function can step. "
            "Use rwojax.train, with a callback for its metrics."
        )


@usual_rules()
def _trainer_for(values: dict[str, Any], parts: Parts, measured: Task | None = None) -> PureTrainer:
    configure_devices()  # for any `train` that follows in this process
    here = Machine(1, jax.default_backend() != "cpu")
    planned = plan(values, parts, here, measured, _refuse_gymnasium)
    resolved = planned.config
    footprint.require_for_training(resolved, parts, jax.local_devices()[:1])
    expert = None
    if resolved.needs_trained_expert:
        train = _ExpertStages(planned.task)
        expert = existing_expert(resolved) or trained_expert(
            resolved, planned.task, train, lambda _: None
        )
        resolved = without_useless_guidance(resolved, expert)
    if resolved.init:
        parts = dataclasses.replace(
            parts, init=earlier_policy(resolved.init, resolved.features, parts)
        )
    return PureTrainer(resolved, parts, expert, command_for(values | planned.fitted))


class _ExpertStages:
    """Trains an expert for the measured `task` in memory. Each call continues the last call."""

    def __init__(self, task: Task) -> None:
        self._measured, self._state = task if is_custom(task.name) else None, None

    def __call__(self, stage: int, settings: dict[str, Any]) -> Policy:
        expert = _trainer_for(settings, Parts(), self._measured)
        state: Any = self._state or expert.init(jax.random.key(settings["seed"]))
        for _ in range(int(state.learner.update), expert.num_updates):
            state, _ = expert.update(state)
        self._state = state
        return expert.policy(state)

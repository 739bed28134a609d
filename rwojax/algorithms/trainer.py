"""The compiled trainer: `init`, and chunks of scanned updates sharded over the devices."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

from rwojax.algorithms import analytic, ppo
from rwojax.algorithms.config import Config
from rwojax.algorithms.fine_tuning import with_actor_of
from rwojax.algorithms.rollout import reset_envs, split_each
from rwojax.algorithms.state import (
    AXIS,
    MEMBERS,
    Hyperparams,
    Learner,
    Metrics,
    RolloutState,
    Setup,
    TrainState,
)
from rwojax.custom.simulator import simulator_of
from rwojax.custom.source import make_source
from rwojax.evaluation.baselines import Scripted
from rwojax.networks.actor import actor_weights
from rwojax.networks.actor_critic import RUN_ONCE
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.runtime import distributed, random_keys
from rwojax.runtime.devices import training_devices
from rwojax.tasks.task import Task

# A chunk should take about a second: that bounds the wait for Ctrl-C, and hides the host's work.
_CHUNK_STEPS = 1 << 17
_ACCELERATOR_CHUNK_STEPS, _ACCELERATOR_CHUNK_UPDATES = 1 << 24, 128
_LEAST_CHUNKS = 20


def init(setup: Setup, env_params: Any, key: jax.Array) -> TrainState:
    config = setup.config
    network_key, reset_key, stagger_key, rollout_key = jax.random.split(key, 4)
    params = setup.architecture.init(network_key, setup.example_inputs()[1])
    params = with_actor_of(setup.earlier, params) if setup.earlier else params
    start = reset_envs(setup, env_params, params, jax.random.split(reset_key, config.envs))
    keys = jax.random.key_data(jax.random.split(rollout_key, config.envs))
    return TrainState(Learner.of(config, params), staggered(setup, start, stagger_key), keys)


def staggered(setup: Setup, start: RolloutState, key: jax.Array) -> RolloutState:
    """First episodes are cut short at random, so that a window holds every stage of an episode."""
    config, steps = setup.config, start.steps_left
    if setup.replays:
        steps = jnp.minimum(steps, setup.env.limits.usual)
    # `analytic` staggers by whole windows, lest one end between a probe and its pay-off.
    unit = config.window * config.action_repeat if config.recipe == "analytic" else 1
    head_start = jax.random.randint(key, (config.envs,), 0, steps, jnp.int32)
    return start._replace(steps_left=steps - head_start // unit * unit)


def update(
    setup: Setup, env_params: Any, hparams: Hyperparams, state: TrainState
) -> tuple[TrainState, Metrics]:
    """One window of every environment, and the gradient steps that learn from it."""
    algorithm = analytic if setup.config.recipe == "analytic" else ppo
    kept, spent = split_each(random_keys.typed(state.keys))
    with jax.default_matmul_precision(setup.config.matmul_precision):
        hparams = hparams.at(state.learner.update)
        state, metrics = algorithm.update(setup, env_params, hparams, state, spent)
        learner = state.learner.finish_update(setup)
    return TrainState(learner, state.rollout, jax.random.key_data(kept)), metrics


def run_chunk(
    setup: Setup, state: TrainState, env_params: Any, hparams: Hyperparams, length: jax.Array
) -> tuple[TrainState, Metrics]:
    """Up to `length` updates on one device's shard, and their mean metrics over all devices."""
    # Jitted, so that it is traced once for both uses below.
    one_update = jax.jit(functools.partial(update, setup, env_params, hparams))
    initial = jax.tree.map(jnp.zeros_like, jax.eval_shape(one_update, state)[1])
    nothing, named = ravel_pytree(initial)

    def add_update(_: jax.Array, carry: tuple) -> tuple[TrainState, jax.Array]:
        state, metrics = one_update(carry[0])
        return state, carry[1] + ravel_pytree(metrics)[0]

    length = jnp.minimum(length, setup.largest_of_runs(hparams.updates - state.learner.update))
    state, totals = jax.lax.fori_loop(0, length, add_update, (state, nothing))
    metrics = named(setup.mean_of_devices(totals / jnp.maximum(length, 1)))
    return state, metrics | {"weight_norm": jnp.linalg.norm(ravel_pytree(state.learner.params)[0])}


def chunk_updates(setup: Setup, runs: int = 1) -> int:
    """The updates between two visits of the host."""
    steps = runs * setup.config.batch_size
    if setup.accelerated:  # where a small update takes as long as a large one
        fitting = min(math.ceil(_ACCELERATOR_CHUNK_STEPS / steps), _ACCELERATOR_CHUNK_UPDATES)
    else:
        fitting = math.ceil(_CHUNK_STEPS / steps)
    return min(fitting, math.ceil(setup.config.updates / _LEAST_CHUNKS))


def compiler_options() -> dict[str, Any]:
    """On a CPU, LLVM's higher levels take longer, and their code is no faster."""
    return {"xla_backend_optimization_level": 1} if jax.default_backend() == "cpu" else {}


def make_setup(
    config: Config, expert: Controller | None = None, earlier: Policy | None = None
) -> tuple[Setup, Any]:
    """The setup and the environment's parameters. `expert` defaults to the scripted controller."""
    task = config.make_task()
    simulator = simulator_of(task, config.workers)
    env, env_params = (
        (simulator, None) if simulator else make_source(task, config, None, config.matmul_precision)
    )
    guide = expert or Scripted(task)

    def expert_move(observation: jax.Array) -> jax.Array:
        return guide.act(jnp, guide.initial_memory(jnp), observation, 0.0)[1]

    task_steps = simulator.limits.longest if simulator else int(env_params.max_steps_in_episode)
    return Setup(config, task, env, expert_move, task_steps=task_steps, earlier=earlier), env_params


def policy_of(task: Task, config: Config, learner: Learner) -> Policy:
    """The actor alone. A reward policy keeps its noise, since that is how it probes."""
    weights = actor_weights(learner.params, noisy=config.observe == "reward")
    if config.observe == "reward":
        hparams = Hyperparams.of(config).at(int(learner.update), np)
        weights["dither"] = np.array(hparams.dither, np.float32)
        weights["sway"] = np.array(config.sway, np.float32)
    else:
        weights |= {"dither": np.zeros((), np.float32), "state_scale": task.state_scale}
    return Policy(
        task, config.observe, config.features, weights, action_repeat=config.action_repeat
    )


class Trainer:
    """Holds the devices and the compiled functions of one config. It does no I/O.

    A sweep's `members` differ from `config` only in their seeds and `Hyperparams`. They are
    vmapped, so every array of the state, and every metric, then starts with their axis [M].
    """

    def __init__(
        self,
        config: Config,
        expert: Controller | None = None,
        members: Sequence[Config] = (),
        earlier: Policy | None = None,
    ) -> None:
        self.config, self._members = config, members
        self.devices = training_devices(config.devices, config.envs, config.minibatches)
        setup, self._env_params = make_setup(config, expert, earlier)
        self.setup = dataclasses.replace(
            setup,
            axis=AXIS if len(self.devices) > 1 else None,
            vmapped=bool(members),
            accelerated=config.is_accelerated(self.devices[0].platform),
        )
        self._mesh = Mesh(np.array(self.devices), (AXIS,))
        by_env = Spec(None, AXIS) if members else Spec(AXIS)
        self._specs: Any = TrainState._make([Spec(), by_env, by_env])
        runs: Any = [(np.uint32(each.seed), Hyperparams.of(each)) for each in members or [config]]
        stacked = jax.tree.map(lambda *each: np.stack(each), *runs)
        self._seed, self._hparams = stacked if members else runs[0]
        self.chunk_updates = chunk_updates(self.setup, len(runs))

    def _for_each_run(self, function: Callable, in_axes: tuple) -> Callable:
        return jax.vmap(function, in_axes, axis_name=MEMBERS) if self._members else function

    def _spread(self, tree: Any, spec: Spec) -> Any:
        sharding = NamedSharding(self._mesh, spec)
        return jax.tree.map(lambda leaf: distributed.spread(leaf, sharding), tree)

    @functools.cached_property
    def _init(self) -> Callable:
        def from_seed(env_params: Any, seed: jax.Array) -> TrainState:
            return init(self.setup, env_params, random_keys.from_seed(seed))

        return jax.jit(self._for_each_run(from_seed, (None, 0)), compiler_options=RUN_ONCE)

    def state_shapes(self) -> TrainState:
        return jax.eval_shape(self._init, self._env_params, self._seed)

    def place(self, state: TrainState) -> TrainState:
        """Spread a state over the devices, wherever it was saved."""
        return TrainState._make(map(self._spread, state, self._specs))

    def init(self) -> TrainState:
        return self.place(self._init(self._env_params, self._seed))

    def compile(self, lowered: jax.stages.Lowered | None = None) -> None:
        """Compile the chunk ahead of time. A state of another shape is then an error."""
        self._chunk = (lowered or self.lower()).compile(compiler_options())

    def lower(self) -> jax.stages.Lowered:
        def laid_out(shapes: Any, spec: Spec) -> Any:
            sharding = NamedSharding(self._mesh, spec)
            return jax.tree.map(
                lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), shapes
            )

        state = TrainState._make(map(laid_out, self.state_shapes(), self._specs))
        sharded = jax.shard_map(
            self._for_each_run(functools.partial(run_chunk, self.setup), (0, None, 0, None)),
            mesh=self._mesh,
            in_specs=(self._specs, Spec(), Spec(), Spec()),
            out_specs=(self._specs, Spec()),
            check_vma=False,
        )
        arguments = self._env_params, self._hparams, np.int32(self.chunk_updates)
        self._arguments = self._spread(arguments, Spec())
        return jax.jit(sharded, donate_argnums=0).lower(state, *self._arguments)

    @property
    def program(self) -> str:
        """The compiled chunk as text, for profiling."""
        return self._chunk.as_text() or ""

    @property
    def memory_use(self) -> int:
        """The bytes that the compiled chunk takes on each device, besides the state."""
        return getattr(self._chunk.memory_analysis(), "temp_size_in_bytes", 0)

    def advance(self, state: TrainState) -> tuple[TrainState, dict[str, Any]]:
        """Run one chunk and wait for it. `state`'s buffers are donated, so do not use it again."""
        state, metrics = self._chunk(state, *self._arguments)
        return state, {name: value.tolist() for name, value in jax.device_get(metrics).items()}

    def close(self) -> None:
        """It holds no process, as a `PoolTrainer` does."""

    def steps_done(self, state: TrainState) -> int:
        return int(np.asarray(state.learner.update).max()) * self.config.batch_size

    def policy(self, state: TrainState) -> Policy:
        return policy_of(self.setup.task, self.config, state.learner)

    def policies(self, state: TrainState) -> list[Policy]:
        """One for each run."""
        if not self._members:
            return [self.policy(state)]
        stacked: Any = jax.device_get(state.learner)
        return [
            policy_of(self.setup.task, config, jax.tree.map(operator.itemgetter(index), stacked))
            for index, config in enumerate(self._members)
        ]

"""The compiled trainer: `init`, and chunks of scanned updates sharded over the devices."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as Spec

from rwojax.config.schema import Config
from rwojax.core import random_keys
from rwojax.networks.actor_critic import RUN_ONCE
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.rl.types import Layout
from rwojax.runtime import distributed
from rwojax.runtime.devices import compiler_options, training_devices
from rwojax.training.assembly import hyperparams
from rwojax.training.parts import Parts
from rwojax.training.program import Learning, Program, TrainState
from rwojax.training.turns import make_program

_DEVICES, _RUNS = "envs", "members"  # the names of the axes
_GUIDANCE = "guidance_weight", "guidance_final"

# A chunk should take about a second: that bounds the wait for Ctrl-C, and hides the host's work.
_CHUNK_STEPS = 1 << 17
_ACCELERATOR_CHUNK_STEPS, _ACCELERATOR_CHUNK_UPDATES = 1 << 24, 128
_LEAST_CHUNKS = 20


def _chunk_updates(config: Config, runs: int, accelerated: bool) -> int:
    """Return the number of updates that run on the device before control returns to the host."""
    steps = runs * config.batch_size
    if accelerated:  # on an accelerator, a small update takes as long as a large update
        fitting = min(math.ceil(_ACCELERATOR_CHUNK_STEPS / steps), _ACCELERATOR_CHUNK_UPDATES)
    else:
        fitting = math.ceil(_CHUNK_STEPS / steps)
    return min(fitting, math.ceil(config.updates / _LEAST_CHUNKS))


class BaseTrainer:
    """Holds the devices and the compiled functions of one config. It does no I/O.

    A sweep's `members` differ from `config` only in their seeds and `Hyperparams`. The members are
    vmapped, so every array of the state, and every metric, then starts with the axis [M].
    """

    program: Learning

    def __init__(self, config: Config, members: Sequence[Config]) -> None:
        self.config, self._members = config, members
        self.devices = training_devices(config.devices, config.envs, config.minibatches)
        self.layout = Layout(
            accelerated=config.is_accelerated(self.devices[0].platform),
            device_axis=_DEVICES if len(self.devices) > 1 else None,
            run_axis=_RUNS if members else None,
        )
        runs: Any = [(np.uint32(each.seed), hyperparams(each)) for each in members or [config]]
        stacked = jax.tree.map(lambda *each: np.stack(each), *runs)
        self._seed, self._hparams = stacked if members else runs[0]

    def _for_each_run(self, function: Callable, in_axes: tuple) -> Callable:
        return jax.vmap(function, in_axes, axis_name=_RUNS) if self._members else function

    def end_guidance(self, ended: Sequence[bool]) -> None:
        """Stop guiding each run for which `ended` is true."""
        kept = np.logical_not(ended if self._members else ended[0])
        weights = {key: getattr(self._hparams, key) * kept for key in _GUIDANCE}
        self._hparams = self._hparams._replace(**weights)

    def close(self) -> None:
        """End any worker processes that the trainer holds."""

    def steps_done(self, state: Any) -> int:
        return int(np.asarray(state.learner.update).max()) * self.config.batch_size

    def policies(self, state: Any) -> list[Policy]:
        """Return the policy of each run."""
        if not self._members:
            return [self.program.policy(state.learner)]
        stacked: Any = jax.device_get(state.learner)
        return [
            self.program.policy(jax.tree.map(operator.itemgetter(index), stacked), config)
            for index, config in enumerate(self._members)
        ]


def on_host(metrics: Any) -> dict[str, Any]:
    return {name: value.tolist() for name, value in jax.device_get(metrics).items()}


class Trainer(BaseTrainer):
    """The trainer of a JAX task, whose environments are sharded over the devices."""

    program: Program

    def __init__(
        self,
        config: Config,
        expert: Controller | None = None,
        members: Sequence[Config] = (),
        parts: Parts | None = None,
    ) -> None:
        super().__init__(config, members)
        self.program = make_program(config, parts or Parts(), expert, self.layout)
        self._env_params = self.program.env_params
        self._mesh = Mesh(np.array(self.devices), (_DEVICES,))
        by_env = Spec(None, _DEVICES) if members else Spec(_DEVICES)
        self._specs: Any = TrainState._make([Spec(), by_env, by_env])
        self.chunk_updates = _chunk_updates(config, len(members) or 1, self.layout.accelerated)

    def _spread(self, tree: Any, spec: Spec) -> Any:
        sharding = NamedSharding(self._mesh, spec)
        return jax.tree.map(lambda leaf: distributed.spread(leaf, sharding), tree)

    @functools.cached_property
    def _init(self) -> Callable:
        def from_seed(env_params: Any, seed: jax.Array) -> TrainState:
            return self.program.init(env_params, random_keys.from_seed(seed))

        return jax.jit(self._for_each_run(from_seed, (None, 0)), compiler_options=RUN_ONCE)

    def state_shapes(self) -> TrainState:
        return jax.eval_shape(self._init, self._env_params, self._seed)

    def place(self, state: TrainState) -> TrainState:
        """Shard `state` over this trainer's devices, whichever devices it was saved from."""
        return TrainState._make(map(self._spread, state, self._specs))

    def init(self) -> TrainState:
        return self.place(self._init(self._env_params, self._seed))

    def compile(self, lowered: jax.stages.Lowered | None = None) -> None:
        """Compile the chunk ahead of time. A state of another shape is then an error."""
        self.compiled = (lowered or self.lower()).compile(compiler_options())

    def lower(self) -> jax.stages.Lowered:
        def laid_out(shapes: Any, spec: Spec) -> Any:
            sharding = NamedSharding(self._mesh, spec)
            return jax.tree.map(
                lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), shapes
            )

        state = TrainState._make(map(laid_out, self.state_shapes(), self._specs))
        sharded = jax.shard_map(
            self._for_each_run(self.program.run_chunk, (0, None, 0, None)),
            mesh=self._mesh,
            in_specs=(self._specs, Spec(), Spec(), Spec()),
            out_specs=(self._specs, Spec()),
            check_vma=False,
        )
        self._spread_arguments()
        return jax.jit(sharded, donate_argnums=0).lower(state, *self._arguments)

    def _spread_arguments(self) -> None:
        arguments = self._env_params, self._hparams, np.int32(self.chunk_updates)
        self._arguments = self._spread(arguments, Spec())

    def end_guidance(self, ended: Sequence[bool]) -> None:
        super().end_guidance(ended)
        self._spread_arguments()

    def advance(self, state: TrainState) -> tuple[TrainState, dict[str, Any]]:
        """Run one chunk and wait for it. `state`'s buffers are donated, so do not use it again."""
        state, metrics = self.compiled(state, *self._arguments)
        return state, on_host(metrics)

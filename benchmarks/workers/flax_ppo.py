"""The recurrent PPO that a JAX user would write first, in PureJaxRL's manner.

It is one compiled scan: gymnax's `step`, Flax's faster stock LSTM cell, and Optax. Like rwojax it
spreads the environments over JAX's devices, and it shares only the environment's code with it.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.training.train_state import TrainState
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as Spec

from benchmarks.workers.scanned_training import annealed, staggered, time_updates
from benchmarks.workers.timing import serve, versions
from envs_jax.pointmass import PointmassParams
from envs_jax.registry import GymnaxEnv

ACTION_SIZE = 2
AXIS = "envs"
LEARNING_RATE, MAX_GRAD_NORM = 3e-3, 0.5
DISCOUNT, GAE_LAMBDA, CLIP_RANGE = 0.9, 0.95, 0.2


class ResettingLSTM(nn.Module):
    size: int

    @nn.compact
    def __call__(self, memory: Any, row: tuple[jax.Array, jax.Array]) -> tuple[Any, jax.Array]:
        seen, first = row
        memory = jax.tree.map(lambda leaf: jnp.where(first[:, None], 0.0, leaf), memory)
        return nn.OptimizedLSTMCell(self.size)(memory, seen)


class Network(nn.Module):
    memory_size: int
    hidden_size: int

    @nn.compact
    def __call__(self, memory: Any, seen: jax.Array, first: jax.Array) -> tuple:
        """Memory, mean [T, N, A], log std [A] and value [T, N], from `seen` [T, N, 1 + A]."""
        scanned = nn.scan(ResettingLSTM, variable_broadcast="params", split_rngs={"params": False})
        memory, summary = scanned(self.memory_size)(memory, (seen, first))

        def head(size: int) -> jax.Array:
            hidden = jnp.tanh(nn.Dense(self.hidden_size)(summary))
            return nn.Dense(size, kernel_init=nn.initializers.normal(1e-3))(hidden)

        log_std = self.param("log_std", nn.initializers.constant(-0.7), (ACTION_SIZE,))
        return memory, head(ACTION_SIZE), log_std, head(1)[..., 0]


class Runner(NamedTuple):
    learner: TrainState
    env_state: Any
    memory: Any  # two arrays [N, H]
    seen: jax.Array  # [N, 1 + A]: the last reward and action
    first: jax.Array  # [N]: whether an episode starts here
    key: jax.Array  # [2] on each device, and another on each


_SPECS = Runner._make([Spec(), *[Spec(AXIS)] * 5])  # only the learner is the same everywhere


class Transition(NamedTuple):
    """Shapes start with [T, N]."""

    seen: jax.Array
    first: jax.Array
    action: jax.Array
    log_prob: jax.Array
    value: jax.Array
    reward: jax.Array
    done: jax.Array


def _log_prob(action: jax.Array, mean: jax.Array, log_std: jax.Array) -> jax.Array:
    """Up to a constant, which PPO's ratio cancels."""
    return jnp.sum(-0.5 * ((action - mean) * jnp.exp(-log_std)) ** 2 - log_std, axis=-1)


class FlaxPPO:
    """`init` and `update` span the devices. The other methods work on one device's share."""

    def __init__(self, config: dict[str, Any], devices: Sequence[jax.Device]) -> None:
        self.config, self.envs = config, config["envs"] // len(devices)
        self.env = GymnaxEnv("rwo/Pointmass-v0", dimensions=ACTION_SIZE)
        self.env_params = PointmassParams(max_steps_in_episode=config["episode_steps"])
        self.network = Network(config["memory_size"], config["hidden_size"])
        across = partial(jax.shard_map, mesh=Mesh(np.array(devices), (AXIS,)), check_vma=False)
        self.init = across(self._init, in_specs=Spec(), out_specs=_SPECS)
        self.update = across(self._update, in_specs=(_SPECS,), out_specs=(_SPECS, Spec(AXIS)))

    def _init(self, key: jax.Array) -> Runner:
        config = self.config
        key, network_key = jax.random.split(key)
        own_key = jax.random.fold_in(key, jax.lax.axis_index(AXIS))
        key, reset_key, stagger_key = jax.random.split(own_key, 3)
        memory = (jnp.zeros((self.envs, config["memory_size"])),) * 2
        seen, first = jnp.zeros((self.envs, 1 + ACTION_SIZE)), jnp.ones(self.envs, bool)
        learner = TrainState.create(
            apply_fn=None,
            params=self.network.init(network_key, memory, seen[None], first[None]),
            tx=optax.chain(
                optax.clip_by_global_norm(MAX_GRAD_NORM),
                optax.adam(annealed(LEARNING_RATE, config), eps=1e-5),
            ),
        )
        reset_keys = jax.random.split(reset_key, self.envs)
        _, env_state = jax.vmap(self.env.reset, (0, None))(reset_keys, self.env_params)
        env_state = staggered(env_state, stagger_key, self.env_params)
        return Runner(learner, env_state, memory, seen, first, key)

    def _look(self, runner: Runner) -> Any:
        return self.network.apply(
            runner.learner.params, runner.memory, runner.seen[None], runner.first[None]
        )

    def _step(self, runner: Runner, _: None) -> tuple[Runner, Transition]:
        key, action_key, step_key = jax.random.split(runner.key, 3)
        memory, (mean,), log_std, (value,) = self._look(runner)
        action = mean + jnp.exp(log_std) * jax.random.normal(action_key, mean.shape)
        executed = jnp.clip(action, -1, 1)
        _, env_state, reward, terminated, truncated, _ = jax.vmap(self.env.step, (0, 0, 0, None))(
            jax.random.split(step_key, self.envs), runner.env_state, executed, self.env_params
        )
        done = terminated | truncated
        seen = jnp.where(done[:, None], 0.0, jnp.column_stack([reward, executed]))
        log_prob = _log_prob(action, mean, log_std)
        return (
            Runner(runner.learner, env_state, memory, seen, done, key),
            Transition(runner.seen, runner.first, action, log_prob, value, reward, done),
        )

    def _advantages(self, steps: Transition, last_value: jax.Array) -> jax.Array:
        def back(later: tuple, step: Transition) -> tuple[tuple, jax.Array]:
            advantage, value = later
            future = DISCOUNT * (1 - step.done) * (value + GAE_LAMBDA * advantage)
            advantage = (1 - DISCOUNT) * step.reward + future - step.value
            return (advantage, step.value), advantage

        last = (jnp.zeros_like(last_value), last_value)
        return jax.lax.scan(back, last, steps, reverse=True, unroll=16)[1]

    def _loss(self, params: Any, memory: Any, steps: Transition, advantage: jax.Array) -> jax.Array:
        outputs: Any = self.network.apply(params, memory, steps.seen, steps.first)
        _, mean, log_std, value = outputs
        ratio = jnp.exp(_log_prob(steps.action, mean, log_std) - steps.log_prob)
        clipped = jnp.clip(ratio, 1 - CLIP_RANGE, 1 + CLIP_RANGE)
        normalised = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        value_loss = jnp.mean((value - steps.value - advantage) ** 2)
        surrogate = jnp.minimum(ratio * normalised, clipped * normalised).mean()
        return value_loss - surrogate

    def _update(self, runner: Runner) -> tuple[Runner, jax.Array]:
        config, memory = self.config, runner.memory
        runner, steps = jax.lax.scan(self._step, runner, length=config["window"])
        advantage = self._advantages(steps, self._look(runner)[3][0])

        def descend(learner: TrainState, members: jax.Array) -> tuple[TrainState, None]:
            start = jax.tree.map(lambda leaf: leaf[members], memory)
            minibatch = jax.tree.map(lambda leaf: leaf[:, members], (steps, advantage))
            flat, unflatten = ravel_pytree(jax.grad(self._loss)(learner.params, start, *minibatch))
            return learner.apply_gradients(grads=unflatten(jax.lax.pmean(flat, AXIS))), None

        def epoch(learner: TrainState, key: jax.Array) -> tuple[TrainState, None]:
            order = jax.random.permutation(key, self.envs)
            return jax.lax.scan(descend, learner, order.reshape(config["minibatches"], -1))

        keys = jax.random.split(runner.key, 1 + config["epochs"])
        learner, _ = jax.lax.scan(epoch, runner.learner, keys[1:])
        return runner._replace(learner=learner, key=keys[0]), steps.reward.mean(axis=0)


def measure(config: dict[str, Any], rounds: int | None) -> dict[str, Any]:
    ppo = FlaxPPO(config, jax.devices())
    timings = time_updates(ppo.init, ppo.update, config, rounds)
    return timings | {"versions": versions("flax", "jax")}


if __name__ == "__main__":
    serve(measure)

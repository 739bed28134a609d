"""What training adds to the actor: initial weights, unrolling, a critic and a belief head."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp

from rwojax.core import random_keys, trees
from rwojax.core.arrays import Array, Namespace
from rwojax.networks import vision
from rwojax.networks.actor import Actor
from rwojax.networks.layers import Layer, Params, as_weights
from rwojax.networks.lstm_sequence import UNROLLED_STEPS, lstm_sequence
from rwojax.networks.memories import lstm
from rwojax.networks.memories.registry import MEMORIES
from rwojax.networks.product import product

# For programs that run only briefly. XLA's older CPU code generator compiles in half the time.
LIGHT_USE = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}
RUN_ONCE = {"xla_backend_optimization_level": 0, **LIGHT_USE}


def head(inputs: int, outputs: int, bias: float = 0.0) -> Layer:
    """A layer whose outputs start close to `bias`."""
    return Layer(inputs, outputs, 1e-6 * inputs, bias)


def drawn_layers(key: jax.Array, layers: dict[str, Layer]) -> Params:
    """Return random weights for `layers`. A layer with no outputs is left out."""
    layers = {name: layer for name, layer in layers.items() if layer.outputs}
    # One draw serves all layers, since each separate draw would be compiled separately.
    sizes = [layer.inputs * layer.outputs for layer in layers.values()]
    draws = jax.nn.initializers.lecun_normal()(key, (1, sum(sizes)), jnp.float32)[0]
    params: Params = {}
    for (name, layer), size in zip(layers.items(), sizes, strict=True):
        kernel, draws = draws[:size].reshape(layer.inputs, -1), draws[size:]
        params[name] = {
            "kernel": kernel * math.sqrt(layer.gain / layer.inputs),
            "bias": jnp.full(layer.outputs, layer.bias, jnp.float32),
        }
    return params


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """The sizes of the dense network's parts. A size of 0 leaves that part out."""

    move_size: int
    encoder_size: int
    memory_size: int
    hidden_size: int
    memory: str = "lstm"
    cell: Any = None  # the user's own memory, which replaces `memory`
    choices: tuple[int, ...] = ()  # the number of options in each choice of a discrete move
    learned_noise: float = 0.0  # the starting size of the state-dependent noise
    has_critic: bool = False
    critic_state_size: int = 0  # of the true state, which a privileged critic reads
    belief_size: int = 0

    def init(self, key: jax.Array, inputs: Any) -> Params:
        """Return random weights. `inputs` is an example batch, which gives the input sizes."""
        params = drawn_layers(key, self._layers(inputs))
        if self.cell:
            params["cell"] = self.cell.init(jax.random.fold_in(key, 1))
        if isinstance(inputs, vision.VisionInput):  # the backdrop is saved, but never trained
            params["backdrop"] = inputs.picture.mean(axis=0, dtype=jnp.float32)
        return params

    def initial_memory(self, batch: tuple[int, ...]) -> Any:
        if self.cell:
            return self.cell.initial(jnp, batch)
        return (
            MEMORIES[self.memory].initial(jnp, self.memory_size, batch) if self.memory_size else ()
        )

    def init_once(self, seed: int, inputs: Any) -> Params:
        init = jax.jit(self.init, compiler_options=RUN_ONCE)
        return jax.device_get(init(random_keys.from_seed(seed), inputs))

    def _layers(self, inputs: Any) -> dict[str, Layer]:
        units = self.hidden_size
        if isinstance(inputs, vision.VisionInput):
            layers = vision.layers(inputs, self.encoder_size)
            width = self.encoder_size + inputs.move.shape[-1]
        else:
            layers = {"encoder": Layer(inputs.shape[-1], self.encoder_size)}
            width = self.encoder_size or inputs.shape[-1]
        if self.memory_size and not self.cell:
            layers |= MEMORIES[self.memory].layers(width, self.memory_size)
        width = self.memory_size or width
        layers |= {"actor": Layer(width, units), "mean": head(units, self.move_size)}
        layers["belief_out"] = head(width, self.belief_size)
        if self.learned_noise:
            layers["log_std"] = head(units, self.move_size, math.log(self.learned_noise))
        if self.critic_state_size:
            layers["critic_state"] = Layer(self.critic_state_size, units)
            width = self.memory_size + units
        if self.has_critic:
            layers |= {"critic": Layer(width, units), "critic_out": head(units, 1)}
        return layers


class ActorCritic(Actor):
    """The actor with its training heads. Only `value` is ever given the true state.

    `accelerated` chooses the loops that take fewer kernel launches.
    """

    def __init__(
        self,
        params: Params,
        accelerated: bool = False,
        choices: tuple[int, ...] = (),
        cell: Any = None,
    ) -> None:
        weights = as_weights(params)
        if "backdrop" in weights:
            weights["backdrop"] = jax.lax.stop_gradient(weights["backdrop"])
        super().__init__(jnp, weights, choices, cell)
        self._accelerated = accelerated

    def product(self, inputs: jax.Array, kernel: jax.Array) -> jax.Array:
        return product(inputs, kernel)

    def unroll(self, memory: Any, inputs: Any, done: jax.Array) -> jax.Array:
        """Return hidden states [T, N, H] for `inputs` [T, N, F]. Memory resets after `done`."""
        encoded = self.encode(inputs)
        if not self.memory_size:
            return encoded
        if self.memory_kind is lstm:
            gates = self.weights["gates.kernel"], self.weights["gates.bias"]
            return lstm_sequence(*gates, memory, encoded, done, self._accelerated)

        def step(memory: Any, row: tuple) -> tuple[Any, jax.Array]:
            memory, hidden = self.remember(memory, row[0])
            return trees.where(jnp, row[1], self.initial_memory(row[1].shape), memory), hidden

        steps = UNROLLED_STEPS if self._accelerated else 1
        return jax.lax.scan(step, memory, (encoded, done), unroll=steps)[1]

    def value(self, hidden: jax.Array, state: jax.Array) -> jax.Array:
        """The discounted mean [...] of coming rewards, from `hidden` and the scaled `state`."""
        if self.has("critic_state"):
            seen = jnp.tanh(self.dense("critic_state", state))
            hidden = jnp.concatenate([hidden, seen], axis=-1) if self.memory_size else seen
        return self.dense("critic_out", jnp.tanh(self.dense("critic", hidden)))[..., 0]

    def belief(self, hidden: jax.Array) -> jax.Array:
        """The estimate [..., B] of the true state, which only a training loss reads."""
        return self.dense("belief_out", hidden)


def cleared(xp: Namespace, rows: Any, chosen: Array) -> Any:
    """Zero the `chosen` [N] rows in a tree of arrays [N] or [N, K], as at an episode's start."""
    return jax.tree.map(
        lambda array: xp.where(chosen[:, None] if array.ndim > 1 else chosen, 0, array), rows
    )

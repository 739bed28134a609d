"""Adapters that give a user's own memory or network the interface of the built-in ones.

The user's weights are stored in a policy under the prefix `cell.` or `network.`. Only JAX can run
them.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.core import random_keys
from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError
from rwojax.core.jax_rules import usual_rules
from rwojax.networks.actor import Actor
from rwojax.networks.layers import Weights


class _Own:
    """The base of both adapters. `name` identifies the user's object in messages."""

    setting: str
    prefix: str
    given: Any  # the user's object

    def __init__(self, name: str, init: Callable[[jax.Array], Any], memory: Any) -> None:
        """`memory` is the memory [1, ...] of one environment at an episode's start."""
        self.name, self.init = name, init
        self._params = jax.eval_shape(init, random_keys.from_seed(0))
        first, self._memory_structure = jax.tree.flatten(jax.device_get(memory))
        if any(np.shape(leaf)[:1] != (1,) for leaf in first):
            raise InputError(
                f"Each array of the {self.setting}'s first memory must start with the axis of the "
                f"environments. For one environment, {name} gives {list(map(np.shape, first))}."
            )
        self._first = [np.asarray(leaf)[0] for leaf in first]

    def named(self, params: Any) -> dict[str, Any]:
        """Flatten `params`, or their shapes, to the names that a policy's weights have."""
        leaves = jax.tree.leaves_with_path({self.prefix: params})
        return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: leaf.shape for name, leaf in self.named(self._params).items()}

    def params_in(self, weights: Weights) -> Any:
        return jax.tree.unflatten(jax.tree.structure(self._params), map(weights.get, self.shapes))

    def first_memory(self, xp: Namespace, batch: tuple[int, ...]) -> tuple[Array, ...]:
        """Return the initial memory as a plain tuple, which code without JAX can iterate over."""
        return tuple(xp.broadcast_to(leaf, batch + leaf.shape) for leaf in self._first)

    def stepped(self, step: Callable, memory: tuple, inputs: Array) -> tuple[tuple, Array]:
        """Apply `step`, which takes exactly one batch axis, to `inputs` [..., F] with any."""
        batch = inputs.shape[:-1]
        rows = [leaf.reshape(-1, *leaf.shape[len(batch) :]) for leaf in (inputs, *memory)]
        after, hidden = step(jax.tree.unflatten(self._memory_structure, rows[1:]), rows[0])
        leaves = [
            leaf.reshape(batch + leaf.shape[1:]) for leaf in (hidden, *jax.tree.leaves(after))
        ]
        return tuple(leaves[1:]), leaves[0]

    @staticmethod
    def unrolled(actor: Any, inputs: Array) -> Array:
        """Return the hidden states [T, H] of one episode with `inputs` [T, F]."""
        return jax.lax.scan(actor.step, actor.initial_memory(), inputs)[1]

    @staticmethod
    def for_numpy(function: Callable) -> Callable:
        """`function(xp, ...)`, compiled by JAX, from NumPy arrays to NumPy arrays."""
        compiled = jax.jit(functools.partial(function, jnp))

        def call(*arguments: Any) -> Any:
            with jax.default_matmul_precision("highest"), usual_rules():
                return jax.device_get(compiled(*arguments))

        return call


class CellState(NamedTuple):
    carry: tuple[Array, ...]
    output: Array  # [..., H]


class OwnMemory(_Own):
    """A Flax RNN cell, from Linen or NNX, whose input has `width` numbers at each step."""

    setting, prefix = "memory", "cell"

    @usual_rules()
    def __init__(self, name: str, cell: Any, width: int) -> None:
        example = np.zeros((1, width), np.float32)
        carry, init, self._apply = (_of_linen if hasattr(cell, "apply") else _of_nnx)(cell, example)
        super().__init__(name, init, carry)
        results = jax.eval_shape(self._apply, self._params, carry, example)
        check_step(f"The memory {name}", carry, results)
        self.size = results[1].shape[-1]

    def initial(self, xp: Namespace, batch: tuple[int, ...]) -> CellState:
        return CellState(self.first_memory(xp, batch), xp.zeros((*batch, self.size), xp.float32))

    def step(self, weights: Weights, state: CellState, inputs: Array) -> CellState:
        apply = functools.partial(self._apply, self.params_in(weights))
        return CellState(*self.stepped(apply, state.carry, inputs))

    def actor(self, xp: Namespace, weights: Weights, choices: tuple[int, ...]) -> Actor:
        return Actor(xp, weights, choices, self)


def _of_linen(cell: Any, example: np.ndarray) -> tuple[Any, Callable, Callable]:
    carry = cell.initialize_carry(random_keys.from_seed(0), example.shape)

    def init(key: jax.Array) -> Any:
        variables = dict(cell.init(key, carry, example))
        if others := sorted(variables.keys() - {"params"}):
            raise InputError(f"A memory may have weights and a carry, but no {others[0]!r}.")
        return variables.get("params", {})

    return carry, init, lambda params, carry, inputs: cell.apply({"params": params}, carry, inputs)


def _of_nnx(cell: Any, example: np.ndarray) -> tuple[Any, Callable, Callable]:
    """An NNX cell comes with its initial weights, so they are the same for every seed."""
    from flax import nnx  # slow to import, but the cell's maker has already imported it

    parts: Any = nnx.split(cell, nnx.Param, ...)
    graph, weights, rest = parts

    def apply(params: Any, carry: Any, inputs: jax.Array) -> Any:
        return nnx.merge(graph, params, rest, copy=True)(carry, inputs)

    carry = cell.initialize_carry(example.shape, nnx.Rngs(0))
    return carry, lambda _: nnx.to_pure_dict(weights), apply


def check_step(what: str, memory: Any, results: Any) -> None:
    """Check the shapes of the `results` that a step gave for one environment's `memory`."""
    if not isinstance(results, tuple | list) or len(results) != 2:
        raise InputError(f"{what} must return two values: the next memory, and its output.")

    def described(tree: Any) -> Any:
        return jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", tree)

    if (after := described(results[0])) != (before := described(memory)):
        raise InputError(f"{what} starts with the carry {before}, but a step returns {after}.")
    shape: Any = getattr(results[1], "shape", ())
    if len(shape) != 2 or shape[0] != 1 or not shape[1] or results[1].dtype != np.float32:
        raise InputError(
            f"{what} must give float32 outputs [N, H] for inputs [N, F]. "
            f"For N = 1 it gives {described(results[1])}."
        )


class OwnNetwork(_Own):
    """A user's `rl.Network`. `inputs` [F] and `state` [O] are examples for its `init`."""

    setting = prefix = "network"

    def __init__(self, name: str, network: Any, inputs: np.ndarray, state: np.ndarray) -> None:
        self.network, memory = network, network.initial_memory((1,))
        super().__init__(name, lambda key: network.init(key, inputs, state), memory)
        results = jax.eval_shape(network.step, self._params, memory, inputs[None])
        check_step(f"The step of the network {name}", memory, results)
        self.size = results[1].shape[-1]

    def actor(self, xp: Namespace, weights: Weights, choices: tuple[int, ...]) -> "_NetworkActor":
        return _NetworkActor(self, xp, weights)


class _NetworkActor(NamedTuple):
    """The part of an `Actor` that a policy calls."""

    own: OwnNetwork
    xp: Namespace
    weights: Weights

    def initial_memory(self, batch: tuple[int, ...] = ()) -> tuple:
        return self.own.first_memory(self.xp, batch)

    def step(self, memory: tuple, inputs: Array) -> tuple[tuple, Array]:
        step = functools.partial(self.own.network.step, self.own.params_in(self.weights))
        return self.own.stepped(step, memory, inputs)

    def distribution(self, hidden: Array) -> Any:
        return self.own.network.distribution(self.own.params_in(self.weights), hidden)

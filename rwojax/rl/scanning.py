"""Loops that suit the hardware: few kernel launches on a GPU, and a warm cache on a CPU."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.networks.lstm_sequence import UNROLLED_STEPS
from rwojax.rl.types import Layout, Network
from rwojax.rl.wrappers import where

# On a CPU, a minibatch of over `_WHOLE_STEPS` steps is cut into pieces of up to `_PIECE_STEPS`.
_WHOLE_STEPS, _PIECE_STEPS = 4096, 1024


def scanned_unroll(network: Network, layout: Layout) -> Callable:
    """Return the default `unroll`, which scans `network.step` and resets the memory at `done`."""

    def unroll(params: Any, memory: Any, inputs: Any, done: jax.Array) -> jax.Array:
        def step(memory: Any, row: tuple) -> tuple[Any, jax.Array]:
            memory, hidden = network.step(params, memory, row[0])
            return where(row[1], network.initial_memory(row[1].shape), memory), hidden

        steps = UNROLLED_STEPS if layout.accelerated else 1
        return jax.lax.scan(step, memory, (inputs, done), unroll=steps)[1]

    return unroll


def mean_in_pieces(gradient: Callable, envs: jax.Array, steps: int, layout: Layout) -> Any:
    """Return `gradient(envs)`. A CPU computes it in equal pieces, whose activations stay in cache.

    Every term of a loss is a mean, so the mean over the pieces is the whole minibatch's gradient.
    """
    pieces = 1 if layout.accelerated else _piece_count(len(envs), steps)
    if pieces == 1:
        return gradient(envs)
    by_piece = jax.lax.map(gradient, envs.reshape(pieces, -1))
    return jax.tree.map(lambda leaf: leaf.mean(axis=0), by_piece)


def _piece_count(envs: int, steps: int) -> int:
    if envs * steps <= _WHOLE_STEPS:
        return 1
    fitting = [size for size in range(1, _PIECE_STEPS // steps + 1) if envs % size == 0]
    # Tiny pieces would lose more in overhead than they gain.
    return envs // fitting[-1] if fitting and 4 * fitting[-1] * steps >= _PIECE_STEPS else 1


def packed_scan(
    step: Callable, carry: Any, rows: Any = None, length: int | None = None
) -> tuple[Any, Any]:
    """`jax.lax.scan`, where the carry and a step's outputs are trees of arrays [N, ...].

    At every step, a GPU launches a kernel for each array that a loop carries or stores, however
    small. So this loop packs its carry into one array for each dtype, and its outputs likewise.
    """
    like: dict[str, Any] = {}

    def packed_step(packs: dict, row: Any) -> tuple[dict, dict]:
        after, outputs = step(_unpacked(packs, carry), row)
        leaves, like["structure"] = jax.tree.flatten(outputs)
        # An array that occurs twice among the outputs is stored once.
        distinct = list({id(leaf): leaf for leaf in leaves}.values())
        like["places"] = [list(map(id, distinct)).index(id(leaf)) for leaf in leaves]
        like["shapes"] = jax.eval_shape(lambda: distinct)
        return _packed(after), _packed(distinct)

    packs, stored = jax.lax.scan(packed_step, _packed(carry), rows, length)
    distinct = jax.vmap(lambda row: _unpacked(row, like["shapes"]))(stored) if stored else []
    outputs = like["structure"].unflatten(distinct[place] for place in like["places"])
    return _unpacked(packs, carry), outputs


def _packed(tree: Any) -> dict[str, jax.Array]:
    """Return one array [N, K] for each dtype, which joins all of `tree`'s arrays of that dtype."""
    parts: dict[str, list[jax.Array]] = {}
    for leaf in jax.tree.leaves(tree):
        columns = leaf.reshape(len(leaf), _width(leaf)).astype(_stored_type(leaf))
        parts.setdefault(columns.dtype.name, []).append(columns)
    return {kind: jnp.concatenate(arrays, axis=1) for kind, arrays in parts.items()}


def _unpacked(packs: dict[str, jax.Array], like: Any) -> Any:
    used = dict.fromkeys(packs, 0)

    def take(leaf: Any) -> jax.Array:
        kind = _stored_type(leaf).name
        start, used[kind] = used[kind], used[kind] + _width(leaf)
        return packs[kind][:, start : used[kind]].reshape(leaf.shape).astype(leaf.dtype)

    return jax.tree.map(take, like)


def _width(leaf: Any) -> int:
    return math.prod(leaf.shape[1:])


def _stored_type(leaf: Any) -> np.dtype:
    """The dtype in which `leaf` is packed. Booleans are packed with the int32 arrays."""
    return np.dtype(np.int32) if leaf.dtype == bool else leaf.dtype

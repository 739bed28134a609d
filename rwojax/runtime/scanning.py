"""A scan over a batch of environments, shaped for few kernel launches."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def packed_scan(
    step: Callable, carry: Any, rows: Any = None, length: int | None = None
) -> tuple[Any, Any]:
    """`jax.lax.scan`, where the carry and a step's outputs are trees of arrays [N, ...].

    A GPU launches a kernel a step for each array that a loop carries or stores, however small. So
    here the loop carries one array of each type, and stores one.
    """
    output_shapes = []

    def packed_step(packs: dict, row: Any) -> tuple[dict, dict]:
        after, outputs = step(_unpacked(packs, carry), row)
        output_shapes.append(jax.eval_shape(lambda: outputs))
        return _packed(after), _packed(outputs)

    packs, stored = jax.lax.scan(packed_step, _packed(carry), rows, length)
    outputs = jax.vmap(lambda row: _unpacked(row, output_shapes[0]))(stored) if stored else None
    return _unpacked(packs, carry), outputs


def _packed(tree: Any) -> dict[str, jax.Array]:
    """For each type, one array [N, K] with the numbers of all of `tree`'s arrays of that type."""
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
    """Flags travel with the integers."""
    return np.dtype(np.int32) if leaf.dtype == bool else leaf.dtype

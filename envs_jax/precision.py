"""Our environments are 32-bit, also where JAX has 64-bit numbers on."""

from typing import Any

import jax
import jax.numpy as jnp

_NARROWER = {"float64": jnp.float32, "int64": jnp.int32}


def narrowed(tree: Any) -> Any:
    """`tree` as JAX arrays, none of them of 64 bits."""
    arrays = jax.tree.map(jnp.asarray, tree)
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, _NARROWER.get(leaf.dtype.name)), arrays)

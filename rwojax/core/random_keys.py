"""Random keys that are Threefry's, whichever generator the caller has made JAX's default.

Each environment has a key of its own, so that its draws do not depend on the devices. Under `vmap`,
`rbg` draws a whole batch from its first key, which would undo that.

States and checkpoints hold a key as plain numbers [..., 2], which `typed` makes usable.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_GENERATOR = "threefry2x32"


def from_seed(seed: Any) -> jax.Array:
    return jax.random.key(seed, impl=_GENERATOR)


def is_typed(array: Any) -> bool:
    return jnp.issubdtype(array.dtype, jax.dtypes.prng_key)


def typed(keys: Any) -> jax.Array:
    """Keys [...] from their numbers [..., 2]. Keys that are typed already stay as they are."""
    return keys if is_typed(keys) else jax.random.wrap_key_data(keys, impl=_GENERATOR)


def drawn(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """The numbers [*shape, 2] of new keys."""
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)

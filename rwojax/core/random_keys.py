"""Random keys that always use Threefry, whichever generator the caller has made JAX's default.

Each environment has its own key, so that its draws do not depend on the number of devices. The
`rbg` generator would break this, because under `vmap` it draws a whole batch from the first key.

States and checkpoints store a key as plain numbers [..., 2]. `typed` turns them back into a key.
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
    """Return new keys as plain numbers [*shape, 2]."""
    return rng.integers(2**32, size=(*shape, 2), dtype=np.uint32)

"""Names for code that runs on NumPy and on JAX alike, whichever it is given as `xp`."""

from types import ModuleType
from typing import Any, TypeAlias

Array: TypeAlias = Any  # a NumPy or JAX array, or a number
Namespace: TypeAlias = ModuleType  # `numpy` or `jax.numpy`

"""Type names for code that runs on NumPy and on `jax.numpy` alike."""

from types import ModuleType
from typing import Any, TypeAlias

Namespace: TypeAlias = ModuleType
"""`numpy` or `jax.numpy`, passed as the first argument `xp`."""

Array: TypeAlias = Any
"""An array or scalar of that namespace."""

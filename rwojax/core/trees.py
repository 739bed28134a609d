"""Nested tuples of arrays, for code that must run without JAX."""

from collections.abc import Iterator
from typing import Any

from rwojax.core.arrays import Array, Namespace


def leaves(tree: Any) -> list[Array]:
    return [leaf for part in tree for leaf in leaves(part)] if isinstance(tree, tuple) else [tree]


def named_leaves(tree: Any, name: str) -> dict[str, Array]:
    """The leaves of nested named tuples in their order, each under its dotted path."""
    if not isinstance(tree, tuple):
        return {name: tree}
    parts = (named_leaves(getattr(tree, key), f"{name}.{key}") for key in tree._fields)  # type: ignore[attr-defined]
    return {path: leaf for part in parts for path, leaf in part.items()}


def rebuilt(like: Any, arrays: Iterator[Array]) -> Any:
    """A tree shaped as `like`, whose leaves are the next of `arrays`."""
    if not isinstance(like, tuple):
        return next(arrays)
    return getattr(like, "_make", tuple)([rebuilt(part, arrays) for part in like])


def where(xp: Namespace, mask: Array, chosen: Any, other: Any) -> Any:
    """`chosen` where `mask` [...] holds, and `other` elsewhere. Leaves start with [...]."""

    def select(first: Array, second: Array) -> Array:
        if first is None:
            return None
        shape = mask.shape + (1,) * (xp.ndim(first) - mask.ndim)
        return xp.where(xp.reshape(mask, shape), first, second)

    return rebuilt(other, map(select, leaves(chosen), leaves(other)))

"""One-sided SOAP (Vyas et al., 2024): Adam in the eigenbasis of each kernel's input side.

A reward and its features are strongly correlated, and the signal lies in their small differences.
Adam scales each input separately, so it is slow to find those differences. In the eigenbasis, each
difference has its own scale.

The basis follows the eigenvectors by small rotations, which need only matrix products. A GPU's
eigensolver hides many kernel launches in one call, and its eigenvectors can jump with the rounding.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

MAX_INPUTS = 1024  # a kernel with more inputs gets plain Adam, since its basis would cost too much

_LEAST_VARIANCE = 1e-7  # as a share of the total variance; float32 cannot resolve less
# Two variances get a full rotation only if their gap is well above this share of their sum.
_LEAST_GAP = 0.1


class SoapState(NamedTuple):
    """Trees like the parameters. `gram` and `basis` hold None for an array that gets plain Adam."""

    count: jax.Array  # type: ignore[assignment]
    mu: Any  # [..., I, O], not rotated, so that it outlives a change of basis
    nu: Any  # [..., I, O], in the basis
    gram: Any  # [..., I, I]: the running mean of G·Gᵀ
    basis: Any  # [..., I, I]: orthonormal columns, close to the eigenvectors of `gram`


def scale_by_soap(
    b1: float = 0.9,
    b2: float = 0.99,
    eps: float = 1e-7,
    gram_decay: float = 0.95,
    rotations: int = 1,
) -> optax.GradientTransformation:
    """A replacement for `optax.scale_by_adam`. A kernel is [I, O], or a stack [..., I, O].

    Each step applies `rotations` rotations to the basis. If that is 0, the caller must update the
    basis, with `refreshed` or `solved`.
    """

    def init(params: Any) -> SoapState:
        basis = jax.tree.map(_identity, params)
        zeros = optax.tree.zeros_like
        return SoapState(jnp.int32(0), zeros(params), zeros(params), zeros(basis), basis)

    def update(grads: Any, state: SoapState, params: Any = None) -> tuple[Any, SoapState]:
        def accumulate(grad: jax.Array, gram: jax.Array | None) -> jax.Array | None:
            return None if gram is None else gram_decay * gram + (1 - gram_decay) * (grad @ grad.mT)

        state = state._replace(gram=jax.tree.map(accumulate, grads, state.gram))
        state = refreshed(state, rotations) if rotations else state
        count = state.count + 1
        mu = optax.tree.update_moment(grads, state.mu, b1, 1)
        nu = optax.tree.update_moment(jax.tree.map(_into, grads, state.basis), state.nu, b2, 2)

        def direction(mu: jax.Array, nu: jax.Array, basis: jax.Array | None) -> jax.Array:
            first, second = (1 - jnp.float32(decay) ** count for decay in (b1, b2))
            adam = _into(mu, basis) / first / (jnp.sqrt(nu / second) + eps)
            return adam if basis is None else basis @ adam

        directions = jax.tree.map(direction, mu, nu, state.basis)
        return directions, state._replace(count=count, mu=mu, nu=nu)

    return optax.GradientTransformation(init, update)


def refreshed(state: SoapState, rotations: int, together: bool = False) -> SoapState:
    """Return `state` with its basis rotated towards the eigenvectors.

    From the identity, about 30 `rotations` are enough. `together` rotates all bases as one padded
    stack, which takes fewer kernel launches but more arithmetic.
    """

    def follow(gram: jax.Array, basis: jax.Array) -> jax.Array:
        gram /= jnp.trace(gram, axis1=-2, axis2=-1)[..., None, None] + 1e-30
        return jax.lax.fori_loop(0, rotations, lambda _, basis: _rotated(gram, basis), basis)

    if not together:
        return _with_basis(state, jax.tree.map(follow, state.gram, state.basis))
    stack = follow(_as_one_stack(state.gram), _as_one_stack(state.basis))
    return _with_basis(state, _unstacked(stack, state.basis))


def _as_one_stack(matrices: Any) -> jax.Array:
    """Stack a tree of square `matrices` [..., I, I]. No rotation mixes in the zero padding."""
    stacks = [each.reshape(-1, *each.shape[-2:]) for each in jax.tree.leaves(matrices)]
    size = max(each.shape[-1] for each in stacks)

    def padded(stack: jax.Array) -> jax.Array:
        margin = 0, size - stack.shape[-1]
        return jnp.pad(stack, ((0, 0), margin, margin))

    return jnp.concatenate([padded(stack) for stack in stacks])


def _unstacked(stack: jax.Array, like: Any) -> Any:
    leaves, structure = jax.tree.flatten(like)
    ends = np.cumsum([math.prod(leaf.shape[:-2]) for leaf in leaves])
    parts = zip(jnp.split(stack, ends[:-1]), leaves, strict=True)
    return jax.tree.unflatten(
        structure,
        [part[:, : leaf.shape[-1], : leaf.shape[-1]].reshape(leaf.shape) for part, leaf in parts],
    )


def solved(state: SoapState) -> SoapState:
    """Return `state` with the exact eigenvectors. In a wide layer they cost less than rotations."""

    def eigenvectors(gram: jax.Array) -> jax.Array:
        trace = jnp.trace(gram, axis1=-2, axis2=-1)[..., None, None]
        ridge = _LEAST_VARIANCE * jnp.eye(gram.shape[-1], dtype=gram.dtype)
        return jnp.linalg.eigh(gram / (trace + 1e-30) + ridge)[1]

    return _with_basis(state, jax.tree.map(eigenvectors, state.gram))


def _with_basis(state: SoapState, basis: Any) -> SoapState:
    def carried_over(nu: jax.Array, old: jax.Array | None, new: jax.Array) -> jax.Array:
        """The variance along a new basis vector is a mix of the variances along the old ones."""
        return nu if old is None else (new.mT @ old) ** 2 @ nu

    return state._replace(basis=basis, nu=jax.tree.map(carried_over, state.nu, state.basis, basis))


def _rotated(gram: jax.Array, basis: jax.Array) -> jax.Array:
    """Apply a Jacobi rotation to all pairs of columns at once. `gram` [..., I, I] has trace 1."""
    covariance = basis.mT @ gram @ basis
    variance = jnp.abs(jnp.diagonal(covariance, axis1=-2, axis2=-1)) + _LEAST_VARIANCE
    shared = (covariance + covariance.mT) / 2
    gap = variance[..., None, :] - variance[..., None]
    total = variance[..., None, :] + variance[..., None]
    # A pair's angle is about shared / gap. The rest of the divisor keeps it small and continuous.
    angles = shared * gap / (gap**2 + shared**2 + (_LEAST_GAP * total) ** 2)
    # Rotations that share a column interfere, so each column turns by at most a radian.
    slowing = jnp.maximum(jnp.abs(angles @ angles).sum(axis=-1), 1.0) ** -0.25
    angles *= slowing[..., None] * slowing[..., None, :]
    basis += basis @ (angles + angles @ angles / 2)  # exp(angles), to second order
    return 1.5 * basis - 0.5 * basis @ (basis.mT @ basis)  # Newton-Schulz: orthonormal again


def _identity(leaf: jax.Array) -> jax.Array | None:
    if leaf.ndim < 2 or (inputs := leaf.shape[-2]) > MAX_INPUTS:
        return None
    return jnp.broadcast_to(jnp.eye(inputs, dtype=leaf.dtype), (*leaf.shape[:-1], inputs))


def _into(array: jax.Array, basis: jax.Array | None) -> jax.Array:
    return array if basis is None else basis.mT @ array

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rwojax.rl import soap
from rwojax.rl.learner import Learner
from rwojax.rl.optimisers import soap_on_layers
from rwojax.rl.types import Layout

SIZE = 16


def mixing(rng, scales):
    """A matrix that turns independent numbers into correlated ones, with these principal scales."""
    return np.float32(np.linalg.qr(rng.normal(size=(SIZE, SIZE)))[0] * scales).T


def test_it_beats_adam_on_badly_conditioned_least_squares():
    rng = np.random.default_rng(0)
    hidden = np.float32(rng.normal(size=(256, SIZE)))
    inputs = hidden @ mixing(rng, np.logspace(0, -1.5, SIZE))
    targets = inputs @ np.float32(rng.normal(size=(SIZE, SIZE)))
    assert np.linalg.cond(inputs.T @ inputs) > 900

    def loss(kernel):
        return ((inputs @ kernel - targets) ** 2).mean()

    def best_loss(scaling):
        def fit(rate):
            def step(carry, share):
                direction, state = scaling.update(jax.grad(loss)(carry[0]), carry[1])
                return (carry[0] - rate * share * direction, state), None

            start = jnp.zeros((SIZE, SIZE))
            return loss(
                jax.lax.scan(step, (start, scaling.init(start)), np.linspace(1, 0, 400))[0][0]
            )

        return jax.jit(jax.vmap(fit))(jnp.array([0.03, 0.1, 0.3, 1.0, 3.0])).min()

    assert best_loss(soap.scale_by_soap()) < best_loss(optax.scale_by_adam(b2=0.99, eps=1e-7)) / 100


refreshed = jax.jit(soap.refreshed, static_argnums=1)


@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(0, 2.5), st.integers(0, SIZE), st.floats(-12, 12))
def test_the_basis_stays_orthonormal_and_decorrelates_any_gradients(seed, decades, rank, size):
    scales = np.logspace(0, -decades, SIZE) * (np.arange(SIZE) < rank) * 10**size
    factor = mixing(np.random.default_rng(seed), scales)
    state = soap.scale_by_soap().init(jnp.zeros((SIZE, 2)))
    state = refreshed(state._replace(gram=factor.T @ factor, nu=state.nu + 1), 100)
    np.testing.assert_allclose(state.basis.T @ state.basis, np.eye(SIZE), atol=1e-4)
    np.testing.assert_allclose(state.nu, 1, atol=1e-3)
    rotated = np.float64(factor) @ np.float64(state.basis)
    covariance = rotated.T @ rotated
    spread = np.sqrt(np.diag(covariance) + 1e-6 * np.trace(covariance) + 1e-300)
    assert np.abs(np.triu(covariance / spread / spread[:, None], 1)).max() < 0.1


def test_vectors_and_very_tall_kernels_get_plain_adam():
    rng = np.random.default_rng(0)
    shapes = {"bias": (3,), "tall": (soap.MAX_INPUTS + 1, 2)}
    grads = [{name: np.float32(rng.normal(size=shapes[name])) for name in shapes} for _ in range(3)]

    def last_direction(scaling):
        state = scaling.init(grads[0])
        for each in grads:
            direction, state = jax.jit(scaling.update)(each, state)
        return direction

    ours, adam = map(last_direction, (soap.scale_by_soap(), optax.scale_by_adam(b2=0.99, eps=1e-7)))
    for name in shapes:
        np.testing.assert_allclose(ours[name], adam[name], atol=1e-4)


def test_padding_the_layers_into_one_stack_changes_no_step():
    rng = np.random.default_rng(0)
    sizes = {"first": (3, 8), "second": (8, 2), "wide": (4, 70)}

    def layers():
        return {
            name: {"kernel": rng.normal(size=size), "bias": rng.normal(size=size[1])}
            for name, size in sizes.items()
        }

    grads = [layers() for _ in range(4)]

    def last_direction(stack_inputs, stacks):
        optimiser = soap_on_layers(4096, stack_inputs, Layout())
        state = optimiser.init(grads[0])
        assert len(state.basis) == stacks
        for each in grads:
            direction, state = jax.jit(optimiser.step)(
                each, Learner(None, refreshed(state, 1), 0), 1.0
            )
        return direction

    apart, stacked = last_direction(0, stacks=3), last_direction(160, stacks=2)
    assert jax.tree.map(np.shape, stacked) == jax.tree.map(np.shape, grads[0])
    for one, other in zip(jax.tree.leaves(apart), jax.tree.leaves(stacked), strict=True):
        assert other == pytest.approx(np.asarray(one), abs=1e-4)

"""The gradients that are written by hand, against automatic differentiation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rwojax.networks.lstm_sequence import lstm_sequence
from rwojax.networks.memories import lstm
from rwojax.networks.product import product


def assert_same_value_and_gradients(function, plain, *arguments):
    def with_gradients(function):
        total = jax.value_and_grad(lambda arguments: jnp.sin(3 * function(*arguments)).sum())
        return jax.tree.leaves(jax.jit(total)(arguments))

    for found, expected in zip(with_gradients(function), with_gradients(plain), strict=True):
        assert np.abs(expected).max() > 0.01
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [np.float32(rng.normal(0, 0.7, shape)) for shape in shapes]


@pytest.mark.parametrize("accelerated", [False, True])
def test_the_lstm_sequence_is_a_scan_of_the_lstm_update(accelerated):
    kernel, bias, cell, output, inputs = normal((8, 20), 20, (4, 5), (4, 5), (6, 4, 3))
    done = np.zeros((6, 4), bool)
    done[[0, 2, 3, 5], [0, 1, 1, 2]] = True

    def plain(kernel, bias, memory, inputs):
        def step(memory, row):
            memory = lstm.step(jnp, lambda _, joined: joined @ kernel + bias, memory, row[0])
            return jax.tree.map(lambda leaf: leaf * ~row[1][:, None], memory), memory.output

        return jax.lax.scan(step, memory, (inputs, done))[1]

    arguments = kernel, bias, lstm.State(cell, output), inputs
    assert_same_value_and_gradients(
        lambda *given: lstm_sequence(*given, done, accelerated), plain, *arguments
    )


@pytest.mark.parametrize("size", [2, 32])
def test_the_product_is_a_matrix_product(size):
    assert_same_value_and_gradients(product, jnp.matmul, *normal((3, 4, 5), (5, size)))

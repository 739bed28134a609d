"""The LSTM over a whole sequence, with its gradient written by hand.

It computes what a scan of `lstm.lstm_update` does. Automatic differentiation of that scan adds up
the kernel's gradient in a small product a step. Here the forward pass stores each step's slopes,
so that the backward loop only multiplies, and the kernel's gradient is one product after it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.networks.dense import kernel_gradient
from rwojax.networks.lstm import Memory


class _Slopes(NamedTuple):
    """One step's partial derivatives [N, H], each named `<result>_by_<cause>`."""

    cell_by_write: jax.Array
    cell_by_keep: jax.Array
    cell_by_candidate: jax.Array
    cell_by_last_cell: jax.Array
    output_by_show: jax.Array
    output_by_cell: jax.Array


@jax.custom_vjp
def lstm_sequence(
    kernel: jax.Array, bias: jax.Array, memory: Memory, inputs: jax.Array, done: jax.Array
) -> jax.Array:
    """The outputs [T, N, H] for `inputs` [T, N, E], from `memory` [N, H].

    `kernel` [E + H, 4H] and `bias` [4H] make the gates from an input and the last output. The
    memory is cleared after each step that is `done` [T, N].
    """
    return _forward(kernel, bias, memory, inputs, done)[0]


def _forward(
    kernel: jax.Array, bias: jax.Array, memory: Memory, inputs: jax.Array, done: jax.Array
) -> tuple[jax.Array, tuple]:
    # sigmoid(x) is (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(bias) // 4)

    def step(memory: Memory, row: tuple) -> tuple[Memory, tuple]:
        inputs, done = row
        gates = jnp.concatenate([inputs, memory.output], axis=-1) @ kernel + bias
        write, keep, candidate, show = jnp.split(jnp.tanh(gates * halves), 4, axis=-1)
        write, keep, show = (1 + write) / 2, (1 + keep) / 2, (1 + show) / 2
        cell = keep * memory.cell + write * candidate
        squashed = jnp.tanh(cell)
        output = show * squashed
        slopes = _Slopes(
            cell_by_write=candidate * write * (1 - write),
            cell_by_keep=memory.cell * keep * (1 - keep),
            cell_by_candidate=write * (1 - candidate**2),
            cell_by_last_cell=keep,
            output_by_show=output * (1 - show),
            output_by_cell=show - output * squashed,
        )
        return Memory(jnp.where(done, 0.0, cell), jnp.where(done, 0.0, output)), (output, slopes)

    outputs, slopes = jax.lax.scan(step, memory, (inputs, done[..., None]))[1]
    return outputs, (kernel, memory.output, inputs, done[..., None], outputs, slopes)


def _backward(saved: tuple, d_outputs: jax.Array) -> tuple:
    kernel, first_output, inputs, done, outputs, slopes = saved
    to_inputs, to_output = jnp.split(kernel.T, [inputs.shape[-1]], axis=1)

    def step(d_memory: Memory, row: tuple) -> tuple[Memory, jax.Array]:
        d_output, done, slopes = row
        d_output += jnp.where(done, 0.0, d_memory.output)
        d_cell = jnp.where(done, 0.0, d_memory.cell) + d_output * slopes.output_by_cell
        by_gate = [
            d_cell * slopes.cell_by_write,
            d_cell * slopes.cell_by_keep,
            d_cell * slopes.cell_by_candidate,
            d_output * slopes.output_by_show,
        ]
        d_gates = jnp.concatenate(by_gate, axis=-1)
        return Memory(d_cell * slopes.cell_by_last_cell, d_gates @ to_output), d_gates

    nothing = Memory(jnp.zeros_like(first_output), jnp.zeros_like(first_output))
    d_memory, d_gates = jax.lax.scan(step, nothing, (d_outputs, done, slopes), reverse=True)
    d_gates = d_gates.reshape(-1, d_gates.shape[-1])
    last_outputs = jnp.concatenate([first_output[None], jnp.where(done, 0.0, outputs)[:-1]])
    # A column of ones makes the bias's gradient a row of the same product.
    joined = jnp.concatenate([inputs, last_outputs, jnp.ones(done.shape)], axis=-1)
    d_weights = kernel_gradient(joined.reshape(len(d_gates), -1), d_gates)
    d_inputs = (d_gates @ to_inputs).reshape(inputs.shape)
    return d_weights[:-1], d_weights[-1], d_memory, d_inputs, None


lstm_sequence.defvjp(_forward, _backward)

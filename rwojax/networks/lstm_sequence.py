"""The LSTM over a whole sequence, with its gradient written by hand.

The result equals a scan of `lstm.step`. Automatic differentiation of that scan accumulates the
kernel's gradient with one small product at each step. Here, the kernel's gradient is one large
product after the loop.

Every gate is a tanh, since sigmoid(x) is (1 + tanh(x / 2)) / 2.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from rwojax.networks.memories.lstm import State
from rwojax.networks.product import kernel_gradient

UNROLLED_STEPS = 16  # on an accelerator; more would take longer to compile than they save


@functools.partial(jax.custom_vjp, nondiff_argnums=(5,))
def lstm_sequence(
    kernel: jax.Array,
    bias: jax.Array,
    memory: State,
    inputs: jax.Array,
    done: jax.Array,
    accelerated: bool = False,
) -> jax.Array:
    """The outputs [T, N, H] for `inputs` [T, N, E], from `memory` [N, H].

    `kernel` [E + H, 4H] and `bias` [4H] make the gates from an input and the last output. The
    memory is cleared after each step that is `done` [T, N]. `accelerated` takes fewer launches.
    """
    return _forward(kernel, bias, memory, inputs, done, accelerated)[0]


def _advanced(memory: State, gates: jax.Array, going_on: jax.Array) -> tuple[State, jax.Array]:
    """Return the memory after `gates` [..., 4H], zeroed unless `going_on`, and tanh(cell)."""
    input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, axis=-1)
    cell = (1 + forget_gate) / 2 * memory.cell + (1 + input_gate) / 2 * candidate
    squashed = jnp.tanh(cell)
    return State(going_on * cell, going_on * (1 + output_gate) / 2 * squashed), squashed


def _steps_on_cpu(
    kernel: jax.Array, bias: jax.Array, memory: State, inputs: jax.Array, going_on: jax.Array
) -> tuple[jax.Array, ...]:
    """Return each step's gates [T, N, 4H], the cell before it, and tanh of the cell after it."""

    def step(before: State, row: tuple) -> tuple[State, tuple]:
        gates = jnp.tanh(jnp.concatenate([row[0], before.output], axis=-1) @ kernel + bias)
        after, squashed = _advanced(before, gates, row[1])
        return after, (gates, before.cell, squashed)

    return jax.lax.scan(step, memory, (inputs, going_on))[1]


def _steps_on_accelerator(
    kernel: jax.Array, bias: jax.Array, memory: State, inputs: jax.Array, going_on: jax.Array
) -> tuple[jax.Array, ...]:
    """Like `_steps_on_cpu`, but each step launches only one product and one other kernel.

    All other work is done outside the loop, for all steps at once.
    """
    from_input, from_output = jnp.split(kernel, [inputs.shape[-1]])
    driven = inputs @ from_input + bias

    def step(before: State, row: tuple) -> tuple[State, tuple]:
        recurrent = before.output @ from_output
        return _advanced(before, jnp.tanh(row[0] + recurrent), row[1])[0], (recurrent, before.cell)

    stored = jax.lax.scan(step, memory, (driven, going_on), unroll=UNROLLED_STEPS)[1]
    recurrent, last_cell = jax.lax.optimization_barrier(stored)  # or XLA moves work into the loop
    gates = jnp.tanh(driven + recurrent)
    return gates, last_cell, _advanced(State(last_cell, None), gates, going_on)[1]


def _forward(
    kernel: jax.Array,
    bias: jax.Array,
    memory: State,
    inputs: jax.Array,
    done: jax.Array,
    accelerated: bool,
) -> tuple[jax.Array, tuple]:
    halves = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(bias) // 4)
    going_on = 1 - done[..., None].astype(kernel.dtype)
    run = _steps_on_accelerator if accelerated else _steps_on_cpu
    gates, _, squashed = steps = run(kernel * halves, bias * halves, memory, inputs, going_on)
    outputs = (1 + jnp.split(gates, 4, axis=-1)[3]) / 2 * squashed
    return outputs, (kernel, memory.output, inputs, going_on, outputs, steps)


def _backward(accelerated: bool, saved: tuple, d_outputs: jax.Array) -> tuple:
    kernel, first_output, inputs, going_on, outputs, steps = saved
    to_inputs, to_output = jnp.split(kernel.T, [inputs.shape[-1]], axis=1)

    def step(d_memory: State, row: tuple) -> tuple[State, jax.Array]:
        d_output, going_on, (gates, last_cell, squashed) = row
        input_gate, forget_gate, candidate, output_gate = jnp.split(gates, 4, axis=-1)
        d_output += going_on * d_memory.output
        d_cell = going_on * d_memory.cell + d_output * (1 + output_gate) / 2 * (1 - squashed**2)
        by_gate = [
            d_cell * candidate / 4,
            d_cell * last_cell / 4,
            d_cell * (1 + input_gate) / 2,
            d_output * squashed / 4,
        ]
        d_gates = jnp.concatenate(by_gate, axis=-1) * (1 - gates**2)
        return State(d_cell * (1 + forget_gate) / 2, d_gates @ to_output), d_gates

    nothing = State(jnp.zeros_like(first_output), jnp.zeros_like(first_output))
    rows, unroll = (d_outputs, going_on, steps), UNROLLED_STEPS if accelerated else 1
    d_memory, d_gates = jax.lax.scan(step, nothing, rows, reverse=True, unroll=unroll)
    d_gates = d_gates.reshape(-1, d_gates.shape[-1])
    last_outputs = jnp.concatenate([first_output[None], (going_on * outputs)[:-1]])
    # A column of ones makes the bias's gradient a row of the same product.
    joined = jnp.concatenate([inputs, last_outputs, jnp.ones_like(going_on)], axis=-1)
    d_weights = kernel_gradient(joined.reshape(len(d_gates), -1), d_gates)
    d_inputs = (d_gates @ to_inputs).reshape(inputs.shape)
    return d_weights[:-1], d_weights[-1], d_memory, d_inputs, None


lstm_sequence.defvjp(_forward, _backward)

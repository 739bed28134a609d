"""The LSTM's update, for training in JAX and inference in NumPy alike."""

from typing import NamedTuple

from envs_jax.arrays import Array, Namespace


class Memory(NamedTuple):
    cell: Array  # [..., H]
    output: Array

    @staticmethod
    def blank(xp: Namespace, size: int, batch: tuple[int, ...] = ()) -> "Memory":
        return Memory(xp.zeros((*batch, size), xp.float32), xp.zeros((*batch, size), xp.float32))


def lstm_update(xp: Namespace, memory: Memory, gates: Array) -> Memory:
    """Apply `gates` [..., 4H]: the input, forget, candidate and output pre-activations."""

    def sigmoid(value: Array) -> Array:
        return (1 + xp.tanh(value / 2)) / 2  # this form cannot overflow

    write, keep, candidate, show = xp.split(gates, 4, axis=-1)
    cell = sigmoid(keep) * memory.cell + sigmoid(write) * xp.tanh(candidate)
    return Memory(cell, sigmoid(show) * xp.tanh(cell))

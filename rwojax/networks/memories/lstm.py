"""The LSTM. `networks.lstm_sequence` is its faster form for training."""

from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.layers import Dense, Layer, sigmoid


class State(NamedTuple):
    cell: Array  # [..., H]
    output: Array


def layers(inputs: int, size: int) -> dict[str, Layer]:
    open_forget_gate = np.repeat([0, 1, 0, 0], size)
    return {"gates": Layer(inputs + size, 4 * size, bias=open_forget_gate)}


def initial(xp: Namespace, size: int, batch: tuple[int, ...] = ()) -> State:
    return State(xp.zeros((*batch, size), xp.float32), xp.zeros((*batch, size), xp.float32))


def step(xp: Namespace, dense: Dense, state: State, inputs: Array) -> State:
    gates = dense("gates", xp.concatenate([inputs, state.output], axis=-1))
    input_gate, forget_gate, candidate, output_gate = xp.split(gates, 4, axis=-1)
    cell = sigmoid(xp, forget_gate) * state.cell + sigmoid(xp, input_gate) * xp.tanh(candidate)
    return State(cell, sigmoid(xp, output_gate) * xp.tanh(cell))

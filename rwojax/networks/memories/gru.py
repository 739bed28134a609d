"""The gated recurrent unit (Cho et al., 2014)."""

from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.layers import Dense, Layer, sigmoid


class State(NamedTuple):
    output: Array  # [..., H]


def layers(inputs: int, size: int) -> dict[str, Layer]:
    keeps_at_first = np.repeat([0, 1], size)
    return {
        "gru_gates": Layer(inputs + size, 2 * size, bias=keeps_at_first),
        "gru_candidate": Layer(inputs + size, size),
    }


def initial(xp: Namespace, size: int, batch: tuple[int, ...] = ()) -> State:
    return State(xp.zeros((*batch, size), xp.float32))


def step(xp: Namespace, dense: Dense, state: State, inputs: Array) -> State:
    gates = sigmoid(xp, dense("gru_gates", xp.concatenate([inputs, state.output], axis=-1)))
    reset_gate, update_gate = xp.split(gates, 2, axis=-1)
    recalled = xp.concatenate([inputs, reset_gate * state.output], axis=-1)
    candidate = xp.tanh(dense("gru_candidate", recalled))
    return State(update_gate * state.output + (1 - update_gate) * candidate)

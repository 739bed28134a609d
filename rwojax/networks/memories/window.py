"""An MLP on the last 16 steps. It has no recurrence, so it forgets all that is older."""

from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.layers import Dense, Layer

# Policy files do not store these two constants, so they must never change.
STEPS = 16
_KEPT = 12  # each step is projected to 12 numbers, to keep the MLP narrow enough for SOAP


class State(NamedTuple):
    recent: Array  # [..., STEPS · 12], newest first
    output: Array  # [..., H]


def layers(inputs: int, size: int) -> dict[str, Layer]:
    return {"window_step": Layer(inputs, _KEPT), "window_mlp": Layer(STEPS * _KEPT, size)}


def initial(xp: Namespace, size: int, batch: tuple[int, ...] = ()) -> State:
    return State(*(xp.zeros((*batch, width), xp.float32) for width in (STEPS * _KEPT, size)))


def step(xp: Namespace, dense: Dense, state: State, inputs: Array) -> State:
    recent = xp.concatenate([dense("window_step", inputs), state.recent[..., :-_KEPT]], axis=-1)
    return State(recent, xp.tanh(dense("window_mlp", recent)))

"""Pairing a late reading with the move that earned it, so that its action cost can be undone.

Each delay is tried, and the delay that leaves the smoothest signal gets the most weight.
"""

from collections.abc import Callable
from typing import NamedTuple

from rwojax.core.arrays import Array, Namespace
from rwojax.core.history import History

DELAYS = 8  # the number of delays that are tried, from 0 steps up

_ROUGHNESS_STEPS = 100  # the steps over which the roughness is averaged


class Alignment(NamedTuple):
    summary: Array  # the next summary
    moves: Array  # [..., DELAYS, A], the latest first
    signals: Array  # [..., DELAYS]: the reading with each move's cost undone
    belief: Array  # [..., DELAYS]: the weight of each delay; the weights sum to 1
    roughness: Array  # [..., 1]: the least mean square change of a signal
    count: Array  # [..., 1]: the readings so far


def summary_size(move_size: int) -> int:
    return DELAYS * (move_size + 2) + 1


def aligned(
    xp: Namespace, summary: Array, history: History, signal_of: Callable[[Array, Array], Array]
) -> Alignment:
    """Weigh each delay. `signal_of(reading [..., 1], moves [..., DELAYS, A])` undoes the cost."""
    batch, size = summary.shape[:-1], history.move.shape[-1]
    earlier, roughness = summary[..., :DELAYS], summary[..., DELAYS : 2 * DELAYS]
    count, reading = summary[..., 2 * DELAYS, None], history.reward[..., None]
    flat = xp.concatenate([history.move, summary[..., 2 * DELAYS + 1 : -size]], axis=-1)
    moves = xp.reshape(flat, (*batch, DELAYS, size))
    signals = signal_of(reading, moves)
    count = count + ((count > 0) | (reading != 0))
    change = xp.clip(signals - earlier, -1e3, 1e3) * (count > 1)
    roughness = roughness + (change**2 - roughness) / xp.clip(count, 1, _ROUGHNESS_STEPS)
    least = xp.min(roughness, axis=-1, keepdims=True) + 1e-9
    belief = (least / (roughness + 1e-9)) ** 8
    summary = xp.concatenate([signals, roughness, count, flat], axis=-1)
    return Alignment(
        summary, moves, signals, belief / xp.sum(belief, -1, keepdims=True), least, count
    )

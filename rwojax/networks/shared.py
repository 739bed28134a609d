"""A network that the action axes share, for tasks whose moves add up, as an instrument's do.

Each axis has its own memory, all use the same weights, and they talk through means over the axes.
It keeps a centre, which is its best setting so far, and probes round that. The centre's step and
the probe are in units of a step size that it chooses, so homing in looks alike at every distance.
"""

import math
from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.actor import Actor
from rwojax.networks.distributions import Gaussian
from rwojax.networks.layers import Layer, Weights, sigmoid

FILTERS = 3  # that estimate the reward's slope
AXIS_CLUES, COMMON_CLUES = 5 + 2 * FILTERS, 11 + 3 * FILTERS
EMBEDDING = "axis_embedding"

_MESSAGE = 8  # numbers in each of the two means over the axes
_LOG_STEPS = -7.0, 0.5  # the range of the step size
_LEAST_NOISE = 0.1  # in step sizes; left to itself, a policy stops probing
_HEADS = "step_size", "step", "probe", "noise", "to_best"


class Inputs(NamedTuple):
    """What `features=differences` gives. It travels as one flat array [..., F]."""

    move: Array  # [..., A]: the last one
    to_best: Array  # [..., A]: the way back to the best reading
    way: Array  # [..., A]: the last move's direction
    uphill: Array  # [..., A, FILTERS]: each filter's direction of the slope
    axis_clues: Array  # [..., A, AXIS_CLUES]
    common_clues: Array  # [..., COMMON_CLUES]

    def flat(self, xp: Namespace) -> Array:
        by_axis = xp.concatenate([xp.stack(self[:3], axis=-1), *self[3:5]], axis=-1)
        by_axis = xp.reshape(by_axis, (*by_axis.shape[:-2], -1))
        return xp.concatenate([by_axis, self.common_clues], axis=-1)

    @staticmethod
    def of(xp: Namespace, flat: Array) -> "Inputs":
        shape = *flat.shape[:-1], -1, 3 + FILTERS + AXIS_CLUES
        by_axis = xp.reshape(flat[..., :-COMMON_CLUES], shape)
        moves = (by_axis[..., index] for index in range(3))
        slopes, clues = by_axis[..., 3 : 3 + FILTERS], by_axis[..., 3 + FILTERS :]
        return Inputs._make([*moves, slopes, clues, flat[..., -COMMON_CLUES:]])


class Memory(NamedTuple):
    cells: Array  # [..., A, H]
    to_centre: Array  # [..., A]: from where the last reading was taken


def layers(size: int, first_step: float = 0.3, embedding: int = 0) -> dict[str, Layer]:
    """Those of an actor with `size` units an axis, whose steps start at about `first_step`."""
    low, high = _LOG_STEPS
    share = np.clip((math.log(first_step) - low) / (high - low), 0.02, 0.98)
    first = {"step_size": math.log(share / (1 - share)) / 2, "to_best": -1.0}
    # From the start it steps uphill.
    biases = np.array([first.get(name, 0.0) for name in _HEADS] + [0.3 / FILTERS] * FILTERS)
    read = 2 + FILTERS + AXIS_CLUES + 2 * _MESSAGE
    return {
        "axis_message": Layer(size, 2 * _MESSAGE),
        "axis_common": Layer(COMMON_CLUES + 2 * _MESSAGE, size + 2 * _MESSAGE),
        "axis_encoder": Layer(read, size),
        "axis_identity": Layer(embedding, size * bool(embedding), gain=0.01),
        "axis_gates": Layer(2 * size, 2 * size, bias=np.repeat([1.4, 0.0], size)),
        "axis_hidden": Layer(2 * size, size),
        "axis_heads": Layer(size, len(biases), 4e-4, biases),
    }


LAYERS = (*layers(1), EMBEDDING)


def is_shared(weights: Weights) -> bool:
    return "axis_message.kernel" in weights


def initial_memory(xp: Namespace, axes: int, size: int, batch: tuple[int, ...]) -> Memory:
    return Memory(xp.zeros((*batch, axes, size), xp.float32), xp.zeros((*batch, axes), xp.float32))


def direction(xp: Namespace, vector: Array) -> Array:
    """`vector` [..., A], scaled to a root mean square of 1 unless it is next to nothing."""
    return vector / xp.sqrt(xp.mean(vector**2, axis=-1, keepdims=True) + 1e-8)


class SharedActor(Actor):
    """Its hidden state [..., H + 3A] is the axes' mean memory, and the fields of its `Gaussian`."""

    def __init__(self, xp: Namespace, weights: Weights, axes: int) -> None:
        super().__init__(xp, weights)
        self.axes, self.memory_size = axes, len(weights["axis_message.kernel"])

    def initial_memory(self, batch: tuple[int, ...] = ()) -> Memory:
        return initial_memory(self.xp, self.axes, self.memory_size, batch)

    def step(self, memory: Memory, inputs: Array) -> tuple[Memory, Array]:
        xp, size, given = self.xp, self.memory_size, Inputs.of(self.xp, inputs)
        to_centre = memory.to_centre - given.move
        encoded = self._encoded(memory.cells, given, direction(xp, -to_centre))

        gates = self.dense("axis_gates", xp.concatenate([encoded, memory.cells], axis=-1))
        kept = sigmoid(xp, gates[..., :size])
        cells = kept * memory.cells + (1 - kept) * xp.tanh(gates[..., size:])

        hidden = xp.tanh(self.dense("axis_hidden", xp.concatenate([cells, encoded], axis=-1)))
        heads = self.dense("axis_heads", hidden)
        head = {name: heads[..., index] for index, name in enumerate(_HEADS)}
        low, high = _LOG_STEPS
        step_size = xp.exp(low + (high - low) * sigmoid(xp, 2 * head["step_size"]))
        step = head["step"] + xp.sum(heads[..., len(_HEADS) :] * given.uphill, axis=-1)
        to_centre += sigmoid(xp, 2 * head["to_best"]) * (given.to_best - to_centre)
        to_centre += 2 * step_size * xp.tanh(step)
        mean = to_centre + step_size * xp.tanh(head["probe"])
        noise = step_size * (_LEAST_NOISE + sigmoid(xp, 2 * head["noise"]))
        output = xp.concatenate([xp.mean(cells, axis=-2), mean, noise, to_centre], axis=-1)
        return Memory(cells, to_centre), output

    def _encoded(self, cells: Array, given: Inputs, probe: Array) -> Array:
        """What each axis [..., A, H] makes of its own clues, and of the other axes' messages."""
        xp, size = self.xp, self.memory_size
        way, probe = given.way[..., None], probe[..., None]
        said = self.dense("axis_message", cells)
        # The second mean is a dot product with the last move, such as a slope's along it.
        along = xp.mean(said[..., _MESSAGE:] * way, axis=-2) * math.sqrt(self.axes)
        heard = [given.common_clues, xp.mean(said[..., :_MESSAGE], axis=-2), along]
        common = self.dense("axis_common", xp.concatenate(heard, axis=-1))[..., None, :]
        by_way, by_probe = common[..., size:-_MESSAGE], common[..., -_MESSAGE:]
        own = [way, probe, given.uphill, given.axis_clues, by_way * way, by_probe * probe]
        encoded = self.dense("axis_encoder", xp.concatenate(own, axis=-1)) + common[..., :size]
        if EMBEDDING in self.weights:
            encoded += self.dense("axis_identity", self.weights[EMBEDDING])
        return xp.tanh(encoded)

    def distribution(self, hidden: Array) -> Gaussian:
        return Gaussian(*self.xp.split(hidden[..., self.memory_size :], 3, axis=-1))

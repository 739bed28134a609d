"""A network that the action axes share, for tasks whose moves add up, as an instrument's do.

Each axis has its own memory, and all axes use the same weights. The axes communicate through means
over the axes, which feed one common memory.

The network keeps a centre, which is its estimate of the best setting, and probes round that centre.
The centre and the probe are mixtures of the places and directions that the features offer. Their
unit is the reach, the size of the recent probes, so homing in looks the same at every distance.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks.actor import Actor
from rwojax.networks.distributions import Gaussian
from rwojax.networks.layers import Layer, Weights, sigmoid
from rwojax.networks.trust_region import MOST_COUPLED_AXES, best_step, times

FILTERS = 3  # the Kalman filters that each fit a quadratic to the readings
AXIS_CLUES, COMMON_CLUES = 1 + 2 * FILTERS, 12 + 4 * FILTERS
EMBEDDING = "axis_embedding"

_TARGETS = FILTERS + 3  # the best reading, the anchor, each filter's peak, and the last reading
_WAYS = FILTERS + 2  # each filter's slope, the least known direction, and the recent travel
_VECTORS = _TARGETS + _WAYS
_PAIRS = 12  # learned products of two mixtures of those vectors
_LEAST_STEP, _LARGEST_STEP = 1e-4, 1.5
_FAINT_SLOPE = 0.2  # in usual changes of the reading, over one reach
_FARTHEST_FIT = 4  # in a filter's units; beyond this from the anchor, the slope is held constant
_LONGEST_VISIT = 2.0  # in step sizes
_LEAST_NOISE = 0.05  # as a share of the probe; PPO learns from the noise
# What the network decides for each axis, and the biases with which it starts.
_HEADS = {
    "pull": [0.0, 0.0, *[-0.5] * FILTERS, -1.0],  # of the centre towards each target, as a logit
    "step": [0.1] * FILTERS + [0.0, 0.0, 0.0],  # of the centre along each way, and along its axis
    "visit": [
        0.0,
        0.0,
        0.3,
        0.0,
        0.0,
        0.0,
    ],  # the share of the way to each target that the probe goes
    "probe": [0.0] * FILTERS + [0.7, 0.0, 0.0],  # along each way, and along its axis
    "size": [0.0, 0.5, -0.1, -1.2],  # the step size's home, its inertia, its change, and the noise
}
_EDGES = tuple(itertools.accumulate(map(len, _HEADS.values())))


class Inputs(NamedTuple):
    """What `features=differences` gives. It travels as one flat array [..., F]."""

    move: Array  # [..., A]: the last move
    to_best: Array  # [..., A]: from the place of the last reading to that of the best reading
    to_anchor: Array  # [..., A]: to a running mean of the readings' places
    doubtful: Array  # [..., A]: the direction in which the slope is least known
    travel: Array  # [..., A]: the direction of the anchor's recent moves
    # Each filter's quadratic at the anchor. One unit of length is a step of `reach` on every axis.
    slopes: Array  # [..., FILTERS, A]
    hessians: Array  # [..., FILTERS, A, A], or only the diagonals [..., FILTERS, A, 1]
    axis_clues: Array  # [..., AXIS_CLUES, A]
    reach: Array  # [..., 1]: the size of the recent probes, or 0 before the first probe
    common_clues: Array  # [..., COMMON_CLUES]

    def flat(self, xp: Namespace) -> Array:
        return xp.concatenate([each.reshape((*self.move.shape[:-1], -1)) for each in self], -1)

    @staticmethod
    def of(xp: Namespace, flat: Array, axes: int) -> "Inputs":
        shapes, edges = _input_layout(axes)
        parts = zip(_split(flat, edges), shapes, strict=True)
        return Inputs._make(part.reshape((*flat.shape[:-1], *shape)) for part, shape in parts)


@functools.cache
def _input_layout(axes: int) -> tuple[list[tuple[int, ...]], tuple[int, ...]]:
    """The shape of each field of `Inputs`, and the edges between them in the flat array."""
    hessians = FILTERS, axes, axes if axes <= MOST_COUPLED_AXES else 1
    shapes = [*[(axes,)] * 5, (FILTERS, axes), hessians, (AXIS_CLUES, axes), (1,), (COMMON_CLUES,)]
    return shapes, tuple(itertools.accumulate(map(math.prod, shapes[:-1])))


class Memory(NamedTuple):
    cells: Array  # [..., A, H]
    common: Array  # [..., C]
    to_centre: Array  # [..., A]: from where the last reading was taken
    trust: Array  # [..., FILTERS]: the logarithm of each filter's trust radius, in reaches


class Hidden(NamedTuple):
    """What the heads read. It travels as one flat array [..., C + 4A]."""

    common: Array  # [..., C]
    to_centre: Array  # [..., A], as are the rest
    probe: Array  # the planned part of the probe
    noise: Array  # the standard deviation of the probe's random part
    step_size: Array  # the unit of `probe` and `noise`

    @property
    def next_move(self) -> Gaussian:
        return Gaussian(self.to_centre + self.probe, self.noise, self.to_centre)

    @staticmethod
    def of(flat: Array, axes: int) -> "Hidden":
        return Hidden._make(_split(flat, (-4 * axes, -3 * axes, -2 * axes, -axes)))


def _split(array: Array, edges: tuple[int, ...]) -> list[Array]:
    """Split along the last axis, by slicing. NumPy's `split` takes as long as a layer does."""
    return [array[part] for part in _slices(edges)]


@functools.cache
def _slices(edges: tuple[int, ...]) -> list[tuple]:
    return [np.s_[..., start:end] for start, end in itertools.pairwise((0, *edges, None))]


def layers(size: int, common: int, first_step: float = 0.3, embedding: int = 0) -> dict[str, Layer]:
    """Return the layers of an actor with `size` units for each axis, and `common` shared units."""
    biases = np.concatenate(list(_HEADS.values()))
    biases[-len(_HEADS["size"])] = math.log(first_step)
    return {
        "axis_pairs": Layer(_VECTORS, 2 * _PAIRS),
        "common_encoder": Layer(COMMON_CLUES + 2 * FILTERS + _TARGETS + _PAIRS + size, common),
        "common_gates": Layer(2 * common, 2 * common, bias=np.repeat([1.4, 0.0], common)),
        "common_hidden": Layer(2 * common, common),
        "common_heads": Layer(common, len(biases), 4e-4, biases),
        "common_trust": Layer(common, FILTERS, 4e-4),
        "common_message": Layer(common, 2 * size, bias=np.repeat([1.0, 0.0], size)),
        "axis_identity": Layer(embedding, 2 * size * bool(embedding), gain=0.01),
        "axis_gates": Layer(_VECTORS + _PAIRS + AXIS_CLUES + size, 2 * size),
        "axis_heads": Layer(size, len(biases), 4e-4),
    }


LAYERS = (*layers(1, 1), EMBEDDING)


def is_shared(weights: Weights) -> bool:
    return "axis_heads.kernel" in weights


def initial_memory(xp: Namespace, axes: int, size: int, common: int, batch: tuple) -> Memory:
    shapes = (axes, size), (common,), (axes,), (FILTERS,)
    return Memory._make(xp.zeros((*batch, *shape), xp.float32) for shape in shapes)


def size_of(xp: Namespace, vector: Array) -> Array:
    """The root mean square [...] of `vector` [..., A], which is never quite 0."""
    return xp.sqrt((vector * vector).sum(axis=-1) / vector.shape[-1] + 1e-14)


def direction(xp: Namespace, vector: Array) -> Array:
    """`vector` [..., A], scaled to a root mean square of 1 unless it is next to nothing."""
    return vector / size_of(xp, vector)[..., None]


class SharedActor(Actor):
    def __init__(self, xp: Namespace, weights: Weights, axes: int) -> None:
        super().__init__(xp, weights)
        self.axes, self.memory_size = axes, len(weights["axis_heads.kernel"])
        self.common_size = len(weights["common_heads.kernel"])

    def initial_memory(self, batch: tuple[int, ...] = ()) -> Memory:
        return initial_memory(self.xp, self.axes, self.memory_size, self.common_size, batch)

    def fixed(self, array: Array) -> Array:
        """Return `array`. In training, this is a `stop_gradient`."""
        return array

    def step(self, memory: Memory, inputs: Array) -> tuple[Memory, Array]:
        memory, hidden = self.decide(memory, Inputs.of(self.xp, inputs, self.axes))
        return memory, self.xp.concatenate(hidden, axis=-1)

    def decide(self, memory: Memory, given: Inputs) -> tuple[Memory, Hidden]:
        xp, to_centre = self.xp, memory.to_centre - given.move
        peaks, uphill, promises = self._peaks(given, self.fixed(to_centre), memory.trust)
        known = [given.to_best[..., None], given.to_anchor[..., None]]
        zero = 0 * given.move[..., None]
        places = xp.concatenate([*known, peaks, zero], axis=-1)
        ways = xp.concatenate([uphill, given.doubtful[..., None], given.travel[..., None]], axis=-1)
        targets = places - to_centre[..., None]
        seen = self.fixed(targets), ways, self.fixed(promises)
        cells, common, hidden = self._remembered(memory, given, *seen)

        heads = self.dense("common_heads", hidden)[..., None, :] + self.dense("axis_heads", cells)
        pull, step, visit, probe, size = _split(heads, _EDGES[:-1])
        ways = xp.concatenate([ways, zero + 1], axis=-1)
        shares = xp.exp(6 * xp.tanh(pull / 3))  # beside a share of 1 for staying
        to_centre += (shares * targets).sum(axis=-1) / (1 + shares.sum(axis=-1))
        to_centre += 3 * given.reach * xp.tanh((step * ways).sum(axis=-1) / 3)

        step_size = self._step_size(size, given.reach)
        away = places - self.fixed(to_centre)[..., None]
        # A target that is far away, relative to the noise, would drown the others' gradients.
        too_far = ((away / step_size[..., None]) ** 2).sum(axis=-2, keepdims=True) / self.axes
        away /= xp.sqrt(1 + self.fixed(too_far) / _LONGEST_VISIT**2)
        probe = (visit * away + step_size[..., None] * probe * ways).sum(axis=-1)
        noise = 2 * step_size * sigmoid(xp, size[..., 3])
        noise += _LEAST_NOISE * (size_of(xp, probe)[..., None] + step_size)
        trust = 3 * xp.tanh(self.dense("common_trust", hidden) / 3)
        return Memory(cells, common, to_centre, trust), Hidden(
            hidden, to_centre, probe, noise, step_size
        )

    def _peaks(self, given: Inputs, to_centre: Array, trust: Array) -> tuple[Array, Array, Array]:
        """Step uphill from the centre on each filter's quadratic, within the trust radius.

        Returns:
            Where each filter would move the centre [..., A, FILTERS], each filter's uphill
            direction [..., A, FILTERS], and the logarithms of each filter's steepness and
            predicted rise [..., 2 × FILTERS].
        """
        xp, length = self.xp, (given.reach[..., None] + 1e-7) * math.sqrt(self.axes)
        offset = (to_centre - given.to_anchor)[..., None, :] / length
        offset /= xp.maximum(size_of(xp, offset)[..., None] / _FARTHEST_FIT, 1.0)
        slopes = given.slopes + times(xp, given.hessians, offset)
        steepness = size_of(xp, slopes)[..., None]
        uphill, bends = slopes / steepness, given.hessians / steepness[..., None]
        steps = best_step(xp, uphill, bends, xp.exp(trust)[..., None])
        rises = ((slopes + times(xp, given.hessians, steps) / 2) * steps).sum(axis=-1)
        promises = xp.concatenate([steepness[..., 0] * math.sqrt(self.axes), xp.abs(rises)], -1)
        peaks = to_centre[..., None] + (steps * length).mT
        # At the peak a slope's direction is only noise, so it fades there.
        uphill *= steepness / xp.sqrt(steepness**2 + _FAINT_SLOPE**2 / self.axes)
        return peaks, uphill.mT, xp.log(promises + 0.01) / 2

    def _remembered(
        self, memory: Memory, given: Inputs, targets: Array, ways: Array, promises: Array
    ) -> tuple[Array, ...]:
        """Return the axes' next memories, the next common memory, and the common hidden layer."""
        xp, reach = self.xp, given.reach + 1e-5
        distances = xp.sqrt((targets**2).sum(axis=-2) / self.axes + (0.05 * reach) ** 2)
        vectors = xp.concatenate([targets / distances[..., None, :], ways], axis=-1)
        # The means of `pairs` over the axes are dot products, which tell how the vectors agree.
        mixtures = self.dense("axis_pairs", vectors)
        pairs = xp.tanh(mixtures[..., :_PAIRS] * mixtures[..., _PAIRS:] / 2)

        means = xp.concatenate([pairs, memory.cells], axis=-1).sum(axis=-2) / self.axes
        nearness = xp.log(distances / reach)
        heard = [given.common_clues, promises, nearness, means]
        encoded = xp.tanh(self.dense("common_encoder", xp.concatenate(heard, axis=-1)))
        gates = self.dense("common_gates", xp.concatenate([encoded, memory.common], axis=-1))
        common = self._gated(memory.common, gates)
        hidden = xp.tanh(self.dense("common_hidden", xp.concatenate([common, encoded], axis=-1)))

        clues = given.axis_clues.mT
        own = xp.concatenate([vectors, pairs, clues, memory.cells], axis=-1)
        gates = self.dense("axis_gates", own) + self.dense("common_message", hidden)[..., None, :]
        if EMBEDDING in self.weights:
            gates += self.dense("axis_identity", self.weights[EMBEDDING])
        return self._gated(memory.cells, gates), common, hidden

    def _gated(self, cells: Array, gates: Array) -> Array:
        size = cells.shape[-1]
        kept = sigmoid(self.xp, gates[..., :size])
        return kept * cells + (1 - kept) * self.xp.tanh(gates[..., size:])

    def _step_size(self, heads: Array, reach: Array) -> Array:
        """Return the step size [..., A]: a blend of a learned size and a multiple of `reach`."""
        xp = self.xp
        inertia = sigmoid(xp, 2 * heads[..., 1]) * (reach > 0)
        recent = xp.log(reach + _LEAST_STEP) + 2 * heads[..., 2]
        size = xp.exp(xp.minimum((1 - inertia) * heads[..., 0] + inertia * recent, 3.0))
        return _LEAST_STEP + size / (1 + size / _LARGEST_STEP)

    def distribution(self, hidden: Array) -> Gaussian:
        return Hidden.of(hidden, self.axes).next_move

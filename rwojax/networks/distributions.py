"""What a network makes of a move. Both kinds draw from standard normal `noise` [..., A]."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace

_LOG_2_PI = math.log(2 * math.pi)
_ERF_SERIES = 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592
_TAIL = 1e-7  # float32 cannot tell a smaller chance from 0


class Gaussian(NamedTuple):
    """Continuous moves. A sample is clipped to [-1, 1] before it is executed."""

    mean: Array  # [..., A]
    std: Array  # broadcasts to it
    aim: Array = None  # the mean less any planned probe, if the network tells them apart

    def dithered(self, dither: Array) -> "Gaussian":
        """With `dither` added to its noise, by which a reward-only policy probes."""
        return self._replace(std=dither + self.std)

    def mode(self, xp: Namespace) -> Array:
        return self.mean

    def sample(self, xp: Namespace, noise: Array) -> Array:
        return self.mean + self.std * noise

    def log_prob(self, xp: Namespace, sample: Array) -> Array:
        squared = ((sample - self.mean) / self.std) ** 2
        return -xp.sum((squared + _LOG_2_PI) / 2 + xp.log(self.std), axis=-1)

    def entropy(self, xp: Namespace) -> Array:
        return xp.sum(xp.log(self.spread(xp)) + (_LOG_2_PI + 1) / 2, axis=-1)

    def spread(self, xp: Namespace) -> Array:
        return xp.broadcast_to(self.std, self.mean.shape)

    def imitation_loss(self, xp: Namespace, wanted: Array) -> Array:
        return xp.mean(((self.mean if self.aim is None else self.aim) - wanted) ** 2)


class Categorical(NamedTuple):
    """Discrete moves. A move is one-hot, and several choices lie end to end."""

    logits: Array  # [..., A]
    choices: Sequence[int] = ()  # the options of each choice, which sum to A; () for one choice

    def dithered(self, dither: Array) -> "Categorical":
        """Itself, since it probes by sampling."""
        return self

    def mode(self, xp: Namespace) -> Array:
        return one_hot_of_best(xp, self.logits, self.choices)

    def sample(self, xp: Namespace, noise: Array) -> Array:
        """The best of the logits plus Gumbel noise."""
        uniform = xp.clip((1 + erf(xp, noise / math.sqrt(2))) / 2, _TAIL, 1 - _TAIL)
        return one_hot_of_best(xp, self.logits - xp.log(-xp.log(uniform)), self.choices)

    def log_chances(self, xp: Namespace) -> Array:
        parts = []
        for logits in each_choice(self.logits, self.choices):
            logits = logits - xp.max(logits, axis=-1, keepdims=True)
            parts.append(logits - xp.log(xp.sum(xp.exp(logits), axis=-1, keepdims=True)))
        return xp.concatenate(parts, axis=-1)

    def log_prob(self, xp: Namespace, sample: Array) -> Array:
        return xp.sum(sample * self.log_chances(xp), axis=-1)

    def entropy(self, xp: Namespace) -> Array:
        return -self.log_prob(xp, xp.exp(self.log_chances(xp)))

    def spread(self, xp: Namespace) -> Array:
        """The standard deviation [..., A] of each number of a sample."""
        chances = xp.exp(self.log_chances(xp))
        return xp.sqrt(xp.maximum(chances * (1 - chances), 0.0))

    def imitation_loss(self, xp: Namespace, wanted: Array) -> Array:
        return -xp.mean(self.log_prob(xp, wanted))


def each_choice(scores: Array, choices: Sequence[int]) -> Iterator[Array]:
    """The part of `scores` [..., A] that belongs to each choice."""
    first = 0
    for options in choices or [scores.shape[-1]]:
        yield scores[..., first : first + options]
        first += options


def best_options(xp: Namespace, scores: Array, choices: Sequence[int]) -> Iterator[Array]:
    """For each choice, the number [..., 1] of its first highest score, as a float.

    It has no `argmax`, which the ONNX graph lacks.
    """
    for part in each_choice(scores, choices):
        numbers = np.arange(part.shape[-1], dtype=np.float32)
        is_best = part == xp.max(part, axis=-1, keepdims=True)
        yield xp.min(xp.where(is_best, numbers, numbers[-1]), axis=-1, keepdims=True)


def one_hot(xp: Namespace, options: Sequence[Array], choices: Sequence[int]) -> Array:
    """The move [..., A] that takes those `options`, which are each [..., 1]."""
    pairs = zip(options, choices, strict=True)
    parts = [option == np.arange(count, dtype=np.float32) for option, count in pairs]
    return xp.concatenate([part.astype(xp.float32) for part in parts], axis=-1)


def one_hot_of_best(xp: Namespace, scores: Array, choices: Sequence[int]) -> Array:
    return one_hot(xp, list(best_options(xp, scores, choices)), choices or [scores.shape[-1]])


def erf(xp: Namespace, value: Array) -> Array:
    """Abramowitz and Stegun's 7.1.26, which is within 2e-7. NumPy has none of its own."""
    t = 1 / (1 + 0.3275911 * xp.abs(value))
    series = functools.reduce(lambda inner, factor: factor + t * inner, _ERF_SERIES)
    return xp.sign(value) * (1 - t * series * xp.exp(-(value**2)))

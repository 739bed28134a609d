"""A policy's distributions over moves. Both sample from standard normal `noise` [..., A]."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rwojax.core.arrays import Array, Namespace

_LOG_2_PI = math.log(2 * math.pi)
_ERF_SERIES = 1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592
_TAIL = 1e-7  # float32 cannot tell 1 minus a smaller probability from 1


class Gaussian(NamedTuple):
    """A normal distribution over continuous moves, with independent axes.

    A sample is clipped to [-1, 1] before it is executed. The methods take `xp`, which is `numpy`
    or `jax.numpy`.

    Attributes:
        mean: [..., A], the mean move.
        std: The standard deviation, which must broadcast to [..., A].
        aim: [..., A], the mean without any planned probe, if the network tells the two apart.
            Guidance then trains `aim` in place of `mean`.
    """

    mean: Array
    std: Array
    aim: Array = None

    def dithered(self, dither: Array) -> "Gaussian":
        """Return a copy with `dither`, a reward-only policy's fixed noise, added to `std`."""
        return self._replace(std=dither + self.std)

    def mode(self, xp: Namespace) -> Array:
        """Return the most likely move [..., A], which is the mean."""
        return self.mean

    def sample(self, xp: Namespace, noise: Array) -> Array:
        """Return the unclipped move [..., A] for standard normal `noise` [..., A]."""
        return self.mean + self.std * noise

    def log_prob(self, xp: Namespace, sample: Array) -> Array:
        """Return the log-density [...] of `sample` [..., A]."""
        squared = ((sample - self.mean) / self.std) ** 2
        return -xp.sum((squared + _LOG_2_PI) / 2 + xp.log(self.std), axis=-1)

    def entropy(self, xp: Namespace) -> Array:
        """Return the entropy [...], summed over the axes of a move."""
        return xp.sum(xp.log(self.spread(xp)) + (_LOG_2_PI + 1) / 2, axis=-1)

    def spread(self, xp: Namespace) -> Array:
        """Return `std`, broadcast to [..., A]."""
        return xp.broadcast_to(self.std, self.mean.shape)

    def imitation_loss(self, xp: Namespace, wanted: Array) -> Array:
        """Return the mean squared error of `aim`, or else `mean`, from `wanted` [..., A]."""
        return xp.mean(((self.mean if self.aim is None else self.aim) - wanted) ** 2)


class Categorical(NamedTuple):
    """A distribution over discrete moves, made of one or more independent choices.

    A move [..., A] holds a one-hot vector for each choice, joined end to end. The methods take
    `xp`, which is `numpy` or `jax.numpy`.

    Attributes:
        logits: [..., A], the unnormalised log-probability of each option.
        choices: The number of options in each choice. These numbers sum to A. The default, `()`,
            means a single choice among A options.
    """

    logits: Array
    choices: Sequence[int] = ()

    def dithered(self, dither: Array) -> "Categorical":
        """Return the distribution unchanged, since a discrete policy probes by sampling."""
        return self

    def mode(self, xp: Namespace) -> Array:
        """Return the move [..., A] that takes the most likely option of each choice."""
        return one_hot_of_best(xp, self.logits, self.choices)

    def sample(self, xp: Namespace, noise: Array) -> Array:
        """Return a move [..., A] for standard normal `noise` [..., A], by the Gumbel-max trick."""
        uniform = xp.clip((1 + erf(xp, noise / math.sqrt(2))) / 2, _TAIL, 1 - _TAIL)
        return one_hot_of_best(xp, self.logits - xp.log(-xp.log(uniform)), self.choices)

    def log_chances(self, xp: Namespace) -> Array:
        """Return the log-probability [..., A] of each option, normalised within its choice."""
        parts = []
        for logits in each_choice(self.logits, self.choices):
            logits = logits - xp.max(logits, axis=-1, keepdims=True)
            parts.append(logits - xp.log(xp.sum(xp.exp(logits), axis=-1, keepdims=True)))
        return xp.concatenate(parts, axis=-1)

    def log_prob(self, xp: Namespace, sample: Array) -> Array:
        """Return the log-probability [...] of the one-hot `sample` [..., A]."""
        return xp.sum(sample * self.log_chances(xp), axis=-1)

    def entropy(self, xp: Namespace) -> Array:
        """Return the entropy [...], summed over the choices."""
        return -self.log_prob(xp, xp.exp(self.log_chances(xp)))

    def spread(self, xp: Namespace) -> Array:
        """Return the standard deviation [..., A] of each entry of a one-hot sample."""
        chances = xp.exp(self.log_chances(xp))
        return xp.sqrt(xp.maximum(chances * (1 - chances), 0.0))

    def imitation_loss(self, xp: Namespace, wanted: Array) -> Array:
        """Return the mean cross-entropy of the one-hot moves `wanted` [..., A]."""
        return -xp.mean(self.log_prob(xp, wanted))


def each_choice(scores: Array, choices: Sequence[int]) -> Iterator[Array]:
    """The part of `scores` [..., A] that belongs to each choice."""
    first = 0
    for options in choices or [scores.shape[-1]]:
        yield scores[..., first : first + options]
        first += options


def best_options(xp: Namespace, scores: Array, choices: Sequence[int]) -> Iterator[Array]:
    """Yield, for each choice, the index [..., 1] of its first highest score, as a float.

    This avoids `argmax`, which our ONNX export does not have.
    """
    for part in each_choice(scores, choices):
        numbers = np.arange(part.shape[-1], dtype=np.float32)
        is_best = part == xp.max(part, axis=-1, keepdims=True)
        yield xp.min(xp.where(is_best, numbers, numbers[-1]), axis=-1, keepdims=True)


def one_hot(xp: Namespace, options: Sequence[Array], choices: Sequence[int]) -> Array:
    """Return the move [..., A] that takes `options`, which hold an index [..., 1] a choice."""
    pairs = zip(options, choices, strict=True)
    parts = [option == np.arange(count, dtype=np.float32) for option, count in pairs]
    return xp.concatenate([part.astype(xp.float32) for part in parts], axis=-1)


def one_hot_of_best(xp: Namespace, scores: Array, choices: Sequence[int]) -> Array:
    return one_hot(xp, list(best_options(xp, scores, choices)), choices or [scores.shape[-1]])


def erf(xp: Namespace, value: Array) -> Array:
    """The error function, which NumPy lacks, to within 2e-7 (Abramowitz and Stegun, 7.1.26)."""
    t = 1 / (1 + 0.3275911 * xp.abs(value))
    series = functools.reduce(lambda inner, factor: factor + t * inner, _ERF_SERIES)
    return xp.sign(value) * (1 - t * series * xp.exp(-(value**2)))

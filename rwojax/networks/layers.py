"""How a network's dense layers are declared, and the two forms in which their weights are held."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rwojax.core.arrays import Array, Namespace

Params = dict[str, Any]  # in training: {layer: {"kernel": [I, O], "bias": [O]}}
Weights = Mapping[str, Array]  # in the forward pass and in files: {"layer.kernel": [I, O], ...}
Dense = Callable[[str, Array], Array]  # applies the layer of that name


class Layer(NamedTuple):
    inputs: int
    outputs: int
    gain: float = 1.0  # the initial kernel's variance, times `inputs`
    bias: Any = 0.0  # the initial bias: one number, or [outputs]


def as_weights(params: Mapping, prefix: str = "") -> dict[str, Array]:
    weights: dict[str, Array] = {}
    for key, part in params.items():
        name = f"{prefix}{key}"
        weights |= as_weights(part, f"{name}.") if isinstance(part, Mapping) else {name: part}
    return weights


def sigmoid(xp: Namespace, value: Array) -> Array:
    return (1 + xp.tanh(value / 2)) / 2  # this form cannot overflow

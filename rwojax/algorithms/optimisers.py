"""The optimisers that the setting `optimiser` names, as they apply to a network's layers."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from rwojax.algorithms import soap
from rwojax.algorithms.config import Config

Layers = dict[str, dict[str, jax.Array]]  # by name, each with a `kernel` [I, O] and a `bias` [O]

_ROTATION_STEPS = 2560  # decisions for each rotation of SOAP's basis
_MOST_ROTATIONS, _LONGEST_INTERVAL = 8, 8
_STACK_OUTPUTS = 64  # a wider layer is never padded


def make_optimiser(config: Config) -> optax.GradientTransformation:
    """It gives the direction of a step. The learning rate is traced, so the caller applies that."""
    if config.optimiser == "adam":
        return optax.scale_by_adam(b2=0.99, eps=1e-7)
    return _on_stacks(soap.scale_by_soap(rotations=0), _stack_inputs(config))


def refresh_schedule(config: Config) -> tuple[int, int]:
    """The updates between two refreshes of SOAP's basis, and the rotations in each.

    A basis that lags makes training unstable, and rotations are cheap only beside many steps.
    """
    interval = min(max(_ROTATION_STEPS // config.decisions, 1), _LONGEST_INTERVAL)
    return interval, min(max(config.decisions // _ROTATION_STEPS, 1), _MOST_ROTATIONS)


def _stack_inputs(config: Config) -> int:
    """Layers with up to so many inputs are padded into one stack, and stepped all at once.

    That takes fewer launches and compiles sooner, but is more arithmetic, which a batch must hide.
    """
    if config.large_batch:
        return 160
    return 64 if config.decisions >= 1024 * config.epochs * config.minibatches else 0


def _on_stacks(inner: optax.GradientTransformation, pad: int) -> optax.GradientTransformation:
    """`inner` on each layer as one matrix, whose last row is the bias. See `_stack_inputs`."""

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Layers, Any]:
        stacks, state = inner.update(_stacked(grads, pad), state)
        directions = {}
        for stack, names in zip(stacks.values(), _groups(grads, pad), strict=True):
            for matrix, name in zip(stack, names, strict=True):
                inputs, outputs = grads[name]["kernel"].shape
                kernel, bias = matrix[:inputs, :outputs], matrix[inputs, :outputs]
                directions[name] = {"kernel": kernel, "bias": bias}
        return directions, state

    return optax.GradientTransformation(lambda params: inner.init(_stacked(params, pad)), update)


def _groups(layers: Layers, pad: int) -> list[list[str]]:
    """The names of the layers in each stack, in alphabetical order."""

    def is_small(name: str) -> bool:
        inputs, outputs = layers[name]["kernel"].shape
        return inputs <= pad and outputs <= _STACK_OUTPUTS

    small = sorted(filter(is_small, layers))
    return sorted([[name] for name in layers if name not in small] + [small] * bool(small))


def _stacked(layers: Layers, pad: int) -> dict[str, jax.Array]:
    """Stacks [K, I + 1, O], each under the name of its first layer."""
    stacks = {}
    for names in _groups(layers, pad):
        matrices = [jnp.vstack([layers[name]["kernel"], layers[name]["bias"]]) for name in names]
        rows, columns = map(max, zip(*(matrix.shape for matrix in matrices), strict=True))
        stacks[names[0]] = jnp.stack(
            [
                jnp.pad(each, ((0, rows - len(each)), (0, columns - each.shape[1])))
                for each in matrices
            ]
        )
    return stacks

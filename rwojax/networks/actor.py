"""The one forward pass of every actor: in training, in NumPy, and traced for ONNX.

inputs → encoder (an MLP, a CNN or none) → memory (or none) → hidden → the move's mean and noise
"""

from typing import Any

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.networks import vision
from rwojax.networks.layers import Params, Weights, as_weights
from rwojax.networks.memories.registry import MEMORY_OF_LAYER

LAYERS = (*vision.CONVOLUTIONS, "encoder", *MEMORY_OF_LAYER, "actor", "mean", "log_std")


class Actor:
    """It has the parts that `weights` has layers for."""

    def __init__(self, xp: Namespace, weights: Weights) -> None:
        self.xp, self.weights = xp, weights
        found = [kind for layer, kind in MEMORY_OF_LAYER.items() if self.has(layer)]
        self.memory_size = len(weights["actor.kernel"]) if found else 0
        self.memory_kind = found[0] if found else None

    def has(self, layer: str) -> bool:
        return f"{layer}.kernel" in self.weights

    def product(self, inputs: Array, kernel: Array) -> Array:
        return inputs @ kernel

    def dense(self, layer: str, inputs: Array) -> Array:
        return self.product(inputs, self.weights[f"{layer}.kernel"]) + self.weights[f"{layer}.bias"]

    def initial_memory(self, batch: tuple[int, ...] = ()) -> Any:
        return (
            self.memory_kind.initial(self.xp, self.memory_size, batch) if self.memory_kind else ()
        )

    def encode(self, inputs: Any) -> Array:
        """The memory's input [..., E], from features [..., F] or a `VisionInput`."""
        if isinstance(inputs, vision.VisionInput):
            return vision.encode(self.xp, self.dense, self.weights["backdrop"], inputs)
        return self.xp.tanh(self.dense("encoder", inputs)) if self.has("encoder") else inputs

    def remember(self, memory: Any, encoded: Array) -> tuple[Any, Array]:
        """The next memory, and the hidden state [..., H] that the heads read."""
        if not self.memory_kind:
            return memory, encoded
        memory = self.memory_kind.step(self.xp, self.dense, memory, encoded)
        return memory, memory.output

    def step(self, memory: Any, inputs: Any) -> tuple[Any, Array]:
        return self.remember(memory, self.encode(inputs))

    def gaussian(self, hidden: Array, dither: Array = 0.0) -> tuple[Array, Array]:
        """The mean [..., A] of the move, and its standard deviation, which is at least `dither`."""
        activation = self.xp.tanh(self.dense("actor", hidden))
        if self.has("log_std"):
            dither = dither + self.xp.exp(self.xp.minimum(self.dense("log_std", activation), 0.0))
        return self.dense("mean", activation), dither


def actor_weights(params: Params, noisy: bool = False) -> dict[str, np.ndarray]:
    """A NumPy copy of the actor's part of `params`. Its learned noise is kept only if `noisy`."""
    kept = {*LAYERS, "backdrop"} - (set() if noisy else {"log_std"})
    actor = {name: part for name, part in params.items() if name in kept}
    return {name: np.array(array) for name, array in as_weights(actor).items()}

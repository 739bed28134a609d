"""The one forward pass of every actor: in training, in NumPy, and traced for ONNX.

inputs → encoder (an MLP, a CNN or none) → memory (or none) → hidden → the move's distribution
"""

from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.networks import vision
from rwojax.networks.distributions import Categorical, Gaussian
from rwojax.networks.layers import Params, Weights, as_weights
from rwojax.networks.memories.registry import MEMORY_OF_LAYER

LAYERS = (*vision.CONVOLUTIONS, "encoder", *MEMORY_OF_LAYER, "cell", "actor", "mean", "log_std")


class Actor:
    """An actor's forward pass. The layers in `weights` decide which parts the actor has.

    With `choices`, moves are discrete. A `cell` is the user's own memory, an `own.OwnMemory`.
    """

    def __init__(
        self, xp: Namespace, weights: Weights, choices: tuple[int, ...] = (), cell: Any = None
    ) -> None:
        self.xp, self.weights, self.choices, self.cell = xp, weights, choices, cell
        found = [kind for layer, kind in MEMORY_OF_LAYER.items() if self.has(layer)]
        self.memory_size = len(weights["actor.kernel"]) if found or cell else 0
        self.memory_kind = found[0] if found else None

    def has(self, layer: str) -> bool:
        return f"{layer}.kernel" in self.weights

    def product(self, inputs: Array, kernel: Array) -> Array:
        return inputs @ kernel

    def dense(self, layer: str, inputs: Array) -> Array:
        return self.product(inputs, self.weights[f"{layer}.kernel"]) + self.weights[f"{layer}.bias"]

    def initial_memory(self, batch: tuple[int, ...] = ()) -> Any:
        if self.cell:
            return self.cell.initial(self.xp, batch)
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
        if self.cell:
            memory = self.cell.step(self.weights, memory, encoded)
        elif self.memory_kind:
            memory = self.memory_kind.step(self.xp, self.dense, memory, encoded)
        else:
            return memory, encoded
        return memory, memory.output

    def step(self, memory: Any, inputs: Any) -> tuple[Any, Array]:
        return self.remember(memory, self.encode(inputs))

    def output(self, hidden: Array) -> Array:
        """The mean [..., A] of the move, its logits, or whatever else the network predicts."""
        return self.dense("mean", self.xp.tanh(self.dense("actor", hidden)))

    def distribution(self, hidden: Array) -> Gaussian | Categorical:
        activation = self.xp.tanh(self.dense("actor", hidden))
        mean = self.dense("mean", activation)
        if self.choices:
            return Categorical(mean, self.choices)
        if not self.has("log_std"):
            return Gaussian(mean, 0.0)
        return Gaussian(mean, self.xp.exp(self.xp.minimum(self.dense("log_std", activation), 0.0)))


def actor_weights(
    params: Params, noisy: bool = False, layers: tuple[str, ...] = LAYERS
) -> dict[str, np.ndarray]:
    """Return a NumPy copy of the actor's part of `params`, with `log_std` only if `noisy`."""
    kept = {*layers, "backdrop"} - (set() if noisy else {"log_std"})
    actor = {name: part for name, part in params.items() if name in kept}
    return {name: np.array(array) for name, array in as_weights(actor).items()}

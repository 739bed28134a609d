"""A memory of your own: the minGRU (Feng et al., 2024), written in Flax.

python examples/min_gru.py
rwo train pointmass --memory examples.min_gru:make_cell
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

import rwojax


class MinGRUCell(nn.RNNCellBase):
    """A GRU whose gate and candidate read only the input, and never the carry."""

    features: int

    @nn.compact
    def __call__(self, carry: jax.Array, inputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        """`carry` is [N, features] and `inputs` [N, E]. Returns the next carry and the output."""
        gate, candidate = jnp.split(nn.Dense(2 * self.features)(inputs), 2, axis=-1)
        carry += nn.sigmoid(gate) * (candidate - carry)
        return carry, carry

    @nn.nowrap
    def initialize_carry(self, rng: jax.Array, input_shape: tuple[int, ...]) -> jax.Array:
        return jnp.zeros((*input_shape[:-1], self.features), jnp.float32)

    @property
    def num_feature_axes(self) -> int:
        return 1


def make_cell() -> MinGRUCell:
    return MinGRUCell(64)


def main(**settings: Any) -> float:
    trained: Any = rwojax.train("pointmass", memory=make_cell(), **settings)
    # A policy file holds the cell's weights but not its code, so loading needs the cell again.
    loaded = rwojax.load_policy(trained.path, memory=make_cell())
    return rwojax.evaluate(loaded, episodes=200).mean_return


if __name__ == "__main__":
    print(f"The minGRU scores {main():.1f}.")

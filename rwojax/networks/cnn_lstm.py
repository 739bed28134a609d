"""The one network of students, estimators and the pixel baseline."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from rwojax.networks.actor_critic import ActorCritic
from rwojax.networks.vision import CONVOLUTIONS, Sight, see


class _Eyes(nn.Module):
    encoder_size: int

    @nn.compact
    def __call__(self, sight: Sight) -> jax.Array:
        # A parameter, so that it is saved with the rest, but one that never learns.
        backdrop = self.param("backdrop", nn.initializers.zeros, sight.picture.shape[-2:])

        def dense(name: str, inputs: jax.Array) -> jax.Array:
            start = (
                nn.initializers.he_normal()
                if name in CONVOLUTIONS
                else nn.initializers.lecun_normal()
            )
            layer = nn.Dense(
                CONVOLUTIONS.get(name, self.encoder_size), kernel_init=start, name=name
            )
            return layer(inputs.reshape(-1, inputs.shape[-1])).reshape(*inputs.shape[:-1], -1)

        return see(jnp, dense, jax.lax.stop_gradient(backdrop), sight)


class CnnLstm(ActorCritic):
    """The actor-critic with a CNN for its encoder. Its inputs are a `Sight`."""

    def setup(self) -> None:
        super().setup()
        self.eyes = _Eyes(self.encoder_size)

    def encode(self, inputs: Any) -> jax.Array:
        return self.eyes(inputs)

"""What training adds to the shared network: initial weights, a critic and a belief head."""

import dataclasses

import jax
import jax.numpy as jnp

from rwojax.networks import shared
from rwojax.networks.actor_critic import ActorCritic, drawn_layers, head
from rwojax.networks.layers import Layer, Params, as_weights
from rwojax.networks.product import product


@dataclasses.dataclass(frozen=True, kw_only=True)
class SharedArchitecture:
    axes: int
    memory_size: int  # of each axis
    common_size: int  # of the memory and the layers that all axes share
    embedding_size: int  # the numbers that tell each axis from the others, if any
    first_step: float
    critic_state_size: int  # of the true state, which a privileged critic reads
    belief_size: int

    def init(self, key: jax.Array) -> Params:
        units = self.common_size
        layers = shared.layers(self.memory_size, units, self.first_step, self.embedding_size) | {
            "belief_out": head(units, self.belief_size),
            "critic_state": Layer(self.critic_state_size, units * bool(self.critic_state_size)),
            "critic": Layer(units + units * bool(self.critic_state_size), units),
            "critic_out": head(units, 1),
        }
        params = drawn_layers(key, layers)
        if self.embedding_size:
            shape = self.axes, self.embedding_size
            params[shared.EMBEDDING] = jax.random.normal(
                jax.random.fold_in(key, 1), shape, "float32"
            )
        return params

    def initial_memory(self, batch: tuple[int, ...]) -> shared.Memory:
        return shared.initial_memory(jnp, self.axes, self.memory_size, self.common_size, batch)


class SharedActorCritic(shared.SharedActor):
    """The critic and the belief head read the common layer."""

    def __init__(self, params: Params, axes: int) -> None:
        super().__init__(jnp, as_weights(params), axes)
        self._heads = ActorCritic(params)
        self._heads.memory_size = self.common_size

    def product(self, inputs: jax.Array, kernel: jax.Array) -> jax.Array:
        return product(inputs, kernel)

    def fixed(self, array: jax.Array) -> jax.Array:
        return jax.lax.stop_gradient(array)

    def value(self, hidden: jax.Array, state: jax.Array) -> jax.Array:
        return self._heads.value(hidden[..., : self.common_size], state)

    def belief(self, hidden: jax.Array) -> jax.Array:
        return self._heads.belief(hidden[..., : self.common_size])

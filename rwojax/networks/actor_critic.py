"""The one network of every recipe: encoder, LSTM, and heads for the action, value and belief.

`rwojax.policy` runs the actor without Flax, from the layers that it names in `LAYERS`.
"""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from rwojax.networks.dense import dense
from rwojax.networks.lstm_sequence import lstm_sequence
from rwojax.networks.memories.lstm import Memory, lstm_update


class Gaussian(NamedTuple):
    mean: jax.Array  # [..., A]
    std: jax.Array

    def log_prob(self, sample: jax.Array) -> jax.Array:
        """The log-density [...] of `sample` [..., A]."""
        return jax.scipy.stats.norm.logpdf(sample, self.mean, self.std).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return (jnp.log(self.std) + math.log(2 * math.pi * math.e) / 2).sum(axis=-1)


def _small(size: int, bias: float = 0.0) -> nn.Dense:
    """An output layer that starts close to `bias`."""
    return dense(
        size, kernel_init=nn.initializers.normal(1e-3), bias_init=nn.initializers.constant(bias)
    )


def _open_forget_gate(key: jax.Array, shape: tuple[int, ...], dtype: jnp.dtype) -> jax.Array:
    return jnp.repeat(jnp.array([0, 1, 0, 0], dtype), shape[0] // 4)


class ActorCritic(nn.Module):
    """A size of 0 leaves the encoder or the LSTM out. Only `value` is ever given the state."""

    move_size: int
    belief_size: int
    encoder_size: int
    memory_size: int
    hidden_size: int
    privileged_critic: bool
    learned_noise: float  # the starting size of the state-dependent noise; 0 for none
    accelerated: bool = False  # as in `Setup`

    def setup(self) -> None:
        self.encoder = dense(self.encoder_size)
        self.gates = dense(4 * self.memory_size, bias_init=_open_forget_gate)
        self.actor = dense(self.hidden_size)
        self.mean = _small(self.move_size)
        self.log_std = _small(self.move_size, math.log(self.learned_noise or 1.0))
        self.critic_state = dense(self.hidden_size)
        self.critic = dense(self.hidden_size)
        self.critic_out = _small(1)
        self.belief_out = _small(self.belief_size)

    def encode(self, inputs: jax.Array) -> jax.Array:
        return jnp.tanh(self.encoder(inputs)) if self.encoder_size else inputs

    def remember(self, memory: Memory, encoded: jax.Array) -> tuple[Memory, jax.Array]:
        """Advance `memory` by `encoded` [N, E]. Also returns the summary that the heads read."""
        if not self.memory_size:
            return memory, encoded
        gates = self.gates(jnp.concatenate([encoded, memory.output], axis=-1))
        memory = lstm_update(jnp, memory, gates)
        return memory, memory.output

    def step(self, memory: Memory, inputs: jax.Array) -> tuple[Memory, jax.Array]:
        """One time step of `inputs` [N, F]."""
        return self.remember(memory, self.encode(inputs))

    def replay(self, memory: Memory, inputs: Any, done: jax.Array) -> jax.Array:
        """The summaries [T, N, H] of `inputs` [T, N, F], with the memory cleared where `done`."""
        encoded = self.encode(inputs)
        if not self.memory_size:
            return encoded
        gates = self.variables["params"]["gates"]
        return lstm_sequence(
            gates["kernel"], gates["bias"], memory, encoded, done, self.accelerated
        )

    def act(self, summary: jax.Array, dither: jax.Array) -> Gaussian:
        """The distribution of moves. `dither` is a floor under its noise."""
        hidden = jnp.tanh(self.actor(summary))
        mean = self.mean(hidden)
        learned = jnp.exp(jnp.minimum(self.log_std(hidden), 0.0)) if self.learned_noise else 0.0
        return Gaussian(mean, jnp.broadcast_to(dither + learned, mean.shape))

    def value(self, summary: jax.Array, state: jax.Array) -> jax.Array:
        """The discounted mean [...] of coming rewards, from `summary` and the scaled `state`."""
        if self.privileged_critic:
            seen = jnp.tanh(self.critic_state(state))
            summary = jnp.concatenate([summary, seen], axis=-1) if self.memory_size else seen
        return self.critic_out(jnp.tanh(self.critic(summary)))[..., 0]

    def belief(self, summary: jax.Array) -> jax.Array:
        """The estimate [..., B] of the true state, which only a training loss reads."""
        return self.belief_out(summary)

    def __call__(self, memory: Memory, inputs: jax.Array, state: jax.Array) -> tuple:
        """Every head once, so that `init` creates every parameter."""
        _, summary = self.step(memory, inputs)
        return self.act(summary, jnp.zeros(())), self.value(summary, state), self.belief(summary)

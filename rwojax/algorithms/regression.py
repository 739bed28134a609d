"""Supervised learning on sequences: the pure step that trains students and estimators."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from rwojax.networks.actor_critic import ActorCritic, cleared
from rwojax.networks.vision import VisionInput

_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


class FitState(NamedTuple):
    params: Any
    optimiser: optax.OptState

    @staticmethod
    def of(params: Any) -> "FitState":
        return FitState(params, _ADAM.init(params))


def inputs_of(windows: dict[str, jax.Array]) -> VisionInput:
    """Windows [B, T, ...] of the buffer as what was seen at each of their steps."""

    def pair(frames: jax.Array) -> tuple[jax.Array, jax.Array]:
        first = jnp.expand_dims(windows["first"], tuple(range(2, frames.ndim)))
        return frames[:, 1:], jnp.where(first, frames[:, 1:], frames[:, :-1])

    return VisionInput(*pair(windows["picture"]), *pair(windows["vector"]), windows["move"])


def predict(params: Any, memory: Any, windows: dict[str, jax.Array]) -> tuple[Any, jax.Array]:
    """The memory [B, H] after the windows, and the outputs [B, T, K] along them."""
    network = ActorCritic(params)

    def step(memory: Any, row: tuple) -> tuple[Any, jax.Array]:
        encoded, first = row
        return network.remember(cleared(jnp, memory, first), encoded)

    rows = network.encode(inputs_of(windows)).swapaxes(0, 1), windows["first"].T
    memory, hidden = jax.lax.scan(step, memory, rows)
    return memory, network.gaussian(hidden)[0].swapaxes(0, 1)


def _error(outputs: jax.Array, labels: jax.Array) -> jax.Array:
    """About the absolute error near 0, and the relative one beyond 1.

    A few labels that are huge, as when a pole falls, or wrong, would drown a squared error.
    """
    return optax.huber_loss(jnp.arcsinh(outputs), jnp.arcsinh(labels), delta=0.1)


def _is_kernel(path: tuple, _: jax.Array) -> bool:
    return path[-1].key == "kernel"


def apply_gradients(
    weight_decay: float,
    fit: FitState,
    learning_rate: jax.Array,
    memory: Any,
    windows: dict[str, jax.Array],
    labels: jax.Array,
) -> tuple[FitState, Any, jax.Array]:
    """One step on the mean error against `labels` [B, T, K], of which NaNs are left out."""
    known = ~jnp.isnan(labels)

    def loss(params: Any) -> tuple[jax.Array, Any]:
        after, outputs = predict(params, memory, windows)
        return (known * _error(outputs, jnp.nan_to_num(labels))).mean(), after

    (error, after), grads = jax.value_and_grad(loss, has_aux=True)(fit.params)
    direction, optimiser = _ADAM.update(grads, fit.optimiser)
    decay = optax.add_decayed_weights(weight_decay, jax.tree.map_with_path(_is_kernel, fit.params))
    direction, _ = decay.update(direction, decay.init(fit.params), fit.params)
    params = optax.tree.add_scale(fit.params, -learning_rate, direction)
    return FitState(params, optimiser), after, error

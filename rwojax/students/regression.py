"""Supervised learning on sequences: the pure step that trains students and estimators."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from rwojax.networks.actor_critic import ActorCritic, cleared
from rwojax.networks.vision import VisionInput
from rwojax.rl import soap
from rwojax.students.config import FittingConfig

_SOLVING_INTERVAL = 50  # gradient steps between two solutions for SOAP's basis
_BLOCK = 256


def _optimiser(name: str) -> optax.GradientTransformation:
    whitened = soap.scale_by_soap(gram_decay=0.99, rotations=0)
    scaled = whitened if name == "soap" else optax.scale_by_adam(b2=0.99)
    return optax.chain(optax.clip_by_global_norm(1.0), scaled)


class FitState(NamedTuple):
    params: Any
    optimiser: Any

    @staticmethod
    def of(optimiser: str, params: Any) -> "FitState":
        return FitState(params, _optimiser(optimiser).init(_learned(optimiser, params)))


def _learned(optimiser: str, params: Any) -> Any:
    """Return `params` as the optimiser sees them.

    Adam also gets the untrained backdrop, since stored runs hold moments for it.
    """
    if optimiser == "adam":
        return params
    return jax.tree.map(_blocks, {name: params[name] for name in params if name != "backdrop"})


def _blocks(array: jax.Array) -> jax.Array:
    """Split a tall kernel [I, O] into blocks, whose SOAP bases cost far less than one of I × I."""
    if array.ndim < 2 or len(array) <= 2 * _BLOCK:
        return array
    rows = max(size for size in range(1, _BLOCK + 1) if len(array) % size == 0)
    return array.reshape(-1, rows, array.shape[1])


class Batch(NamedTuple):
    """B windows of the buffer."""

    windows: dict[str, jax.Array]  # [B, T, ...]
    labels: jax.Array  # [B, T, K]
    slots: jax.Array  # [B]: the slot that stores the memory before each window
    following: jax.Array  # [B]: the slot for the memory after each window; out of range if none


def inputs_of(windows: dict[str, jax.Array]) -> VisionInput:
    """Return the network's inputs at each step of the buffer's `windows` [B, T, ...]."""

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
    return memory, network.output(hidden).swapaxes(0, 1)


def _mean_error(outputs: jax.Array, labels: jax.Array) -> jax.Array:
    """Return the mean Huber loss of the arcsinh of the values. NaN labels add nothing.

    The loss follows the absolute error near 0, and the relative error beyond 1. A squared error
    would be dominated by a few wrong or huge labels, as when a pole falls.
    """
    errors = optax.huber_loss(jnp.arcsinh(outputs), jnp.arcsinh(jnp.nan_to_num(labels)), delta=0.1)
    return (~jnp.isnan(labels) * errors).mean()


def with_nearer_sign(labels: jax.Array, unsure: jax.Array | bool, outputs: jax.Array) -> jax.Array:
    """Return `labels`, with the sign of the `outputs` wherever the labeller was `unsure`."""
    return jnp.where(unsure & (outputs * labels < 0), -labels, labels)


def _is_kernel(path: tuple, _: jax.Array) -> bool:
    return path[-1].key == "kernel"


def apply_gradients(
    config: FittingConfig,
    fit: FitState,
    learning_rate: jax.Array,
    memory: Any,
    windows: dict[str, jax.Array],
    labels: jax.Array,
) -> tuple[FitState, Any, jax.Array]:
    """One step on the mean error against `labels` [B, T, K], and against their changes."""

    def loss(params: Any) -> tuple[jax.Array, Any]:
        after, outputs = predict(params, memory, windows)
        error = _mean_error(
            outputs, with_nearer_sign(labels, windows.get("unsure", False), outputs)
        )
        if gain := config.change_gain:
            changes = jnp.where(windows["first"][:, 1:, None], jnp.nan, jnp.diff(labels, axis=1))
            error += _mean_error(gain * jnp.diff(outputs, axis=1), gain * changes)
        return error, after

    (error, after), grads = jax.value_and_grad(loss, has_aux=True)(fit.params)
    params, grads = (_learned(config.optimiser, each) for each in (fit.params, grads))
    direction, optimiser = _optimiser(config.optimiser).update(grads, fit.optimiser)
    decay = optax.add_decayed_weights(
        config.weight_decay, jax.tree.map_with_path(_is_kernel, params)
    )
    direction, _ = decay.update(direction, decay.init(params), params)
    params = optax.tree.add_scale(params, -learning_rate, direction)
    params = jax.tree.map(lambda new, old: new.reshape(old.shape), fit.params | params, fit.params)
    return FitState(params, optimiser), after, error


def learn(
    config: FittingConfig, fit: FitState, starts: Any, learning_rate: jax.Array, batches: Batch
) -> tuple[FitState, Any, jax.Array]:
    """Take a step on each of `batches` [S, B, ...]. `starts` [slots, H] are stored memories."""

    def step(carry: tuple, batch: Batch) -> tuple[tuple, jax.Array]:
        fit, starts = carry
        memory = jax.tree.map(lambda stored: stored[batch.slots], starts)
        fit, after, error = apply_gradients(config, fit, learning_rate, memory, *batch[:2])
        # Storing the memory for the next window keeps `starts` up to date with the weights.
        starts = jax.tree.map(
            lambda stored, fresh: stored.at[batch.following].set(fresh, mode="drop"), starts, after
        )
        return (fit, starts), error

    (fit, starts), errors = jax.lax.scan(step, (fit, starts), batches)
    if config.optimiser == "soap":
        clipping, state = fit.optimiser
        due = state.count % _SOLVING_INTERVAL < len(batches.slots)
        due |= state.count < _SOLVING_INTERVAL
        state = jax.lax.cond(due, soap.solved, lambda state: state, state)
        fit = fit._replace(optimiser=(clipping, state))
    return fit, starts, errors.mean()

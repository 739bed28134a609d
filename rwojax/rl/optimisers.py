"""The optimisers: Adam, SOAP on a network's layers, and any other Optax transformation."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax

from rwojax.rl import soap
from rwojax.rl.learner import Learner, Optimiser
from rwojax.rl.types import Layout

_ROTATION_STEPS = 2560  # SOAP's basis is rotated once for every this many decisions
_MOST_ROTATIONS, _LONGEST_INTERVAL = 8, 8
_STACK_OUTPUTS = 64  # a layer with more outputs is never padded into a stack
_CATCH_UP_RATE = 5e-3


def with_own_rate(transformation: optax.GradientTransformation) -> Optimiser:
    """Wrap a `transformation` that has its own learning rate. The run's schedule is ignored."""

    def step(grads: Any, learner: Learner, rate: jax.Array) -> tuple[Any, Any]:
        return transformation.update(grads, learner.optimiser, learner.params)

    return Optimiser(transformation.init, step)


def _with_our_rate(direction: optax.GradientTransformation) -> Optimiser:
    """Wrap a `direction` that has no learning rate, and scale it by the run's scheduled rate."""

    def step(grads: Any, learner: Learner, rate: jax.Array) -> tuple[Any, Any]:
        directions, state = direction.update(grads, learner.optimiser)
        return optax.tree.scale(-rate, directions), state

    return Optimiser(direction.init, step)


def adam() -> Optimiser:
    return _with_our_rate(optax.scale_by_adam(b2=0.99, eps=1e-7))


def soap_on_layers(decisions: int, stack_inputs: int, layout: Layout) -> Optimiser:
    """SOAP, with its basis refreshed between updates, so that a gradient step has no branch.

    A basis that lags makes training unstable, but rotations are cheap only in proportion to a large
    update. So the number of rotations grows with the `decisions` in an update.

    Layers with up to `stack_inputs` inputs are padded into one stack and stepped together. That
    takes fewer kernel launches but more arithmetic.
    """
    interval = min(max(_ROTATION_STEPS // decisions, 1), _LONGEST_INTERVAL)
    rotations = min(max(decisions // _ROTATION_STEPS, 1), _MOST_ROTATIONS)

    def refresh(state: soap.SoapState) -> soap.SoapState:
        state = soap.refreshed(state, rotations, together=layout.accelerated)
        # Different hardware rounds differently, so the devices' bases and weights would diverge.
        return state._replace(basis=layout.pmean(state.basis))

    def after_update(learner: Learner) -> Any:
        state: Any = learner.optimiser
        if interval == 1:
            return refresh(state)
        due = layout.pmax(learner.update) % interval == 0
        return jax.lax.cond(due, refresh, lambda state: state, state)

    direction = _on_stacks(soap.scale_by_soap(rotations=0), stack_inputs)
    return _with_our_rate(direction)._replace(after_update=after_update)


def holding_still(optimiser: Optimiser, is_held: Callable[[str], bool], updates: int) -> Optimiser:
    """Return an `optimiser` that freezes some layers for the first `updates` updates.

    `is_held` picks the frozen layers by name. Meanwhile, the other layers catch up at a fixed, high
    learning rate.
    """

    def step(grads: Any, learner: Learner, rate: jax.Array) -> tuple[Any, Any]:
        free = learner.update >= updates
        changes, state = optimiser.step(grads, learner, jnp.where(free, rate, _CATCH_UP_RATE))
        moving = {name: free | (not is_held(name)) for name in changes}
        return {name: optax.tree.scale(moving[name], changes[name]) for name in changes}, state

    return optimiser._replace(step=step)


def _is_layer(part: Any) -> bool:
    """Whether `part` is a dense layer: a `kernel` [I, O] and a `bias` [O]."""
    if not isinstance(part, Mapping) or part.keys() != {"kernel", "bias"}:
        return False
    return part["kernel"].ndim == 2 and part["bias"].shape == part["kernel"].shape[1:]


def _named_parts(params: Any) -> tuple[dict[str, Any], Any]:
    """Return the dense layers and other arrays of `params` by name, and the tree's structure."""
    found, structure = jax.tree.flatten_with_path(params, is_leaf=_is_layer)
    names = (jax.tree_util.keystr(path, simple=True, separator="-") for path, _ in found)
    return dict(zip(names, (part for _, part in found), strict=True)), structure


def _groups(parts: dict[str, Any], pad: int) -> list[list[str]]:
    """The names of the layers in each stack."""
    shapes = {name: part["kernel"].shape for name, part in parts.items() if _is_layer(part)}
    small = sorted(name for name, (i, o) in shapes.items() if i <= pad and o <= _STACK_OUTPUTS)
    return [[name] for name in shapes if name not in small] + [small] * bool(small)


def _on_stacks(inner: optax.GradientTransformation, pad: int) -> optax.GradientTransformation:
    """Apply `inner` to each dense layer as one matrix, whose last row is the bias."""

    def stacked(params: Any) -> dict[str, jax.Array]:
        """Return stacks [K, I + 1, O], each named after its first layer, and the other arrays."""
        parts = _named_parts(params)[0]
        arrays = {name: part for name, part in parts.items() if not _is_layer(part)}
        for names in _groups(parts, pad):
            matrices = [jnp.vstack([parts[name]["kernel"], parts[name]["bias"]]) for name in names]
            rows, columns = map(max, zip(*(matrix.shape for matrix in matrices), strict=True))
            margins = [((0, rows - len(each)), (0, columns - each.shape[1])) for each in matrices]
            arrays[names[0]] = jnp.stack(list(map(jnp.pad, matrices, margins)))
        return arrays

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        parts, structure = _named_parts(grads)
        arrays: Any
        arrays, state = inner.update(stacked(grads), state)
        for names in _groups(parts, pad):
            for matrix, name in zip(arrays[names[0]], names, strict=True):
                inputs, outputs = parts[name]["kernel"].shape
                kernel, bias = matrix[:inputs, :outputs], matrix[inputs, :outputs]
                arrays[name] = {"kernel": kernel, "bias": bias}
        return structure.unflatten(arrays[name] for name in parts), state

    return optax.GradientTransformation(lambda params: inner.init(stacked(params)), update)

"""Whole episodes on the JAX source, side by side, for a controller that runs only on the host."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from rwojax.evaluation.own_controller import OwnController
from rwojax.networks.actor_critic import LIGHT_USE

_WAVE = 128  # episodes at once, each of which may hold a thread


def stepped_outcomes(source: Any, seeker: Any, horizon: int = 0) -> Callable:
    """Return a function of `(gains, indices)` that plays episodes and returns their outcomes.

    `indices` [N] chooses among `source`'s episodes. Each gain is a number, or an array [N]. A
    nonzero `horizon` cuts the episodes at that many steps.
    """
    puppet = OwnController(seeker.task, seeker)  # whose move is whatever is put in its memory
    start, step = (
        jax.jit(jax.vmap(functools.partial(method, puppet)), compiler_options=LIGHT_USE)
        for method in (source.start, source.step)
    )

    def wave(gains: Mapping[str, Any], indices: np.ndarray) -> dict[str, np.ndarray]:
        controller, now = dataclasses.replace(seeker, gains=gains), start(indices)
        memory, live = controller.initial_memory(np, indices.shape), np.ones(len(indices), bool)
        kept, steps = jax.device_get(now.outcome), 0
        while live.any() and (steps := steps + 1) <= (horizon or steps):
            seen = jax.device_get(now.feedback.history)
            memory, move = controller.act(np, memory, seen, None)
            now = step(indices, now._replace(memory=move))
            outcome, done = jax.device_get((now.outcome, now.done))
            kept = {name: np.where(live, outcome[name], kept[name]) for name in kept}
            live = live & ~done
            memory = controller.without_ended(memory, live)
        return kept

    def outcomes(gains: Mapping[str, Any], indices: np.ndarray) -> dict[str, np.ndarray]:
        each = {name: np.broadcast_to(value, indices.shape) for name, value in gains.items()}
        parts = [slice(first, first + _WAVE) for first in range(0, len(indices), _WAVE)]
        waves = [wave({name: each[name][part] for name in each}, indices[part]) for part in parts]
        return {name: np.concatenate([one[name] for one in waves]) for name in waves[0]}

    return outcomes

"""A labeller that also reads the rewards and moves that came after a step.

A teacher learns of a bend only once it has run wide, and must guess the bend's side until a probe
reveals it. In hindsight, both the bend and its side are plain. The teacher's memory already sums up
the past, so the labeller is one LSTM that runs backwards over those memories, as a smoother runs
over a filter. The labeller is trained in the source.

Running straight off a bend earns the same reward, whichever way the road went. So the labeller also
says where it is unsure of a label's sign. There the student, which sees the road, chooses the sign.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rwojax.core import random_keys, trees
from rwojax.core.arrays import Array, Namespace
from rwojax.networks.actor import Actor
from rwojax.networks.actor_critic import LIGHT_USE, ActorCritic, Architecture
from rwojax.networks.layers import Params, as_weights
from rwojax.rl.soap import scale_by_soap
from rwojax.students.practice import Practice

HORIZON = 64  # the most steps that the labeller learns to look ahead
_ENVS, _MINIBATCHES, _UNITS = 128, 4, 64
_LEARNING_RATE = 6e-3
_BLUNDER = 0.25  # a blunder is a label with the wrong sign that is at least this far off
_UNSURE_ODDS = 1 / 20  # a label is unsure if the odds of a blunder are higher than this
_DOUBT_WEIGHT = 0.01


def _moves_and_doubt(outputs: Array) -> tuple[Array, Array]:
    """Split `outputs` [..., 2A] into moves, and the log-odds of a blunder, which start low."""
    size = outputs.shape[-1] // 2
    return outputs[..., :size], 4 * outputs[..., size:] - 4


class Labeller(NamedTuple):
    params: Params
    centre: Array  # [F], of the evidence
    spread: Array

    @staticmethod
    def untrained(evidence_size: int, move_size: int, seed: int) -> "Labeller":
        sizes: Any = {"encoder_size": _UNITS, "memory_size": _UNITS, "hidden_size": _UNITS}
        centre = np.zeros(evidence_size, np.float32)
        params = Architecture(move_size=2 * move_size, **sizes).init_once(seed, centre)
        return Labeller(params, centre, centre + 1)

    def _inputs(self, xp: Namespace, evidence: Array) -> Array:
        """Return the standardised `evidence`, reversed in time."""
        return xp.clip((evidence[::-1] - self.centre) / self.spread, -5.0, 5.0)

    def labels(self, evidence: np.ndarray, first: np.ndarray) -> dict[str, np.ndarray]:
        """Return `label` and `unsure` [T, N, A] for `evidence` [T, N, F], within each episode."""
        actor = Actor(np, as_weights(self.params))
        memory, hidden = actor.initial_memory(first.shape[1:]), []
        for inputs, began in zip(self._inputs(np, evidence), first[::-1], strict=True):
            memory, output = actor.step(memory, inputs)
            memory = trees.where(np, began, actor.initial_memory(began.shape), memory)
            hidden.append(output)
        moves, doubt = _moves_and_doubt(actor.output(np.stack(hidden[::-1])))
        return {"label": moves.clip(-1.0, 1.0), "unsure": doubt > np.log(_UNSURE_ODDS)}


def _loss(params: Params, inputs: jax.Array, first: jax.Array, wanted: jax.Array) -> jax.Array:
    network = ActorCritic(params)
    hidden = network.unroll(network.initial_memory(first.shape[1:]), inputs, first[::-1])
    moves, doubt = _moves_and_doubt(network.output(hidden)[::-1])
    blunder = (moves * wanted < 0) & (jnp.abs(moves - wanted) > _BLUNDER)
    calibration = optax.sigmoid_binary_cross_entropy(doubt, blunder).mean()
    return optax.huber_loss(moves, wanted, delta=0.05).mean() + _DOUBT_WEIGHT * calibration


def train(labeller: Labeller, practice: Practice, steps: int, seed: int) -> Labeller:
    """Return `labeller`, fitted to the task's `demonstration` over `steps` steps of the source."""
    updates = -(-steps // (_ENVS * HORIZON))
    total = updates * _MINIBATCHES
    schedule = optax.warmup_cosine_decay_schedule(0.0, _LEARNING_RATE, total // 30, total + 1)
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0), scale_by_soap(), optax.scale_by_learning_rate(schedule)
    )

    @functools.partial(jax.jit, compiler_options=LIGHT_USE)
    def learn(labeller: Labeller, state: Any, rows: tuple) -> tuple[Labeller, Any]:
        def step(carry: tuple, index: jax.Array) -> tuple[tuple, None]:
            params, state = carry
            evidence, first, wanted = (
                each.reshape(HORIZON, _MINIBATCHES, -1, *each.shape[2:])[:, index] for each in rows
            )
            grads = jax.grad(_loss)(params, labeller._inputs(jnp, evidence), first, wanted)
            change, state = optimiser.update(grads, state)
            return (optax.apply_updates(params, change), state), None

        params, state = jax.lax.scan(step, (labeller.params, state), jnp.arange(_MINIBATCHES))[0]
        return labeller._replace(params=params), state

    keys = random_keys.drawn(np.random.default_rng(seed), updates + 2, _ENVS)
    drive = jax.jit(functools.partial(practice.window, HORIZON))
    episodes, rows = drive(jax.jit(practice.start, compiler_options=LIGHT_USE)(keys[0]), keys[1])
    seen = np.asarray(rows[0])
    labeller = labeller._replace(centre=seen.mean((0, 1)), spread=seen.std((0, 1)) + 1e-2)
    state = jax.jit(optimiser.init, compiler_options=LIGHT_USE)(labeller.params)
    for key in keys[2:]:
        episodes, rows = drive(episodes, key)
        labeller, state = learn(labeller, state, rows)
    return jax.device_get(labeller)

"""How well rewards and actions reveal the state: the paper's ε-reconstructibility.

A small LSTM regresses the state on episodes of random moves, and is scored on held-out episodes. A
second LSTM is given only the actions. The gap between the two shows what the reward adds.

A policy seldom needs the whole state, but it must know which way to move. So the LSTM also
regresses that direction: the gradient of the reward with respect to the next few moves, as an MLP
has learned it from the true state.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rwojax.core import random_keys
from rwojax.core.conditions import Conditions
from rwojax.core.feedback import Feedback
from rwojax.core.history import History
from rwojax.networks.actor_critic import ActorCritic, Architecture
from rwojax.networks.layers import Params
from rwojax.profiling.exploring import BATCH, Episodes
from rwojax.profiling.pool_exploring import AnyExplorer
from rwojax.profiling.report import Direction
from rwojax.tasks.features import FeatureMap
from rwojax.tasks.profile import Profile

EPISODE_STEPS = 32
HELD_OUT_EPISODES = 2 * BATCH
TRAINING_EPISODES = 16 * BATCH
UPDATES = 1000
FEWEST_BATCHES = 2  # one to learn from, and one to score

_SLOW_SHARE = 3  # a Gymnasium task plays a third as many episodes
_HORIZON = 6  # the number of coming moves whose effect on the reward gives the direction
_MINIBATCH = 32
_WIDTH = 48
_LEARNING_RATE = 1e-2


class Errors(NamedTuple):
    """Root mean squares [O] on held-out episodes, in each variable's own unit."""

    of_mean: np.ndarray  # of always guessing the mean
    from_actions: np.ndarray
    from_both: np.ndarray


def batch_steps(repeat: int) -> int:
    return BATCH * EPISODE_STEPS * repeat


def batch_count(slow: bool) -> int:
    count = (HELD_OUT_EPISODES + TRAINING_EPISODES) // BATCH
    return max(count // _SLOW_SHARE, FEWEST_BATCHES) if slow else count


def played(explorer: AnyExplorer, rng: np.random.Generator, repeat: int, count: int) -> Episodes:
    """Play `count` batches of random episodes, and join them."""
    batches = [explorer.play(rng, EPISODE_STEPS * repeat, repeat, np.inf) for _ in range(count)]
    return Episodes(*(np.concatenate(parts, axis=1) for parts in zip(*batches, strict=True)))


def policy_inputs(
    episodes: Episodes, features: FeatureMap, sensor: Conditions, repeat: int, seed: int
) -> np.ndarray:
    """Return the inputs [T / repeat, N, F] that a policy would get after each of its moves."""
    rng, (_, count, size) = np.random.default_rng([seed, 1]), episodes.move.shape
    lots = rng.random((count, sensor.lot_count))
    feedback = Feedback.initial(np, sensor, size, (count,), lots)
    history, readings, rows = History.initial(np, size, (count,)), [], []
    summary, _ = features.step(np, features.initial_summary(np, size, (count,)), history)
    for step, (move, reward) in enumerate(zip(episodes.move, episodes.reward, strict=True)):
        draws = rng.standard_normal(count, np.float32), rng.random(count)
        feedback = feedback.after(np, sensor, move, reward, draws)
        readings.append(feedback.history.reward)
        if (step + 1) % repeat == 0 or step + 1 == len(episodes.move):
            history, readings = history.extended(np.mean(readings, axis=0), move), []
            summary, inputs = features.step(np, summary, history)
            rows.append(inputs)
    return np.stack(rows).astype(np.float32)


def by_decision(episodes: Episodes, repeat: int) -> Episodes:
    """Keep only the last step of each held move."""
    steps = len(episodes.move)
    firsts = np.arange(0, steps, repeat)
    lasts = np.minimum(firsts + repeat, steps) - 1
    terminated = np.logical_or.reduceat(episodes.terminated, firsts)
    return Episodes._make(each[lasts] for each in episodes)._replace(terminated=terminated)


def reconstruction(
    episodes: Episodes, inputs: np.ndarray, profile: Profile, seed: int
) -> tuple[Errors, Direction]:
    """Return the errors in the state, and how well the direction to move is known.

    Both are scored on the second half of each held-out episode, once there is a history to use.
    """
    live, size = episodes.live, episodes.move.shape[-1]
    kept = min(HELD_OUT_EPISODES, live.shape[1] // 3)
    held_out, training = np.s_[:, :kept], np.s_[:, kept:]
    seen = episodes.observation[training][live[training]]
    centre, spread = seen.mean(axis=0, dtype=float), seen.std(axis=0, dtype=float)
    state = ((episodes.observation - centre) / np.where(spread > 0, spread, 1)).astype(np.float32)
    direction, effect = _directions(episodes, state, profile, kept, seed)
    truth = np.concatenate([state, direction], axis=-1)
    scored = live[held_out] & (np.arange(len(live))[:, None] >= live[held_out].sum(axis=0) // 2)

    def squared_errors(features: np.ndarray) -> list[np.ndarray]:
        given = np.concatenate([2 * episodes.move, features], axis=-1)
        data = given[training], truth[training], live[training]
        params = _fit(_plain_errors, truth.shape[-1], _WIDTH, np.uint32(seed), *data)
        errors = (np.asarray(_predict(params, given[held_out])) - truth[held_out])[scored]
        return np.split(np.mean(errors**2, axis=0), [-size])

    fits = squared_errors(0 * inputs), squared_errors(inputs)
    whole = max(np.mean(direction[held_out][scored] ** 2), 1e-12)
    return (
        Errors(spread * state[held_out][scored].std(axis=0), *(spread * f[0] ** 0.5 for f in fits)),
        Direction(effect, *(float(1 - fit[1].mean() / whole) for fit in fits[::-1])),
    )


def _directions(
    episodes: Episodes, state: np.ndarray, profile: Profile, kept: int, seed: int
) -> tuple[np.ndarray, float]:
    """Return the direction [T, N, A] of moves that raises the reward, and `Direction.effect`.

    The first `kept` episodes are held out.
    """
    steps, live = len(state), episodes.live
    signal = np.where(live, episodes.reward + profile.cost(np, episodes.reward, episodes.move), 0)
    known = live | np.logical_or.accumulate(episodes.terminated)  # a terminated episode pays 0
    ahead = np.minimum(np.arange(steps)[:, None] + np.arange(1, _HORIZON + 1), steps - 1)
    weights = np.arange(_HORIZON, 0, -1) / np.arange(_HORIZON + 1).sum()  # early moves do more
    moves = 3 * np.einsum("k,tkna->tna", weights, episodes.move[ahead])
    change = signal[ahead].mean(axis=1) - signal
    usable = (
        live & known[ahead].all(axis=1) & (np.arange(steps) < max(steps - _HORIZON, 1))[:, None]
    )
    # If a body coasts, the reward's trend would hide the effect of the next moves.
    trend = np.diff(signal, axis=0, prepend=signal[:1]) * (_HORIZON + 1) / 2
    if usable.any() and np.abs(change - trend)[usable].mean() < np.abs(change[usable]).mean() / 2:
        change -= trend
    change /= max(np.abs(change[usable]).mean() if usable.any() else 1, 1e-20)
    truth = np.concatenate([np.arcsinh(change)[..., None], moves], axis=-1).astype(np.float32)
    data = state[:, kept:], truth[:, kept:], usable[:, kept:]
    guess = np.asarray(
        _predict(_fit(_change_errors, moves.shape[-1] + 2, 0, np.uint32(seed), *data), state)
    )

    gradient, held_out = guess[..., 2:], usable & (np.arange(live.shape[1]) < kept)
    errors = _change_errors(guess, truth)[held_out]
    unsteered = _change_errors(guess * (np.arange(guess.shape[-1]) < 2), truth)[held_out]
    effect = 1 - np.sum(errors**2) / max(np.sum(unsteered**2), 1e-12)
    # A steep gradient counts at most twice as much as a typical gradient.
    size = np.linalg.norm(gradient, axis=-1, keepdims=True)
    direction = 2 * gradient / (size + np.median(size[live]) + 1e-12)
    return direction * np.float32(moves.shape[-1] ** 0.5), float(effect)


def _plain_errors(guess: Any, truth: Any) -> Any:
    return guess - truth


def _change_errors(guess: Any, truth: Any) -> Any:
    """`guess` is a quadratic in the moves: a constant, a curvature, and a gradient [A]."""
    moves = truth[..., 1:]
    terms = (guess[..., 1:2] * moves + guess[..., 2:]) * moves
    return guess[..., :1] + terms.sum(axis=-1, keepdims=True) - truth[..., :1]


@jax.jit
def _predict(params: Params, inputs: jax.Array) -> jax.Array:
    """Return predictions [T, N, K] from `inputs` [T, N, F]: the output of an actor network."""
    network, never = ActorCritic(params), jnp.zeros(inputs.shape[:2], bool)
    hidden = network.unroll(network.initial_memory(inputs.shape[1:2]), inputs, never)
    return network.output(hidden)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _fit(
    errors_of: Callable, outputs: int, memory: int, seed: Any, inputs: Any, truth: Any, live: Any
) -> Params:
    keys = jax.random.split(random_keys.from_seed(seed))
    sizes: dict[str, Any] = {"encoder_size": _WIDTH - memory, "memory_size": memory}
    params = Architecture(move_size=outputs, hidden_size=_WIDTH, **sizes).init(keys[0], inputs)
    rate = optax.cosine_decay_schedule(_LEARNING_RATE, UPDATES)
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate))

    def loss(params: Any, indices: jax.Array) -> jax.Array:
        errors = errors_of(_predict(params, inputs[:, indices]), truth[:, indices])
        return jnp.mean(optax.huber_loss(errors) * live[:, indices, None])

    def update(carried: tuple, indices: jax.Array) -> tuple[tuple, None]:
        params, moments = carried
        change, moments = optimiser.update(jax.grad(loss)(params, indices), moments)
        return (optax.apply_updates(params, change), moments), None

    indices = jax.random.randint(keys[1], (UPDATES, _MINIBATCH), 0, inputs.shape[1])
    return jax.lax.scan(update, (params, optimiser.init(params)), indices)[0][0]

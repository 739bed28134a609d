"""How well the state can be told from rewards and actions: the paper's ε-reconstructibility.

A small LSTM regresses the state on episodes of random moves, and is scored on other episodes. A
twin that is given only the actions shows how much of that is owed to the reward.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from rwojax.core.history import History
from rwojax.custom.exploring import BATCH, Episodes, Explorer
from rwojax.networks.memories.lstm import Memory, lstm_update
from rwojax.tasks.features import FeatureMap

EPISODE_STEPS = 32
HELD_OUT_EPISODES = 2 * BATCH
TRAINING_EPISODES = 16 * BATCH
UPDATES = 1000

_MINIBATCH = 32
_MEMORY_SIZE = 48
_LEARNING_RATE = 1e-2


class Errors(NamedTuple):
    """Root mean squares [O] on held-out episodes, in each variable's own unit."""

    of_mean: np.ndarray  # of always guessing the mean
    from_actions: np.ndarray
    from_both: np.ndarray


def reconstruction_errors(explorer: Explorer, features: FeatureMap, seed: int) -> Errors:
    """The errors over the later half of each episode, once there is a history to go by."""
    rng = np.random.default_rng(seed)
    count = (HELD_OUT_EPISODES + TRAINING_EPISODES) // BATCH
    batches = [explorer.play(rng, EPISODE_STEPS) for _ in range(count)]
    episodes = Episodes(*(np.concatenate(parts, axis=1) for parts in zip(*batches, strict=True)))
    held_out, training = np.s_[:, :HELD_OUT_EPISODES], np.s_[:, HELD_OUT_EPISODES:]

    seen = episodes.observation[training][episodes.live[training]]
    centre, spread = seen.mean(axis=0, dtype=float), seen.std(axis=0, dtype=float)
    state = ((episodes.observation - centre) / np.where(spread > 0, spread, 1)).astype(np.float32)
    both = features.inputs(np, _histories(episodes))
    actions = np.zeros_like(both, shape=(*both.shape[:-1], both.shape[-1] + explorer.move_size))
    actions[..., : explorer.move_size] = 2 * episodes.move
    both = np.concatenate([actions[..., : explorer.move_size], both], axis=-1)

    fit, predict = jax.jit(_fit), jax.jit(_predict)
    scored = episodes.live[held_out]
    scored = scored & (np.arange(len(scored))[:, None] >= scored.sum(axis=0) // 2)

    def error(inputs: np.ndarray) -> np.ndarray:
        data = inputs[training], state[training], episodes.live[training]
        guess = np.asarray(predict(fit(jax.random.key(seed), *data), inputs[held_out]))
        return spread * np.sqrt(np.mean((guess - state[held_out])[scored] ** 2, axis=0))

    return Errors(spread * state[held_out][scored].std(axis=0), error(actions), error(both))


def _histories(episodes: Episodes) -> History:
    """What a policy would know [T, N] after each step."""

    def earlier(values: np.ndarray) -> np.ndarray:
        return np.concatenate([0 * values[:1], values[:-1]])

    reward, move = episodes.reward, episodes.move
    steps = np.indices(reward.shape, np.int32)[0] + 1
    return History(steps, reward, move, earlier(reward), earlier(move))


def _predict(weights: dict[str, jax.Array], inputs: jax.Array) -> jax.Array:
    """The scaled state [T, N, O] from `inputs` [T, N, F]."""

    def step(memory: Memory, driven: jax.Array) -> tuple[Memory, jax.Array]:
        memory = lstm_update(jnp, memory, driven + memory.output @ weights["recurrent"])
        return memory, memory.output

    blank = Memory.blank(jnp, _MEMORY_SIZE, inputs.shape[1:2])
    summary = jax.lax.scan(step, blank, inputs @ weights["input"] + weights["bias"])[1]
    return jnp.tanh(summary @ weights["hidden"]) @ weights["output"]


def _fit(key: jax.Array, inputs: jax.Array, state: jax.Array, live: jax.Array) -> Any:
    size, keys = _MEMORY_SIZE, jax.random.split(key, 4)
    normal = jax.nn.initializers.lecun_normal()
    weights = {
        "input": normal(keys[0], (inputs.shape[-1], 4 * size)),
        "recurrent": normal(keys[1], (size, 4 * size)),
        "bias": jnp.repeat(jnp.array([0.0, 2, 0, 0]), size),  # the forget gate starts open
        "hidden": normal(keys[2], (size, size)),
        "output": jnp.zeros((size, state.shape[-1])),
    }
    rate = optax.cosine_decay_schedule(_LEARNING_RATE, UPDATES)
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate))

    def loss(weights: Any, members: jax.Array) -> jax.Array:
        errors = optax.huber_loss(_predict(weights, inputs[:, members]), state[:, members])
        return jnp.mean(errors * live[:, members, None])

    def update(carried: tuple, members: jax.Array) -> tuple[tuple, None]:
        weights, moments = carried
        change, moments = optimiser.update(jax.grad(loss)(weights, members), moments)
        return (optax.apply_updates(weights, change), moments), None

    members = jax.random.randint(keys[3], (UPDATES, _MINIBATCH), 0, inputs.shape[1])
    return jax.lax.scan(update, (weights, optimiser.init(weights)), members)[0][0]

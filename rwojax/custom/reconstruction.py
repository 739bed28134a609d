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
from rwojax.networks.actor_critic import ActorCritic, Architecture
from rwojax.networks.layers import Params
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


def _predict(params: Params, inputs: jax.Array) -> jax.Array:
    """The scaled state [T, N, O] from `inputs` [T, N, F], by an actor whose moves are guesses."""
    network, never = ActorCritic(params), jnp.zeros(inputs.shape[:2], bool)
    hidden = network.unroll(network.initial_memory(inputs.shape[1:2]), inputs, never)
    return network.gaussian(hidden)[0]


def _fit(key: jax.Array, inputs: jax.Array, state: jax.Array, live: jax.Array) -> Any:
    size, keys = _MEMORY_SIZE, jax.random.split(key)
    sizes: dict[str, Any] = {"encoder_size": 0, "memory_size": size, "hidden_size": size}
    params = Architecture(move_size=state.shape[-1], **sizes).init(keys[0], inputs)
    rate = optax.cosine_decay_schedule(_LEARNING_RATE, UPDATES)
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate))

    def loss(params: Any, indices: jax.Array) -> jax.Array:
        errors = optax.huber_loss(_predict(params, inputs[:, indices]), state[:, indices])
        return jnp.mean(errors * live[:, indices, None])

    def update(carried: tuple, indices: jax.Array) -> tuple[tuple, None]:
        params, moments = carried
        change, moments = optimiser.update(jax.grad(loss)(params, indices), moments)
        return (optax.apply_updates(params, change), moments), None

    indices = jax.random.randint(keys[1], (UPDATES, _MINIBATCH), 0, inputs.shape[1])
    return jax.lax.scan(update, (params, optimiser.init(params)), indices)[0][0]

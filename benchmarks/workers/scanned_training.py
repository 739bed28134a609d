"""Run a JAX peer as our own trainer runs: staggered, annealed and in compiled chunks."""

import time
from collections.abc import Callable
from typing import Any

import jax
import optax

from benchmarks.workers.timing import chunk_updates, time_training


def staggered(env_state: Any, key: jax.Array, env_params: Any) -> Any:
    """Cut the first episodes short at random, so that a window holds every stage of an episode.

    In step, most windows hold no search for the goal, and a recurrent policy forgets how.
    """
    head_start = jax.random.randint(key, env_state.time.shape, 0, env_params.max_steps_in_episode)
    return env_state.replace(time=head_start)


def annealed(learning_rate: float, config: dict[str, Any]) -> optax.Schedule:
    """A rate that falls linearly to 0 over the run's gradient steps."""
    updates = config["steps"] // (config["envs"] * config["window"])
    descents = updates * config["epochs"] * config["minibatches"]
    return optax.linear_schedule(learning_rate, 0, descents)


def time_updates(
    init: Callable[[jax.Array], Any],
    update: Callable[[Any], tuple[Any, jax.Array]],
    config: dict[str, Any],
    rounds: int | None,
) -> dict[str, Any]:
    """`update` returns the next state, and rewards whose mean is that of the steps it took."""

    def chunk(state: Any) -> tuple[Any, jax.Array]:
        length = chunk_updates(config)
        state, rewards = jax.lax.scan(lambda state, _: update(state), state, length=length)
        return state, rewards.mean()

    started = time.perf_counter()
    # As in our trainer, what runs once is not worth optimising.
    init = jax.jit(init, compiler_options={"xla_backend_optimization_level": 0})
    state = init(jax.random.PRNGKey(config["seed"]))
    state = jax.tree.map(lambda leaf: jax.numpy.asarray(leaf, leaf.dtype), state)  # no weak types
    compiled = jax.jit(chunk, donate_argnums=0).lower(state).compile()
    compile_seconds = time.perf_counter() - started

    def train_chunk() -> float:
        nonlocal state
        state, reward = jax.block_until_ready(compiled(state))
        return float(reward)

    return time_training(train_chunk, config, rounds) | {
        "compile_seconds": compile_seconds,
        "platform": jax.default_backend(),  # a peer's own JAX may lack the accelerator
    }

"""Time a JAX peer's updates in compiled chunks, as long as those of our own trainer."""

import math
import time
from collections.abc import Callable
from typing import Any

import jax

from benchmarks.workers.timing import time_rounds

_CHUNKS = 20


def time_updates(
    init: Callable[[jax.Array], Any],
    update: Callable[[Any], tuple[Any, jax.Array]],
    config: dict[str, Any],
    rounds: int | None,
) -> dict[str, Any]:
    """`update` returns the next state and its mean reward. With no `rounds`, train to the end."""
    batch = config["envs"] * config["window"]
    length = math.ceil(config["steps"] / batch / _CHUNKS)

    def chunk(state: Any) -> tuple[Any, jax.Array]:
        state, rewards = jax.lax.scan(lambda state, _: update(state), state, length=length)
        return state, rewards.mean()

    started = time.perf_counter()
    # As in our trainer, what runs once is not worth optimising.
    init = jax.jit(init, compiler_options={"xla_backend_optimization_level": 0})
    state = init(jax.random.PRNGKey(config["seed"]))
    state = jax.tree.map(lambda leaf: jax.numpy.asarray(leaf, leaf.dtype), state)  # no weak types
    compiled = jax.jit(chunk, donate_argnums=0).lower(state).compile()
    compile_seconds = time.perf_counter() - started
    curve: list[tuple[int, float]] = []

    def advance() -> int:
        nonlocal state
        state, reward = jax.block_until_ready(compiled(state))
        curve.append(((len(curve) + 1) * length * batch, float(reward)))
        return length * batch

    rates = time_rounds(advance, rounds or config["steps"] // (length * batch) - 1)
    platform = jax.default_backend()  # a peer's own JAX may lack the accelerator
    return {
        "rates": rates,
        "compile_seconds": compile_seconds,
        "curve": curve,
        "platform": platform,
    }

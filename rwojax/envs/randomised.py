"""A user's JAX environment whose parameters each episode draws anew."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from rwojax.envs import parameters

_STREAM = 2**31 - 2  # far beyond any key that an environment splits off


class Drawn(NamedTuple):
    uniforms: jax.Array  # [R]: where in its range each parameter lies in this episode
    inner: Any


class Randomised:
    """Draws a JAX environment's parameters at each reset, and keeps them for the episode.

    `make(values)` returns the environment and its parameters. The values may be traced.
    """

    def __init__(
        self, make: Callable[[Mapping[str, Any]], tuple], values: Mapping[str, Any]
    ) -> None:
        self._make, self._values = make, values
        self.names = ", ".join(parameters.ranges_in(values))

    def reset(self, key: jax.Array, reset: Callable) -> tuple[Any, Drawn]:
        """`reset` takes the environment, its parameters and a key."""
        count = len(parameters.ranges_in(self._values))
        uniforms = jax.random.uniform(jax.random.fold_in(key, _STREAM), (count,), jnp.float32)
        results = reset(*self._made(uniforms), key)
        return results[0], Drawn(uniforms, results[1])

    def step(self, key: jax.Array, state: Drawn, action: Any, step: Callable) -> tuple:
        observation, inner, *rest = step(*self._made(state.uniforms), key, state.inner, action)
        return observation, Drawn(state.uniforms, inner), *rest

    def _made(self, uniforms: jax.Array) -> tuple:
        return self._make(parameters.drawn(jnp, self._values, uniforms))

"""The base of every environment here: a reset and a step, as pure functions.

`registry.py` wraps each simulation in gymnax's whole interface. The wrapper is separate because
importing gymnax takes seconds, which a training run need not spend.
"""

from typing import Any, NamedTuple

import jax
from flax import struct


@struct.dataclass
class State:
    time: Any  # the steps since the episode began


@struct.dataclass
class Params:
    max_steps_in_episode: int


class Box(NamedTuple):
    """A space of arrays, whose bounds broadcast to `shape`."""

    low: Any
    high: Any
    shape: tuple[int, ...]


class Simulation:
    """The methods have gymnax's names and arguments. Gradients flow through `step_env`."""

    name: str  # its gymnax id
    actions: Box
    observations: Box
    differentiable = False  # whether those gradients are meant to be used

    @property
    def default_params(self) -> Any:
        raise NotImplementedError

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, Any]:
        """The first observation and state of an episode."""
        raise NotImplementedError

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        """The next observation and state, the reward, whether it terminated, and an info dict."""
        raise NotImplementedError

    def observe(self, state: Any, params: Any) -> jax.Array:
        raise NotImplementedError

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return jax.numpy.bool_(False)

    def is_truncated(self, state: Any, params: Any) -> jax.Array:
        return state.time >= params.max_steps_in_episode

    def action_space(self, params: Any = None) -> Box:
        return self.actions

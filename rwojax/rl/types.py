"""What the learner's parts hand to each other.

Shapes use T for the steps of a window, N for the environments, A for the size of a move, F for
the actor's input, O for the true state and H for what the heads read.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from rwojax.core.arrays import Array

Metrics = dict[str, jax.Array]


class Observation(NamedTuple):
    seen: Any  # all that the actor is given: a `History`, unless it is state-based or sees pixels
    state: Array  # [N, O]: the truth, which only the critic and the losses read


class Noise(NamedTuple):
    """The randomness of one step of the environments. Each field is [N]."""

    key: jax.Array  # for the physics
    normal: jax.Array  # for the sensor
    uniform: jax.Array


class Outcome(NamedTuple):
    """What one step brought. Each field is [N]."""

    reward: Array  # the true one
    terminated: Array
    timed_out: Array  # never together with `terminated`
    episode_return: Array = None  # so far, once `time_limit` counts it

    @property
    def done(self) -> Array:
        return self.terminated | self.timed_out


class Env(NamedTuple):
    """N environments, which never reset themselves. A wrapper maps an `Env` to an `Env`."""

    reset: Callable[[jax.Array], Any]  # keys [N] -> state
    step: Callable[[Noise, Any, jax.Array], tuple[Any, Outcome]]  # noise, state, move [N, A]
    observe: Callable[[Any], Observation]  # state -> what it shows


class Features(NamedTuple):
    """The fixed functions round a network. A summary is what they remember, and may be None."""

    initial_summary: Callable  # batch -> summary
    read: Callable  # summary, seen -> summary, inputs [N, F]
    move: Callable  # seen, sample [N, A] -> move [N, A]
    action_scale: Callable  # seen -> the unit [N] of a sample


class Network(NamedTuple):
    """An actor and its critic, as pure functions. `params` and `memory` are any trees of arrays.

    `distribution` and `value` must take any leading axes, such as [N] or [T, N].
    """

    init: Callable  # key, inputs [F], state [O] -> params
    initial_memory: Callable  # batch, such as (N,) -> memory at an episode's start
    step: Callable  # params, memory, inputs [N, F] -> memory, hidden [N, H]
    distribution: Callable  # params, hidden -> a `Gaussian` or a `Categorical`
    value: Callable  # params, hidden, state -> the discounted mean of the coming rewards
    # params, memory, inputs [T, N, F], done [T, N] -> hidden [T, N, H]. None scans `step`.
    unroll: Callable | None = None
    belief: Callable | None = None  # params, hidden -> an estimate of the state, for that loss


class Agent(NamedTuple):
    features: Features
    network: Network
    move_size: int


class Carry(NamedTuple):
    """What the actor carries from one step of an episode to the next. Leaves start with [N]."""

    memory: Any
    summary: Any


class Trajectory(NamedTuple):
    """What happened in a window. Shapes start with [T, N]."""

    inputs: jax.Array  # [T, N, F]
    state: jax.Array  # [T, N, O], before the step
    hidden: jax.Array  # [T, N, H], under the weights that acted
    sample: jax.Array  # [T, N, A], before clipping
    log_prob: jax.Array
    action_scale: jax.Array
    reward: jax.Array
    terminated: jax.Array
    timed_out: jax.Array
    episode_return: jax.Array
    ending: tuple[Carry, Observation]  # after the step, and before any reset

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.timed_out


class Outputs(NamedTuple):
    """What the network makes of a `Trajectory`, with gradients. Shapes start with [T, N]."""

    params: Any
    hidden: jax.Array  # [T, N, H]
    distribution: Any  # a `Gaussian`, with its `mean` and `std` [T, N, A], or a `Categorical`
    value: jax.Array


class Layout(NamedTuple):
    """How an update lies on the machine. It changes no result, but for rounding."""

    accelerated: bool = False  # whether to spare kernel launches, rather than arithmetic
    device_axis: str | None = None  # along which devices share the environments, if several do
    run_axis: str | None = None  # along which the runs of a sweep are vmapped

    def pmean(self, arrays: Any) -> Any:
        return jax.lax.pmean(arrays, self.device_axis) if self.device_axis else arrays

    def pmax(self, number: jax.Array) -> jax.Array:
        """The largest over a sweep's runs. They all share it, so a branch on it stays a branch."""
        return jax.lax.pmax(number, self.run_axis) if self.run_axis else number

"""The types that the learner's parts pass to each other.

Shapes use T for the steps of a window, N for the environments, and A, F, O and H for the sizes of
a move, the actor's inputs, the true state and the hidden state.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax

from rwojax.core.arrays import Array

Metrics = dict[str, jax.Array]


class Observation(NamedTuple):
    seen: Any  # all that the actor is given: a `History`, or else the state or pixels
    state: Array  # [N, O]: the true state, for the critic and the losses


class Noise(NamedTuple):
    key: jax.Array  # [N]: for one step of the physics
    normal: jax.Array  # [N]: for one reading of the sensor
    uniform: jax.Array  # [N]: also for the sensor


class Outcome(NamedTuple):
    reward: Array  # [N]: the true reward of one step, before any sensor
    terminated: Array  # [N]
    timed_out: Array  # [N], never true together with `terminated`
    episode_return: Array = None  # [N]: the return so far, which `time_limit` fills in

    @property
    def done(self) -> Array:
        return self.terminated | self.timed_out


class Env(NamedTuple):
    """N environments, which never reset themselves. A wrapper maps an `Env` to an `Env`."""

    reset: Callable[[jax.Array], Any]  # keys [N] -> state
    step: Callable[[Noise, Any, jax.Array], tuple[Any, Outcome]]  # noise, state, move [N, A]
    observe: Callable[[Any], Observation]  # state -> observation


class Features(NamedTuple):  # the fixed functions before and after a network
    initial_summary: Callable  # batch -> summary, which is what the features remember, or None
    read: Callable  # summary, seen -> summary, inputs [N, F]
    move: Callable  # seen, sample [N, A] -> move [N, A]
    action_scale: Callable  # seen -> the unit [N] of a sample


class Network(NamedTuple):
    """An actor and its critic, as pure functions. `params` and `memory` are any trees of arrays.

    Attributes:
        init: `(key, inputs [F], state [O]) -> params`, the initial weights.
        initial_memory: `(batch) -> memory` at an episode's start, for a shape such as `(N,)`.
        step: `(params, memory, inputs [N, F]) -> (memory, hidden [N, H])`.
        distribution: `(params, hidden [..., H]) ->` a `Gaussian` or a `Categorical` over moves.
        value: `(params, hidden [..., H], state [..., O]) -> [...]`, the discounted mean reward.
        unroll: `(params, memory, inputs [T, N, F], done [T, N]) -> hidden [T, N, H]`. It must
            reset the memory after each `done`. With None, the learner scans `step`.
        belief: `(params, hidden [..., H]) -> [..., B]`, a state estimate for the belief loss.
    """

    init: Callable
    initial_memory: Callable
    step: Callable
    distribution: Callable
    value: Callable
    unroll: Callable | None = None
    belief: Callable | None = None


class Agent(NamedTuple):
    features: Features
    network: Network
    move_size: int


class Carry(NamedTuple):  # what the actor keeps from one step of an episode to the next
    memory: Any  # the network's memory, a tree of arrays [N, ...]
    summary: Any  # the features' summary, a tree of arrays [N, ...]


class Trajectory(NamedTuple):
    """The record of one window: T steps of N environments.

    Attributes:
        inputs: [T, N, F], the features that the actor read.
        state: [T, N, O], the true state before the step.
        hidden: [T, N, H], the hidden state under the weights that acted.
        sample: [T, N, A], the draw from the policy's distribution, before scaling and clipping.
        log_prob: [T, N], the log-probability of `sample` under the weights that acted.
        action_scale: [T, N], the factor that converts `sample` to the units of a move.
        reward: [T, N], the true reward, before any sensor.
        terminated: [T, N], true where the step ended the episode, other than by a time limit.
        timed_out: [T, N], true where a time limit ended the episode. `done` is either ending.
        episode_return: [T, N], the episode's return up to and including the step.
        ending: The actor's carry and the observation, after the step and before any reset.
    """

    inputs: jax.Array
    state: jax.Array
    hidden: jax.Array
    sample: jax.Array
    log_prob: jax.Array
    action_scale: jax.Array
    reward: jax.Array
    terminated: jax.Array
    timed_out: jax.Array
    episode_return: jax.Array
    ending: tuple[Carry, Observation]

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.timed_out


class Outputs(NamedTuple):
    """The network's outputs on a `Trajectory`. A loss's gradient flows through every field.

    Attributes:
        params: The weights that are being trained.
        hidden: [T, N, H], the hidden state under `params`.
        distribution: A `Gaussian` with `mean` [T, N, A], dither included, or a `Categorical`.
        value: [T, N], the critic's estimate.
    """

    params: Any
    hidden: jax.Array
    distribution: Any
    value: jax.Array


class Layout(NamedTuple):
    """How an update is mapped onto the hardware. The layout changes results only by rounding."""

    accelerated: bool = False  # whether to save kernel launches, at the cost of more arithmetic
    device_axis: str | None = None  # the axis along which several devices split the environments
    run_axis: str | None = None  # the axis along which the runs of a sweep are vmapped

    def pmean(self, arrays: Any) -> Any:
        return jax.lax.pmean(arrays, self.device_axis) if self.device_axis else arrays

    def pmax(self, number: jax.Array) -> jax.Array:
        """Return the maximum over a sweep's runs. Under vmap, a `cond` on it stays a branch."""
        return jax.lax.pmax(number, self.run_axis) if self.run_axis else number

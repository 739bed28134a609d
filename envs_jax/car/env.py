"""Car racing: a car on one of a bank of tracks."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from envs_jax.car import dynamics, observation, rules
from envs_jax.car.generator import training_bank
from envs_jax.car.track import Track
from envs_jax.precision import narrowed
from envs_jax.simulation import Box, Params, Simulation, State
from envs_jax.variation import NO_VARIATION, Factors, Variation


@struct.dataclass
class CarState(State):
    track_index: jax.Array
    car: dynamics.Car
    standing: rules.Standing
    factors: Factors


@struct.dataclass
class CarParams(Params):
    max_steps_in_episode: int = rules.MAX_STEPS
    tracks: Any = None  # a bank of JAX arrays; each reset draws one of its tracks
    pace: float = rules.PACE
    lap: bool = False  # no step limit, and finishing the lap ends the episode
    variation: Variation = NO_VARIATION


class CarRacing(Simulation):
    """Actions are steer, gas and brake. `envs_jax.car.observation` describes the observation."""

    name = "rwo/CarRacing-v0"
    actions = Box(dynamics.ACTION_LOW, dynamics.ACTION_HIGH, (3,))
    observations = Box(-jnp.inf, jnp.inf, (observation.SIZE,))

    def __init__(self, tracks: Track | None = None) -> None:
        """`tracks` is a bank from `make_bank`; by default, the training circuits."""
        self._tracks = tracks

    @property
    def default_params(self) -> CarParams:
        tracks = training_bank() if self._tracks is None else self._tracks
        return CarParams(tracks=jax.tree.map(jnp.asarray, tracks))

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, CarState]:
        draws = jax.random.uniform(key, (4,), jnp.float32)
        count = len(params.tracks.first)
        index = jnp.minimum((draws[0] * count).astype(jnp.int32), count - 1)
        car, standing = rules.start(jnp, params.tracks.pick(index), params.pace)
        state = CarState(
            time=jnp.int32(0),
            track_index=index,
            car=car,
            standing=standing,
            factors=params.variation.factors(2 * draws[1:] - 1),
        )
        state = narrowed(state)
        return self.observe(state, params), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        track = params.tracks.pick(state.track_index)
        index, time = state.standing.next_index, state.time + 1
        on_road = rules.wheels_on_road(jnp, track, index, state.car)
        car = dynamics.advance(jnp, state.car, jnp.float32(action), on_road, state.factors)
        standing = rules.judge(jnp, track, index, car.position, car.angle, time, params.pace)
        state = narrowed(state.replace(time=time, car=car, standing=standing))
        return (
            self.observe(state, params),
            state,
            state.standing.reward,
            self.is_terminated(state, params),
            rules.progress_report(state.standing, track),
        )

    def observe(self, state: Any, params: Any) -> jax.Array:
        track = params.tracks.pick(state.track_index)
        parts = observation.parts(jnp, track, state.car, state.standing)
        # Without the barrier, XLA fuses the parts into the join and computes them number by number.
        return jnp.concatenate(jax.lax.optimization_barrier(parts), dtype=jnp.float32)

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return rules.is_over(state.standing, params.tracks.pick(state.track_index), params.lap)

    def is_truncated(self, state: Any, params: Any) -> jax.Array:
        return (state.time >= params.max_steps_in_episode) & jnp.logical_not(params.lap)

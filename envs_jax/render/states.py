"""Which picture each kind of state gets."""

from typing import Any

from envs_jax.arrays import Array
from envs_jax.car.env import CarState
from envs_jax.cartpole import CartpoleState
from envs_jax.pointmass import PointmassState
from envs_jax.render import car, cartpole, pointmass


def draw_state(state: Any, params: Any, paint: Any, size: int) -> Array:
    if isinstance(state, PointmassState):
        return pointmass.draw(state.offset, paint, size)
    if isinstance(state, CartpoleState):
        return cartpole.draw(state.physics, paint, size)
    if isinstance(state, CarState):
        track = params.tracks.pick(state.track_index)
        return car.draw(state.car, track, state.standing.next_index, paint, size)
    raise TypeError(
        f"Only Pointmass, Cartpole and the car can be drawn, not a {type(state).__name__}."
    )

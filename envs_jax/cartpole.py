"""DeepMind Control's cartpole, balance and swing-up, with MuJoCo's equations written out."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from envs_jax.cartpole_rules import action_penalty
from envs_jax.simulation import Box, Params, Simulation, State
from envs_jax.variation import NO_VARIATION, Factors, Variation

DT = 0.01
FORCE = 10.0
GRAVITY = 9.81
CART_MASS = 1.0
POLE_MASS = 0.1
POLE_HALF_LENGTH = 0.5
POLE_INERTIA = 0.0094246  # of the capsule, about its centre
CART_DAMPING = 5e-4
POLE_DAMPING = 2e-6
RAIL_END = 1.8

# MuJoCo's soft limit: the model's `solreflimit` time constant and the default `solimp`.
_LIMIT_TIME_CONSTANT = 0.08
_IMPEDANCE_MIN, _IMPEDANCE_MAX, _IMPEDANCE_WIDTH = 0.9, 0.95, 0.001


@struct.dataclass
class CartpoleState(State):
    physics: jax.Array  # [4]: cart position, pole angle from upright, and their speeds
    factors: Factors


@struct.dataclass
class CartpoleParams(Params):
    max_steps_in_episode: int = 1000
    variation: Variation = NO_VARIATION


def _inverse_mass(cos: Any, mass: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The cart, cross and pole entries of the inverse mass matrix."""
    cart = CART_MASS + POLE_MASS
    cross = POLE_MASS * POLE_HALF_LENGTH * cos
    pole = POLE_INERTIA + POLE_MASS * POLE_HALF_LENGTH**2
    scale = 1 / (mass * (cart * pole - cross**2))
    return pole * scale, -cross * scale, cart * scale


def _rail_force(
    x: jax.Array, speed: jax.Array, free: jax.Array, mobility: jax.Array, mass: jax.Array
) -> jax.Array:
    """The force of the rail's end on a cart that would otherwise accelerate by `free`."""
    inward = -jnp.sign(x)
    depth = jnp.abs(x) - RAIL_END
    ramp = jnp.clip(depth / _IMPEDANCE_WIDTH, 0.0, 1.0)
    ramp = jnp.where(ramp < 0.5, 2 * ramp**2, 1 - 2 * (1 - ramp) ** 2)
    impedance = _IMPEDANCE_MIN + (_IMPEDANCE_MAX - _IMPEDANCE_MIN) * ramp
    rate = 1 / (_IMPEDANCE_MAX * _LIMIT_TIME_CONSTANT)
    wanted = rate**2 * impedance * depth - 2 * rate * inward * speed
    # MuJoCo sizes the softness once, from the upright pose.
    softness = (1 - impedance) / impedance * _inverse_mass(1.0, mass)[0]
    push = jnp.maximum((wanted - inward * free) / (mobility + softness), 0.0)
    return jnp.where(depth > 0, inward * push, 0.0)


def _derivative(physics: jax.Array, force: jax.Array, mass: jax.Array) -> jax.Array:
    x, angle, speed, spin = physics
    lever = mass * POLE_MASS * POLE_HALF_LENGTH * jnp.sin(angle)
    on_cart = force - CART_DAMPING * speed + lever * spin**2
    on_pole = lever * GRAVITY - POLE_DAMPING * spin
    cart, cross, pole = _inverse_mass(jnp.cos(angle), mass)
    on_cart += _rail_force(x, speed, cart * on_cart + cross * on_pole, cart, mass)
    return jnp.stack(
        [speed, spin, cart * on_cart + cross * on_pole, cross * on_cart + pole * on_pole]
    )


def integrate(physics: jax.Array, control: jax.Array, factors: Factors) -> jax.Array:
    """One RK4 step of `physics` [4] under a scalar `control` in [-1, 1]."""
    force = FORCE * factors.motor * control
    k1 = _derivative(physics, force, factors.mass)
    k2 = _derivative(physics + DT / 2 * k1, force, factors.mass)
    k3 = _derivative(physics + DT / 2 * k2, force, factors.mass)
    k4 = _derivative(physics + DT * k3, force, factors.mass)
    return physics + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def reward(physics: jax.Array, control: jax.Array) -> jax.Array:
    """dm_control's smooth reward: upright, centred, slow, and with little force."""
    x, angle, _, spin = physics
    upright = (1 + jnp.cos(angle)) / 2
    centred = (1 + 0.1 ** ((x / 2) ** 2)) / 2
    slow = (1 + 0.1 ** ((spin / 5) ** 2)) / 2
    return upright * centred * slow * action_penalty(control)


def _observation(physics: jax.Array) -> jax.Array:
    x, angle, speed, spin = physics
    return jnp.stack([x, jnp.cos(angle), jnp.sin(angle), speed, spin])


class Cartpole(Simulation):
    """`cartpole/balance`. The observation [5] is dm_control's: x, cos θ, sin θ, speed, spin."""

    name = "rwo/Cartpole-v0"
    actions = Box(-1.0, 1.0, (1,))
    observations = Box(-jnp.inf, jnp.inf, (5,))
    differentiable = True

    @property
    def default_params(self) -> CartpoleParams:
        return CartpoleParams()

    def _start_pose(self, uniform: jax.Array, normal: jax.Array) -> jax.Array:
        return jnp.array([0.1, 0.034], jnp.float32) * uniform

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, CartpoleState]:
        uniform_key, normal_key = jax.random.split(key)
        uniform = jax.random.uniform(uniform_key, (5,), jnp.float32, minval=-1.0)
        normal = jax.random.normal(normal_key, (4,), jnp.float32)
        state = CartpoleState(
            time=jnp.int32(0),
            physics=jnp.concatenate([self._start_pose(uniform[:2], normal[:2]), 0.01 * normal[2:]]),
            factors=params.variation.factors(uniform[2:]),
        )
        return _observation(state.physics), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple:
        control = jnp.clip(jnp.float32(action).reshape(()), -1.0, 1.0)
        physics = integrate(state.physics, control, state.factors)
        state = state.replace(time=state.time + 1, physics=physics)
        return _observation(physics), state, reward(physics, control), jnp.bool_(False), {}

    def observe(self, state: Any, params: Any) -> jax.Array:
        return _observation(state.physics)


class CartpoleSwingup(Cartpole):
    """`cartpole/swingup`: the same, starting with the pole hanging down."""

    name = "rwo/CartpoleSwingup-v0"

    def _start_pose(self, uniform: jax.Array, normal: jax.Array) -> jax.Array:
        return jnp.array([0.0, jnp.pi], jnp.float32) + 0.01 * normal

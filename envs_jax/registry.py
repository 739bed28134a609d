"""The gymnax id of each environment."""

import gymnax

from envs_jax.car.env import CarRacing
from envs_jax.cartpole import Cartpole, CartpoleSwingup
from envs_jax.fibre import Fibre, FibreBench
from envs_jax.pointmass import Pointmass

_FACTORIES = {
    "rwo/Pointmass-v0": Pointmass,
    "rwo/Cartpole-v0": Cartpole,
    "rwo/CartpoleSwingup-v0": CartpoleSwingup,
    "rwo/CarRacing-v0": CarRacing,
    "rwo/Fibre-v0": Fibre,
    "rwo/FibreBench-v0": FibreBench,
}


def register_all() -> None:
    for env_id, factory in _FACTORIES.items():
        if env_id not in gymnax.registered_envs:
            gymnax.register(env_id, factory)

"""Every simulation, by its gymnax id."""

from envs_jax.car.env import CarRacing
from envs_jax.cartpole import Cartpole, CartpoleSwingup
from envs_jax.fibre import Fibre, FibreBench
from envs_jax.landscapes import Landscapes
from envs_jax.pointmass import Pointmass
from envs_jax.simulation import Simulation

_KINDS = Pointmass, Cartpole, CartpoleSwingup, CarRacing, Fibre, FibreBench, Landscapes
SIMULATIONS: dict[str, type[Simulation]] = {kind.name: kind for kind in _KINDS}

"""Pure JAX environments: Pointmass, Cartpole, 2D car racing, fibre coupling and random landscapes.

Importing this package imports no JAX, so that host simulators can share its rules.
"""

from typing import Any

__all__ = ["make", "register", "simulation_of"]


def register() -> None:
    """Add every environment to gymnax's registry, so that `gymnax.make` finds it.

    The ids are `rwo/Pointmass-v0`, `rwo/Cartpole-v0`, `rwo/CartpoleSwingup-v0`, `rwo/CarRacing-v0`,
    `rwo/Fibre-v0`, `rwo/FibreBench-v0` and `rwo/Landscapes-v0`. A second call changes nothing.
    """
    from envs_jax.registry import register_all

    register_all()


def make(env_id: str, **kwargs: Any) -> tuple[Any, Any]:
    """Register the environments, and make one with `gymnax.make`.

    Args:
        env_id: A gymnax id, such as `"rwo/Pointmass-v0"`.
        **kwargs: Options of the environment: `dimensions` for Pointmass (default 2), `axes` for
            Landscapes (default 4), or `tracks`, a bank of tracks, for CarRacing.

    Returns:
        The gymnax environment and its default parameters.
    """
    register()
    import gymnax

    return gymnax.make(env_id, **kwargs)


def simulation_of(env_id: str, **kwargs: Any) -> tuple[Any, Any]:
    """Like `make`, but return a bare `Simulation` and its parameters, without importing gymnax."""
    from envs_jax.catalogue import SIMULATIONS

    simulation = SIMULATIONS[env_id](**kwargs)
    return simulation, simulation.default_params

"""Pure JAX environments: Pointmass, Cartpole, 2D car racing, fibre coupling and random landscapes.

Importing this package imports no JAX, so that host simulators can share its rules.
"""

from typing import Any

__all__ = ["make", "register", "simulation_of"]


def register() -> None:
    """Add every environment to gymnax's registry. Calling it again changes nothing."""
    from envs_jax.registry import register_all

    register_all()


def make(env_id: str, **kwargs: Any) -> tuple[Any, Any]:
    """Register the environments, then return `gymnax.make`'s environment and parameters."""
    register()
    import gymnax

    return gymnax.make(env_id, **kwargs)


def simulation_of(env_id: str, **kwargs: Any) -> tuple[Any, Any]:
    """Like `make`, but a bare `Simulation`, for which gymnax is not imported."""
    from envs_jax.catalogue import SIMULATIONS

    simulation = SIMULATIONS[env_id](**kwargs)
    return simulation, simulation.default_params

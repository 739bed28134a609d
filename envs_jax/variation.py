"""Randomised dynamics: factors on mass, grip and motor strength, drawn once an episode."""

from typing import NamedTuple

from envs_jax.arrays import Array


class Factors(NamedTuple):
    """Multiples of the nominal physics in one episode."""

    mass: Array = 1.0
    grip: Array = 1.0
    motor: Array = 1.0


class Variation(NamedTuple):
    """Each factor is uniform in `scale · [1 - spread, 1 + spread]`."""

    mass_scale: float = 1.0
    grip_scale: float = 1.0
    motor_scale: float = 1.0
    mass_spread: float = 0.0
    grip_spread: float = 0.0
    motor_spread: float = 0.0

    def factors(self, uniform: Array) -> Factors:
        """Turn `uniform` [3], drawn from [-1, 1], into one episode's factors."""
        return Factors(
            mass=self.mass_scale * (1 + self.mass_spread * uniform[0]),
            grip=self.grip_scale * (1 + self.grip_spread * uniform[1]),
            motor=self.motor_scale * (1 + self.motor_spread * uniform[2]),
        )


NOMINAL = Factors()
NO_VARIATION = Variation()

"""What was measured of an environment: all that a policy needs in order to run without it."""

import dataclasses
import json
from typing import Any

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.core.errors import InputError

DENSE_SHARE = 0.5  # of the steps, in which a dense reward changes

FACTOR_POWERS = (2, 4, 6)

_SPREADS = ("state_spread", "reward_spread", "reward_deviation", "signal_spread", "change_spread")


@dataclasses.dataclass(frozen=True, eq=False)
class Profile:
    """Every field is a float32 array. The signal is the reward with its action cost undone:

    reward = signal · exp(-sum(action_factor · action^FACTOR_POWERS)) - sum(action_cost · action²)
    """

    action_low: np.ndarray  # in the action's own shape, of A numbers
    action_high: np.ndarray
    action_cost: np.ndarray  # [A]
    action_factor: np.ndarray  # [A, 3]
    state_centre: np.ndarray  # [O]
    state_spread: np.ndarray  # [O]
    reward_centre: np.ndarray
    reward_deviation: np.ndarray  # its standard deviation
    reward_spread: np.ndarray  # the critic's unit, which also covers the 0 after a termination
    signal_centre: np.ndarray
    signal_spread: np.ndarray
    signal_low: np.ndarray
    signal_high: np.ndarray
    change_spread: np.ndarray  # of the signal, from one step to the next
    changing_share: np.ndarray  # of the steps, in which the state changes the reward

    @staticmethod
    def of(**fields: Any) -> "Profile":
        """What policy files of version 2 lack is filled in."""
        fields.setdefault("reward_deviation", fields.get("reward_spread"))
        no_factor = np.zeros((np.size(fields.get("action_low", 0)), len(FACTOR_POWERS)))
        fields.setdefault("action_factor", no_factor)
        return Profile(**{name: np.asarray(value, np.float32) for name, value in fields.items()})

    @property
    def sparse(self) -> bool:
        return bool(self.changing_share < DENSE_SHARE)

    @property
    def has_action_cost(self) -> bool:
        return bool(self.action_cost.any() or self.action_factor.any())

    def flat_action(self, xp: Namespace, move: Array) -> Array:
        """The action [..., A] for a `move` [..., A] in [-1, 1]."""
        low, high = self.action_low.ravel(), self.action_high.ravel()
        return xp.clip((high + low) / 2 + move * ((high - low) / 2), low, high)

    def cost(self, xp: Namespace, reward: Array, move: Array) -> Array:
        """What `move` [..., A] took off the signal, to leave `reward` [...]."""
        action = self.flat_action(xp, move)
        added = xp.sum(self.action_cost * action**2, axis=-1)
        if not self.action_factor.any():
            return added
        terms = zip(self.action_factor.T, FACTOR_POWERS, strict=True)
        exponent = xp.sum(sum(factor * action**power for factor, power in terms), axis=-1)
        return added + (reward + added) * xp.expm1(xp.minimum(exponent, 30.0))

    def to_json(self) -> str:
        return json.dumps({name: value.tolist() for name, value in vars(self).items()})

    @staticmethod
    def from_json(text: str) -> "Profile":
        try:
            with np.errstate(over="ignore"):
                profile = Profile.of(**json.loads(text))
            profile._check()
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"The task's profile is damaged ({error}).") from error
        return profile

    def _check(self) -> None:
        shapes = {
            **dict.fromkeys(("action_low", "action_high"), self.action_low.shape),
            **dict.fromkeys(("state_centre", "state_spread"), (self.state_centre.size,)),
            "action_cost": (self.action_low.size,),
            "action_factor": (self.action_low.size, len(FACTOR_POWERS)),
        }
        for name, value in vars(self).items():
            if value.shape != shapes.get(name, ()) or not value.size:
                raise ValueError(f"{name} has the shape {value.shape}")
            if not np.isfinite(value).all() or (name in _SPREADS and value.min() <= 0):
                raise ValueError(f"{name} is out of range")
        if (self.action_low > self.action_high).any():
            raise ValueError("action_low is above action_high")

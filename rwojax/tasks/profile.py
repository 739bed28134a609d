"""What was measured of a user's environment: all that a policy needs in order to run without it."""

import dataclasses
import json
from typing import Any

import numpy as np

from envs_jax.arrays import Array, Namespace
from rwojax.core.errors import InputError

DENSE_SHARE = 0.5  # of the steps, in which a dense reward changes

_SPREADS = ("state_spread", "reward_spread", "signal_spread", "change_spread")


@dataclasses.dataclass(frozen=True, eq=False)
class Profile:
    """Every field is a float32 array. The signal is the reward with its action cost added back."""

    action_low: np.ndarray  # in the action's own shape, of A numbers
    action_high: np.ndarray
    action_cost: np.ndarray  # [A]: the reward is the signal less sum(cost · action²)
    state_centre: np.ndarray  # [O]
    state_spread: np.ndarray  # [O]
    reward_centre: np.ndarray
    reward_spread: np.ndarray
    signal_centre: np.ndarray
    signal_spread: np.ndarray
    signal_low: np.ndarray
    signal_high: np.ndarray
    change_spread: np.ndarray  # of the signal, from one step to the next
    changing_share: np.ndarray  # of the steps, in which a repeated move earns another reward

    @staticmethod
    def of(**fields: Any) -> "Profile":
        return Profile(**{name: np.asarray(value, np.float32) for name, value in fields.items()})

    @property
    def sparse(self) -> bool:
        return bool(self.changing_share < DENSE_SHARE)

    def flat_action(self, xp: Namespace, move: Array) -> Array:
        """The action [..., A] for a `move` [..., A] in [-1, 1]."""
        low, high = self.action_low.ravel(), self.action_high.ravel()
        return xp.clip((high + low) / 2 + move * ((high - low) / 2), low, high)

    def cost(self, xp: Namespace, move: Array) -> Array:
        """What `move` [..., A] takes off the reward [...]."""
        return xp.sum(self.action_cost * self.flat_action(xp, move) ** 2, axis=-1)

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
        }
        for name, value in vars(self).items():
            if value.shape != shapes.get(name, ()) or not value.size:
                raise ValueError(f"{name} has the shape {value.shape}")
            if not np.isfinite(value).all() or (name in _SPREADS and value.min() <= 0):
                raise ValueError(f"{name} is out of range")
        if (self.action_low > self.action_high).any():
            raise ValueError("action_low is above action_high")

"""What was measured of an environment: all that a policy needs in order to run without it."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from rwojax.core.arrays import Array, Namespace
from rwojax.core.errors import InputError

DENSE_SHARE = 0.5  # of the steps, in which a dense reward changes
UNKNOWN_SHARE = 2.0  # stands in for the share if the budget did not allow measuring it

FACTOR_POWERS = (2, 4, 6)

_SPREADS = ("state_spread", "reward_spread", "reward_deviation", "signal_spread", "change_spread")


@dataclasses.dataclass(frozen=True, eq=False)
class Profile:
    """Every field is a float32 array. The signal is the reward with its action cost undone:

    reward = signal · exp(-sum(action_factor · action^FACTOR_POWERS)) - sum(action_cost · action²)
    """

    action_low: np.ndarray  # in the action's own shape, of A numbers
    action_high: np.ndarray
    action_choices: np.ndarray  # [A]: each discrete action's number of options, or else empty
    action_cost: np.ndarray  # [A]
    action_factor: np.ndarray  # [A, 3]
    state_centre: np.ndarray  # [O]
    state_spread: np.ndarray  # [O]
    reward_centre: np.ndarray
    reward_deviation: np.ndarray  # the reward's standard deviation
    reward_spread: np.ndarray  # the critic's unit, which also covers the 0 after a termination
    signal_centre: np.ndarray
    signal_spread: np.ndarray
    signal_low: np.ndarray
    signal_high: np.ndarray
    change_spread: np.ndarray  # of the signal, from one step to the next
    changing_share: np.ndarray  # the share of steps in which the state changes the reward
    move_scale: np.ndarray  # the size of the moves to which the reward responds, up to 1

    @staticmethod
    def of(**fields: Any) -> "Profile":
        return Profile(**{name: np.asarray(value, np.float32) for name, value in fields.items()})

    @staticmethod
    def unmeasured(
        low: Any, high: Any, choices: Sequence[int] = (), observed: int = 1
    ) -> "Profile":
        """Return a placeholder profile from the actions and the number of `observed` values."""
        fields: Any = dict.fromkeys((field.name for field in dataclasses.fields(Profile)), 1)
        fields |= {"action_low": low, "action_high": high, "action_choices": choices}
        fields |= dict.fromkeys(("state_centre", "state_spread"), np.ones(observed))
        no_cost = np.zeros((np.size(low), len(FACTOR_POWERS)))
        return Profile.of(**fields | {"action_cost": no_cost[:, 0], "action_factor": no_cost})

    @property
    def choices(self) -> tuple[int, ...]:
        return tuple(map(int, self.action_choices))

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
        """Return the action cost [...] of `move` [..., A]: the signal minus `reward` [...]."""
        if self.choices:
            return xp.zeros_like(reward)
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
            "action_choices": (self.action_low.size * bool(self.choices),),
            "action_cost": (self.action_low.size,),
            "action_factor": (self.action_low.size, len(FACTOR_POWERS)),
        }
        for name, value in vars(self).items():
            if value.shape != shapes.get(name, ()) or not (value.size or name == "action_choices"):
                raise ValueError(f"{name} has the shape {value.shape}")
            if not np.isfinite(value).all() or (
                name in (*_SPREADS, "move_scale") and value.min() <= 0
            ):
                raise ValueError(f"{name} is out of range")
        if (self.action_low > self.action_high).any():
            raise ValueError("action_low is above action_high")
        options = (self.action_high - self.action_low + 1).ravel()
        if self.choices and not np.array_equal(self.choices, options):
            raise ValueError("action_choices do not span the actions")

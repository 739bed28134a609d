"""Telling the user when a policy meets another sensor than it was trained for."""

import warnings
from collections.abc import Iterable

from rwojax.core.conditions import SENSOR_SETTINGS, Conditions
from rwojax.core.ranges import largest, smallest
from rwojax.core.settings import checked
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy


def warn_if_untrained_for(
    controller: Controller, sensor: Conditions, known: Iterable[str] = SENSOR_SETTINGS
) -> None:
    """A value within a range that training drew from is one that it was trained for.

    Only the `known` settings are compared, since another person's target has faults of its own.
    """
    if not isinstance(controller, Policy) or controller.observe != "reward":
        return
    if not isinstance(config := controller.provenance.get("config"), dict):
        return
    stored = {name: config[name] for name in SENSOR_SETTINGS if name in config}
    trained = Conditions(**checked(Conditions, stored))
    pairs = {name: (getattr(trained, name), getattr(sensor, name)) for name in known}
    other = {
        name: (then, now)
        for name, (then, now) in pairs.items()
        if smallest(now) < smallest(then) or largest(now) > largest(then)
    }
    if other:
        then, now = (", ".join(f"{key}={each[i]}" for key, each in other.items()) for i in (0, 1))
        message = f"This policy was trained with {then}, but is evaluated with {now}."
        warnings.warn(message, stacklevel=3)

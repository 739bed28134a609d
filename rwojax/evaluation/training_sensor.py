"""Telling the user when a policy meets another sensor than it was trained for."""

import warnings
from collections.abc import Iterable

from rwojax.core.conditions import SENSOR_SETTINGS, Conditions
from rwojax.core.ranges import largest, smallest
from rwojax.core.settings import checked
from rwojax.evaluation.estimator_errors import matching_sensor
from rwojax.policies.controller import Controller
from rwojax.policies.policy import Policy
from rwojax.policies.readings import trained_sensor
from rwojax.policies.vision_model import VisionModel

_NEAR = 1.5  # the ratio within which two sizes of noise count as the same


def warn_if_untrained_for(
    controller: Controller, sensor: Conditions, known: Iterable[str] = SENSOR_SETTINGS
) -> None:
    """A value within a range that training drew from is one that it was trained for.

    Only the `known` settings are compared, since another person's target has faults of its own.
    """
    if not isinstance(controller, Policy) or controller.observe != "reward":
        return
    if (trained := trained_sensor(controller.provenance)) is None:
        return
    pairs = {name: (getattr(trained, name), getattr(sensor, name)) for name in known}
    if controller.readings is None:  # it reads only differences
        pairs = {key: pairs[key] for key in pairs if key not in ("reward_gain", "reward_offset")}
    if trained.reward_outage:  # most of its episodes had none
        pairs.pop("reward_outage", None)
    other = {
        name: (then, now)
        for name, (then, now) in pairs.items()
        if smallest(now) < smallest(then) or largest(now) > largest(then)
    }
    if other:
        then, now = (", ".join(f"{key}={each[i]}" for key, each in other.items()) for i in (0, 1))
        message = f"This policy was trained with {then}, but is evaluated with {now}."
        warnings.warn(message, stacklevel=4)


def warn_if_untrained_for_estimator(controller: Controller, estimator: VisionModel) -> None:
    """An estimator of the reward is a sensor, whose noise is its held-out error."""
    errors = estimator.provenance.get("held_out")
    if not (errors and isinstance(controller, Policy) and controller.observe == "reward"):
        return
    wanted, trained = matching_sensor(errors), trained_sensor(controller.provenance) or Conditions()
    noise = checked(Conditions, wanted)["reward_noise"]
    then = trained.reward_noise
    if smallest(noise) > _NEAR * largest(then) or _NEAR * largest(noise) < smallest(then):
        flags = " ".join(f"--set {key}={value}" for key, value in wanted.items())
        warnings.warn(
            f"This policy was trained with reward_noise={then}, but the estimator's error is like "
            f"reward_noise={noise}. For a fair score, train one with {flags}",
            stacklevel=4,
        )
